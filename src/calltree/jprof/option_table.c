/* Every option of JProf, and the rules between them. */
#include "base/quantity.h"
#include "calltree/jprof/options.h"

#define MB ((size_t)1 << 20)
#define LARGEST_BUFFER_MB 4096
#define ALL_METRICS "PTT_INSTS+PTT_CYCLES+RAW_CYCLES+LAT_CYCLES+CPI"

static int set_flag(const struct pi_jprof_use *use, struct pi_err *err __attribute__((unused)))
{
	*(bool *)use->field = use->on;
	return 0;
}

static int set_text(const struct pi_jprof_use *use, struct pi_err *err __attribute__((unused)))
{
	*(const char **)use->field = use->on ? use->value ?: "" : NULL;
	return 0;
}

static int set_selection(const struct pi_jprof_use *use, struct pi_err *err)
{
	return pi_selection_add(use->field, use->value, err);
}

static int read_number(const char *text, size_t most, size_t *number, struct pi_err *err)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*end || value < 1 || value > most)
		return pi_fail(err, EINVAL, "'%s' is not a number from 1 to %zu", text, most);
	*number = value;
	return 0;
}

static int set_count(const struct pi_jprof_use *use, struct pi_err *err)
{
	return pi_parse_count(use->value, use->field, err);
}

static int set_port(const struct pi_jprof_use *use, struct pi_err *err)
{
	size_t port = 0;
	int rc = read_number(use->value, UINT16_MAX, &port, err);

	use->options->port = (unsigned)port;
	return rc;
}

static int set_tree_size(const struct pi_jprof_use *use, struct pi_err *err)
{
	size_t size = 0;
	int rc = read_number(use->value, PI_LARGEST_TREE_MB, &size, err);

	use->options->tree_bytes = size * MB;
	return rc;
}

static int set_buffer_size(const struct pi_jprof_use *use, struct pi_err *err)
{
	static const struct {
		const char *name;
		size_t size;
	} named[] = { { "S", 1 }, { "M", 10 }, { "L", 100 }, { "X", 1000 } };
	size_t size = 0;

	for (size_t i = 0; i < PI_COUNT(named); i++)
		if (strcasecmp(use->value, named[i].name) == 0)
			size = named[i].size;
	if (!size && read_number(use->value, LARGEST_BUFFER_MB, &size, err) < 0)
		return pi_fail(err, EINVAL, "'%s' is not S, M, L, X or a number of MB up to %d",
			       use->value, LARGEST_BUFFER_MB);
	use->options->buffer_bytes = size * MB;
	return 0;
}

static int set_moment(const struct pi_jprof_use *use, struct pi_err *err)
{
	struct pi_jprof_moment *moment = use->field;

	*moment = (struct pi_jprof_moment){ 0 };
	if (use->value[strspn(use->value, "0123456789")])
		return pi_parse_duration(use->value, &moment->ns, err);
	return pi_parse_count(use->value, &moment->ticks, err);
}

static int set_metrics(const struct pi_jprof_use *use, struct pi_err *err)
{
	struct pi_jprof_options *options = use->options;

	/* A playback shows what was recorded, whatever its mode implies. */
	if (use->implied && (options->playback || (options->jinsight && !use->on) ||
			     pi_jprof_was_given(options, "ALLMETRICS")))
		return 0;
	if (!use->on) {
		options->metrics.count = 0;
		return 0;
	}
	options->metrics_named |= use->value && !use->implied;
	return pi_call_metrics_parse(&options->metrics, use->value ?: ALL_METRICS, err);
}

#define AT(member) .field = offsetof(struct pi_jprof_options, member)
#define HEADING(text) .form = PI_JPROF_HEADING, .help = text
#define FLAG(word, member) .name = word, .form = PI_JPROF_FLAG, .set = set_flag, AT(member)
#define VALUE(word, what, setter) \
	.name = word, .form = PI_JPROF_VALUE, .operand = what, .set = setter

/* clang-format off */
const struct pi_jprof_option pi_jprof_option_table[] = {
	{ HEADING("General options") },
	{ VALUE("CONFIG", "FILE", pi_jprof_read_config), AT(config_depth),
	  .help = "Read options from a file, one or more a line; # starts a comment." },
	{ FLAG("START", start), .alias = "BEGIN",
	  .help = "Collect from the start. Otherwise wait for `pinspect rtdriver`." },
	{ FLAG("VERBMSG", verbose_log), .help = "Write what the agent does to log-msg." },
	{ FLAG("VERBOSE", verbose), .help = "Write the same to standard error." },
	{ VALUE("LOGPATH", "FOLDER", set_text), AT(log_path), .help = "Where the logs go." },
	{ VALUE("LOGPREFIX", "TEXT", set_text), AT(log_prefix),
	  .help = "In place of `log` in their names." },
	{ VALUE("LOGSUFFIX", "TEXT", set_text), AT(log_suffix), .help = "Added to their names." },
	{ FLAG("PIDX", pid_suffix), .help = "Add _PID to their names (the default)." },
	{ VALUE("PORT", "N", set_port),
	  .help = "Take commands on this TCP port too: on loopback, from those who know its secret." },
	{ VALUE("RECORDING", "ADDRESS", set_text), AT(recording), .rare = true,
	  .help = "For `pinspect record`: send the trees to that recorder, and write no log-rt." },
	{ FLAG("FULLCOMMANDS", full_commands), .rare = true,
	  .help = "Do not mask credentials in the command that a recording holds." },

	{ HEADING("Options for TPROF and ITRACE") },
	{ FLAG("TPROF", tprof), .alias = "ITRACE", .implies = "JITA2N,THREADINFO,JINSTS",
	  .help = "Write the logs that name generated code and threads." },
	{ FLAG("JITA2N", jita2n), .help = "Write the addresses of generated code to log-jita2n." },
	{ FLAG("THREADINFO", thread_info), .help = "Write each thread's start and end to log-jtnm." },
	{ FLAG("JINSTS", jinsts), .implies = "JITA2N", .help = "Add the code's bytes to log-jita2n." },
	{ FLAG("JPA", jpa), .rare = true,
	  .help = "Write the addresses of generated code to /tmp/JavaPID.syms." },

	{ HEADING("Call flow options") },
	{ FLAG("CALLTREE", call_tree), .implies = "NOMETRICS",
	  .help = "Count calls by path, and write log-rt." },
	{ FLAG("CALLFLOW", call_flow), .implies = "METRICS=PTT_INSTS+PTT_CYCLES",
	  .help = "Count and measure them. This is the default mode." },
	{ FLAG("CALLTRACE", call_trace), .alias = "GENERIC", .implies = "METRICS=PTT_INSTS,NOTREES",
	  .help = "Write each entry and exit to log-gen." },
	{ FLAG("CALLTRACECALIB", calibrated_trace), .alias = "GENCALIB",
	  .implies = "METRICS=PTT_INSTS,NOTREES", .help = "The same, without the probes' cost." },
	{ .name = "ADAPTIVE", .form = PI_JPROF_EITHER, .operand = "FILE", .set = set_text, AT(adaptive),
	  .help = "Stop timing, and then counting, methods that are called very often for very "
		  "little time. The file is an .emconf that says when." },
	{ FLAG("TREES", trees), .help = "Build call trees and write log-rt (the default)." },
	{ VALUE("TREESIZE", "MB", set_tree_size), .rare = true,
	  .help = "Memory for trees (512, at most 1536). Past it, new paths go below [folded]." },
	{ FLAG("TSNODES", style.births), .rare = true,
	  .help = "Add the column TS: when each path was first called." },
	{ FLAG("IDPNODE", style.identities), .rare = true,
	  .help = "Add the column ID: an identity of each path that is the same in any run." },
	{ FLAG("DELTAS", style.deltas),
	  .help = "Add a column for what calibration took off each metric that is not composite." },
	{ FLAG("METHODTYPES", style.types), .help = "Put its type before each method (the default)." },
	{ FLAG("LEGEND", style.legend), .rare = true,
	  .help = "Explain those types in log-rt (the default)." },
	{ FLAG("HR", style.padded), .alias = "HUMANREADABLE",
	  .help = "Align the columns, and indent the trees." },

	{ HEADING("Metric options") },
	{ .name = "METRICS", .form = PI_JPROF_EITHER, .operand = "LIST", .set = set_metrics,
	  .help = "What to measure, joined by +: PTT_INSTS (the thread's instructions), PTT_CYCLES "
		  "(its time on a CPU), RAW_CYCLES (time by the clock), LAT_CYCLES (RAW_CYCLES - "
		  "PTT_CYCLES), CPI (PTT_CYCLES / PTT_INSTS). The suffix :n drops n digits, and "
		  ":SEC, :MSEC, :USEC or :NSEC turns cycles into time. NOMETRICS only counts." },
	{ .name = "ALLMETRICS", .form = PI_JPROF_FLAG, .set = set_metrics,
	  .help = "All of those that this machine has; so is +METRICS." },
	{ VALUE("CALSTATS", "FILE", set_text), AT(calstats), .rare = true,
	  .help = "Load the probes' cost from this file, improve it, and store it there." },
	{ VALUE("USESTATS", "FILE", set_text), AT(usestats), .rare = true,
	  .help = "Load it from this file, and do not measure it." },

	{ HEADING("Selection lists") },
	{ VALUE("THREADS", "LIST", set_selection), AT(threads),
	  .help = "Threads by name. + includes an entry and - excludes it; a * at its end makes it a "
		  "prefix; the last that matches decides. All else is selected only if the list "
		  "starts with -. Write \\- for a hyphen." },
	{ VALUE("CLASSMETHODS", "LIST", set_selection), AT(methods),
	  .help = "Methods, as package/Class.method or with dots, by the same rules." },
	{ FLAG("APPCLASSES", application_only),
	  .help = "Leave out the JDK's own libraries, unless CLASSMETHODS names them." },
	{ VALUE("OBJECTCLASSES", "LIST", set_selection), AT(object_classes), .rare = true,
	  .help = "Classes of objects, by the same rules. Arrays are as in CHAR[]." },

	{ HEADING("Record and playback options") },
	{ FLAG("RECORD", record), .implies = "NOTREES,IDPNODE",
	  .help = "Write each entry and exit to log-trace." },
	{ .name = "PLAYBACK", .form = PI_JPROF_EITHER, .operand = "WHICH", .set = set_text, AT(playback),
	  .implies = "IDPNODE",
	  .help = "Write the logs of log-trace, of log-trace_PID, or of a file, with the suffix p, "
		  "and exit. It must come first." },
	{ VALUE("RECBUFSIZE", "SIZE", set_buffer_size), .rare = true,
	  .help = "The buffer for events: S (1 MB), M (10, the default), L (100), X (1000), or MB." },
	{ FLAG("RECBUFNOCACHE", bypass_cache), .rare = true,
	  .help = "Fill that buffer with stores that bypass the processor's cache." },
	{ VALUE("START_TIME", "TIME", set_moment), AT(start_time), .rare = true,
	  .help = "Play back from here: cycles as in the column TS, or a time such as 1.5s." },
	{ VALUE("STOP_TIME", "TIME", set_moment), AT(stop_time), .rare = true,
	  .help = "Play back up to here." },

	{ HEADING("Object and lock options"), .rare = true },
	{ FLAG("OBJECTINFO", object_info), .implies = "NOMETHODTYPES", .rare = true,
	  .help = "Count all objects in log-rt: AO and AB were allocated, LO and LB are live." },
	{ FLAG("OBJRECS", style.object_records), .rare = true,
	  .help = "Show them as records of their own, in place of four more columns." },
	{ FLAG("SOBJS", by_size), .rare = true, .help = "Keep objects of different sizes apart." },
	{ VALUE("MINALLOC", "BYTES", set_count), AT(least_bytes), .rare = true,
	  .help = "Ignore smaller objects." },
	{ FLAG("JINSIGHT", jinsight), .implies = "METRICS=RAW_CYCLES,CALLTREE,OBJECTINFO,NOTREES",
	  .rare = true,
	  .help = "Write each call, and the objects, to log-jinsight. That is a recording for "
		  "`pinspect view`, not a file for Jinsight, whose layout is not public." },
	{ FLAG("GCINFO", gc_info), .rare = true,
	  .help = "Write the start and end of each of the collector's pauses to log-gc." },
	{ FLAG("JLM", jlm), .alias = "JLMSTART", .rare = true,
	  .help = "Count and time the use of each monitor, and write log-jlm." },
	{ FLAG("JLML", jlm_lite), .alias = "JLMSTARTLITE", .rare = true,
	  .help = "The same, without times." },
	{ VALUE("SCS", "EVENT[=N][+]", pi_jprof_set_sampling), .alias = "SAMPLING", .rare = true,
	  .help = "Sample the stack at every Nth (1) of ALLOCATED_BYTES, MONITOR_WAIT, MONITOR_WAITED, "
		  "MONITOR_CONTENDED_ENTER, MONITOR_CONTENDED_ENTERED or CLASS_LOAD, or all IDLE "
		  "threads every N (10) ms. + adds the object's class, and implies NOMETHODTYPES." },
	{ .name = "SCS_THREADSTATES", .form = PI_JPROF_EITHER, .operand = "LIST",
	  .set = pi_jprof_set_states, .rare = true,
	  .help = "The states that are IDLE (BLOCKED_ON_MONITOR_ENTER+WAITING). Alone, it lists them." },

	{ HEADING("Dump options") },
	{ FLAG("EHD", dumps.enabled), .alias = "ENABLEHEAPDUMP",
	  .help = "Allow heap dumps, as by rtdriver's hd. `pinspect hdump` reads log-hd.N.hprof." },
	{ FLAG("EDHD", dumps.delta), .alias = "ENABLEDELTAHEAPDUMP", .implies = "EHD",
	  .help = "With each, write what has changed since the last one to log-hdelta.N." },
	{ FLAG("HD", dumps.heap_at_exit), .alias = "HEAPDUMP", .implies = "EHD",
	  .help = "Dump the heap at exit." },
	{ VALUE("HDPEAK", "USE", pi_dump_set_level), AT(dumps.heap_peak), .implies = "EHD",
	  .help = "Dump it when its use rises to this: 200M, or 80 for a percentage of its limit. "
		  "Each peak and valley makes at most 5 dumps." },
	{ VALUE("HDVALLEY", "USE", pi_dump_set_level), AT(dumps.heap_valley), .implies = "EHD",
	  .help = "Dump it when its use falls to this." },
	{ FLAG("VMDUMP", dumps.vm_at_exit), .help = "Dump the JVM at exit." },
	{ VALUE("VMPEAK", "USE", pi_dump_set_level), AT(dumps.vm_peak),
	  .help = "Dump it when the heap's use rises to this." },
	{ VALUE("VMVALLEY", "USE", pi_dump_set_level), AT(dumps.vm_valley),
	  .help = "Dump it when the heap's use falls to this." },
	{ VALUE("VMDUMPAGENT", "KIND", pi_dump_set_agent), AT(dumps.agent),
	  .help = "What those dumps, and rtdriver's vmdump, write: JAVA (the threads, to "
		  "log-javacore), HEAP (log-hd), SNAP (SWTRACE's buffers, to log-snap), or SYSTEM "
		  "(the default: a core file, log-core; the JVM runs on)." },

	{ HEADING("Help options") },
	{ FLAG("HELP", help), .help = "List the common options, and exit." },
	{ FLAG("ALLHELP", all_help), .help = "List all options, and exit." },
	{ FLAG("VERSION", version), .help = "Show the version, and exit." },
	{ 0 },
};
/* clang-format on */

_Static_assert(PI_COUNT(pi_jprof_option_table) <= PI_MAX_JPROF_OPTIONS, "a flag for each row");

void pi_jprof_set_defaults(struct pi_jprof_options *options)
{
	options->pid_suffix = options->trees = options->style.types = options->style.legend = true;
	options->log_prefix = "log";
	options->log_suffix = "";
	options->sampling.states = PI_DEFAULT_IDLE_STATES;
	options->tree_bytes = PI_DEFAULT_TREE_MB * MB;
	options->buffer_bytes = 10 * MB;
}

static bool has_mode(const struct pi_jprof_options *options)
{
	return options->call_tree || options->call_flow || options->call_trace ||
	       options->calibrated_trace;
}

/* An agent with nothing else to do measures calls. */
const char *pi_jprof_default_mode(const struct pi_jprof_options *options)
{
	bool has_other_work = pi_dump_options_given(options) || options->tprof || options->jita2n ||
			      options->jinsts || options->sampling.event || options->gc_info ||
			      options->jlm || options->jlm_lite || options->thread_info ||
			      options->jpa;

	if (has_mode(options) || options->jinsight ||
	    (has_other_work && !options->object_info && !options->record &&
	     !options->metrics.count))
		return "";
	return "CALLFLOW";
}

/* Refuses the options in `names` unless the condition holds, since they would do nothing. */
static int need(const struct pi_jprof_options *options, bool condition, const char *names,
		const char *what, struct pi_err *err)
{
	char name[32];

	for (int length; !condition && sscanf(names, "%31s%n", name, &length) == 1; names += length)
		if (pi_jprof_was_given(options, name))
			return pi_fail(err, EINVAL, "%s %s", name, what);
	return 0;
}

static int settle_events(const struct pi_jprof_options *options, struct pi_err *err)
{
	const struct pi_jprof_sampling *sampling = &options->sampling;
	bool samples_bytes = sampling->event == PI_SCS_ALLOCATED_BYTES;
	bool streams = options->record || options->call_trace || options->calibrated_trace;

	return need(options, !options->playback, "OBJECTINFO JINSIGHT SCS GCINFO JLM JLML", "is for a live run, not for PLAYBACK", err)
	    ?: need(options, !options->jinsight, "EDHD TREES OBJRECS", "cannot be used with JINSIGHT", err)
	    ?: need(options, !streams || options->jinsight, "OBJECTINFO", "needs CALLTREE or CALLFLOW, without RECORD or CALLTRACE", err)
	    ?: need(options, options->object_info, "OBJRECS", "needs OBJECTINFO", err)
	    ?: need(options, options->object_info || samples_bytes, "MINALLOC OBJECTCLASSES", "needs OBJECTINFO or SCS=ALLOCATED_BYTES", err)
	    ?: need(options, options->object_info || (samples_bytes && sampling->with_class), "SOBJS", "needs OBJECTINFO or SCS=ALLOCATED_BYTES+", err)
	    ?: need(options, sampling->event == PI_SCS_IDLE, "SCS_THREADSTATES", "needs SCS=IDLE", err)
	    ?: need(options, !options->jlm, "JLML", "cannot be used with JLM", err)
	    ?: need(options, options->calls || sampling->event, "THREADS", "needs a mode, such as CALLTREE", err);
}

int pi_jprof_settle(struct pi_jprof_options *options, struct pi_err *err)
{
	bool streams = options->record || options->call_trace || options->calibrated_trace ||
		       options->jinsight;

	options->calls = has_mode(options) || options->record;
	if (options->help || options->all_help || options->version)
		return 0;
	if (options->calstats && options->usestats)
		return pi_fail(err, EINVAL, "give CALSTATS or USESTATS, not both");
	if (options->adaptive && (streams || options->playback || !options->calls))
		return pi_fail(err, EINVAL,
			       "ADAPTIVE is for CALLFLOW, without RECORD, CALLTRACE or PLAYBACK");
	if (options->calls && !options->trees && !streams)
		return pi_fail(err, EINVAL,
			       "NOTREES leaves nothing to write; add RECORD or CALLTRACE");
	return settle_events(options, err) ?: need(options, options->playback, "START_TIME STOP_TIME", "needs PLAYBACK", err)
	    ?: need(options, !options->playback,
		    "RECORD THREADS CLASSMETHODS APPCLASSES CALSTATS PORT TPROF JITA2N THREADINFO "
		    "JINSTS JPA RECORDING FULLCOMMANDS",
		    "is for a live run, not for PLAYBACK", err)
	    ?: need(options, !options->playback,
		    "EHD EDHD HD HDPEAK HDVALLEY VMDUMP VMPEAK VMVALLEY VMDUMPAGENT",
		    "is for a live run, not for PLAYBACK", err)
	    ?: need(options, options->dumps.enabled, "EDHD HD HDPEAK HDVALLEY",
		    "does not go with NOEHD", err)
	    ?: need(options, streams, "RECBUFSIZE RECBUFNOCACHE", "needs RECORD or CALLTRACE", err)
	    ?: need(options, options->calls,
		    "CLASSMETHODS APPCLASSES TSNODES IDPNODE TREESIZE CALSTATS USESTATS",
		    "needs a mode, such as CALLTREE", err);
}
