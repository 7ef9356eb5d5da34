/* options.h: the options of -agentlib:jprof. One table, in option_table.c, drives parsing,
 * implications and help. To add an option, give it a field here and a row there. */
#ifndef PI_CALLTREE_JPROF_OPTIONS_H
#define PI_CALLTREE_JPROF_OPTIONS_H

#include "calltree/jprof/dump_options.h"
#include "calltree/jprof/selection.h"
#include "calltree/player.h"

#define PI_MAX_JPROF_OPTIONS 128

/* In cycles or in nanoseconds from the agent's start; 0 if not given. */
struct pi_jprof_moment {
	uint64_t ticks, ns;
};

enum pi_scs_event {
	PI_SCS_NONE,
	PI_SCS_ALLOCATED_BYTES,
	PI_SCS_MONITOR_WAIT,
	PI_SCS_MONITOR_WAITED,
	PI_SCS_CONTENDED_ENTER,
	PI_SCS_CONTENDED_ENTERED,
	PI_SCS_CLASS_LOAD,
	PI_SCS_IDLE,
	PI_SCS_EVENTS
};

extern const char *const pi_scs_event_names[PI_SCS_EVENTS];

/* BLOCKED_ON_MONITOR_ENTER and WAITING. */
#define PI_DEFAULT_IDLE_STATES 0x480

struct pi_jprof_sampling {
	enum pi_scs_event event;
	uint64_t interval; /* in events, bytes or milliseconds */
	uint32_t states;   /* JVMTI's bits */
	bool with_class;
};

struct pi_jprof_options {
	bool help, all_help, version;
	bool verbose, verbose_log, pid_suffix;
	const char *log_path, *log_prefix, *log_suffix;
	unsigned port;
	bool start;

	bool tprof, jita2n, thread_info, jinsts, jpa;

	bool call_tree, call_flow, call_trace, calibrated_trace;
	bool calls;	      /* any of those, or RECORD */
	const char *adaptive; /* an .emconf; empty for the default */
	bool trees;
	size_t tree_bytes;
	struct pi_call_style style;
	struct pi_call_metrics metrics;
	bool metrics_named; /* by METRICS=, so none may give way */
	const char *calstats, *usestats;
	pi_selection threads, methods;
	bool application_only;
	bool full_commands;
	const char *recording; /* the address of `pinspect record` */

	struct pi_jprof_sampling sampling;
	bool object_info, by_size, jinsight, gc_info, jlm, jlm_lite;
	uint64_t least_bytes;
	pi_selection object_classes;

	bool record, bypass_cache;
	size_t buffer_bytes;
	const char *playback; /* empty for the default */
	struct pi_jprof_moment start_time, stop_time;

	struct pi_dump_options dumps;

	/* By row: whether it is on, and whether the user said so. */
	bool chosen[PI_MAX_JPROF_OPTIONS], given[PI_MAX_JPROF_OPTIONS];
	unsigned config_depth;
	struct pi_arena strings;
};

/* One use of an option. */
struct pi_jprof_use {
	struct pi_jprof_options *options;
	void *field;
	const char *value; /* it lasts as long as the options; NULL if there is none */
	bool on;	   /* false after NO or - */
	bool implied;
};

enum pi_jprof_form {
	PI_JPROF_HEADING, /* of the help */
	PI_JPROF_FLAG,
	PI_JPROF_VALUE,
	PI_JPROF_EITHER,
};

struct pi_jprof_option {
	const char *name, *alias;
	enum pi_jprof_form form;
	const char *operand; /* for the help */
	int (*set)(const struct pi_jprof_use *use, struct pi_err *err);
	size_t field;
	const char *implies; /* options that hold unless the user says otherwise */
	bool rare;	     /* only ALLHELP shows it */
	const char *help;
};

/* Ends with a row that has no help. */
extern const struct pi_jprof_option pi_jprof_option_table[];

/* Fills in the defaults, and then takes a list with commas, or NULL. Clear them in any case. */
PI_MUST_CHECK int pi_jprof_options_parse(struct pi_jprof_options *options, const char *text,
					 struct pi_err *err);
void pi_jprof_options_clear(struct pi_jprof_options *options);

/* What CONFIG= does. */
PI_MUST_CHECK int pi_jprof_read_config(const struct pi_jprof_use *use, struct pi_err *err);

/* What SCS= and SCS_THREADSTATES= do. */
PI_MUST_CHECK int pi_jprof_set_sampling(const struct pi_jprof_use *use, struct pi_err *err);
PI_MUST_CHECK int pi_jprof_set_states(const struct pi_jprof_use *use, struct pi_err *err);

/* Whether the user named that option; and whether with NO. */
bool pi_jprof_was_given(const struct pi_jprof_options *options, const char *name);
bool pi_jprof_was_negated(const struct pi_jprof_options *options, const char *name);

/* The defaults, and the rules between options. They are beside the table. */
void pi_jprof_set_defaults(struct pi_jprof_options *options);
const char *pi_jprof_default_mode(const struct pi_jprof_options *options);
PI_MUST_CHECK int pi_jprof_settle(struct pi_jprof_options *options, struct pi_err *err);

/* What HELP, ALLHELP or VERSION asks for. */
void pi_jprof_print_help(const struct pi_jprof_options *options, FILE *out);

#endif
