#include "read/views/explain/findings.h"

#include <stdarg.h>

#include "read/text/figures.h"

/* What takes less of the program's time is no problem. */
#define PROBLEM 0.1
#define RECOMPILED_PROBLEM 0.05 /* the compilers' time comes on top */
#define LOCK_PROBLEM 0.2
#define COLLECTOR_PROBLEM 0.25
#define STARVED 0.3
#define WARMING_UP 0.2
#define SKEWED 0.25

#define FEWEST_SAMPLES 50
#define LEAST_CULPRIT 0.01
#define LEAST_GROWTH_MB 4

struct judge {
	const struct pi_evidence *evidence;
	const struct pi_blame *costs;
	struct pi_findings *findings;
	uint64_t elapsed_ns, cpu_ns;
	uint64_t work_ns; /* that the program ran in its own code, and at least a part of the range
			   */
};

static double ratio(uint64_t part, uint64_t whole)
{
	return whole ? PI_MIN((double)part / (double)whole, 1) : 0;
}

static void add_culprit(struct pi_finding *finding, struct pi_culprit culprit)
{
	size_t place = finding->culprit_count;

	while (place > 0 && finding->culprits[place - 1].share < culprit.share)
		place--;
	if (place == PI_MOST_CULPRITS || culprit.share < LEAST_CULPRIT)
		return;
	finding->culprit_count = PI_MIN(finding->culprit_count + 1, PI_MOST_CULPRITS);
	memmove(finding->culprits + place + 1, finding->culprits + place,
		(finding->culprit_count - place - 1) * sizeof(culprit));
	finding->culprits[place] = culprit;
}

static void name_culprits(struct pi_finding *finding, const struct pi_blame *blame)
{
	for (size_t i = 0; i < blame->functions.sums.count; i++)
		add_culprit(finding,
			    (struct pi_culprit){
				    blame->functions.sums.items[i].key,
				    ratio(blame->functions.sums.items[i].value, blame->total) });
}

/* Takes the kind, the share, the role, the advice and the report from `base`. */
__attribute__((format(printf, 4, 5))) static struct pi_finding *
add(const struct judge *judge, struct pi_finding base, enum pi_cost cost, const char *title, ...)
{
	struct pi_finding *finding = &judge->findings->items[judge->findings->count++];
	va_list arguments;

	*finding = base;
	va_start(arguments, title);
	vsnprintf(finding->title, sizeof(finding->title), title, arguments);
	va_end(arguments);
	if (cost < PI_COSTS)
		name_culprits(finding, &judge->costs[cost]);
	return finding;
}

#define TESTIFY(finding, ...) \
	snprintf((finding)->evidence, sizeof((finding)->evidence), __VA_ARGS__)
#define TIME(ns) pi_duration_figure(ns).text

/* Returns false if shares of CPU time would mislead. */
static bool judge_trust(const struct judge *judge)
{
	const struct pi_summary *summary = &judge->evidence->scan->summary;

	for (const struct pi_event_summary *event = summary->events;
	     event < summary->events + summary->event_count; event++) {
		const uint64_t *unseen = event->coverage.samples;
		/* Time in the kernel is known to be that, and what was lost is filled in or not. */
		uint64_t doubtful = event->counts.broken +
				    PI_MAX(event->counts.lost, unseen[PI_UNSAMPLED_LOST]) +
				    unseen[PI_UNSAMPLED_SHORT] + unseen[PI_UNSAMPLED_THROTTLED] +
				    unseen[PI_UNSAMPLED_NO_SAMPLER];
		double share = ratio(doubtful, event->counts.samples);

		if (event->event.unit != PI_UNIT_CPU_NS || share < SKEWED)
			continue;
		struct pi_finding *finding =
			add(judge,
			    (struct pi_finding){ "untrusted", true, 2,
						 .advice = "The header of the report names the "
							   "cause and the remedy. Record again.",
						 .event = "cpu", .options = "" },
			    PI_COSTS,
			    "%.0f%% of the CPU time has no whole stack, so its shares may mislead",
			    100 * share);
		TESTIFY(finding, "Of %s samples, %s are lost, broken or filled in.",
			pi_count_figure(event->counts.samples).text,
			pi_count_figure(doubtful).text);
		return false;
	}
	return true;
}

static void judge_stuck(const struct judge *judge)
{
	const struct pi_blame *stuck = &judge->costs[PI_COST_STUCK];

	/* Threads that all wait in one place are a queue behind a slow holder. */
	if (stuck->functions.sums.count < 2)
		return;
	struct pi_finding *finding = add(
		judge,
		(struct pi_finding){ "deadlock", true, 1.5, .role = "wait",
				     .advice = "Take the locks in the same order everywhere. `jcmd "
					       "PID Thread.print` names the owner of each.",
				     .event = "wall",
				     .options = "--state sleeping --tree --my-code" },
		PI_COST_STUCK, "%zu threads wait for locks that they never get, as in a deadlock",
		judge->evidence->stuck_threads);
	TESTIFY(finding,
		"They wait in different functions, for %s on average and until the end, and no "
		"other thread gets a lock there meanwhile.",
		TIME(stuck->total / judge->evidence->stuck_threads));
}

static void judge_safepoints(const struct judge *judge, const struct pi_process_evidence *process)
{
	uint64_t reaching_ns = process->share_ns[PI_VITAL_TO_SAFEPOINTS];
	uint64_t still_ns =
		PI_MAX(process->share_ns[PI_VITAL_AT_SAFEPOINTS], reaching_ns + process->pause_ns);
	uint64_t other_ns = still_ns - reaching_ns - process->pause_ns;
	double share = ratio(still_ns, judge->elapsed_ns);
	struct pi_finding *finding;

	if (share < PROBLEM)
		return;
	if (reaching_ns > PI_MAX(process->pause_ns, other_ns))
		finding =
			add(judge,
			    (struct pi_finding){
				    "safepoint", true, share, .role = "ran while the others waited",
				    .advice = "A long counted loop has no safepoint in it. Split "
					      "the loop, or use -XX:+UseCountedLoopSafepoints, as "
					      "G1 and ZGC do.",
				    .event = "cpu", .options = "--lines" },
			    PI_COST_HOLDING_UP,
			    "The program stands still for %.0f%% of the time, mostly waiting for "
			    "one thread to reach a safepoint",
			    100 * share);
	else if (other_ns > process->pause_ns)
		finding = add(
			judge,
			(struct pi_finding){
				"safepoint", true, share,
				.advice = "See which operations the VM thread runs. Thread dumps, "
					  "deoptimisation and class redefinition are common ones.",
				.event = "cpu", .options = "--thread 'VM Thread' --tree" },
			PI_COSTS,
			"The program stands still for %.0f%% of the time, mostly in operations of "
			"the JVM other than collections",
			100 * share);
	else
		finding = add(judge,
			      (struct pi_finding){
				      "gc_pause", true, share, .role = "allocated",
				      .advice = "Allocate less or keep less, or enlarge the heap. "
						"Look for calls of System.gc() too.",
				      .event = judge->costs[PI_COST_ALLOCATED_BYTES].total ? "alloc"
											   : "cpu",
				      .options = "--my-code" },
			      PI_COST_ALLOCATED_BYTES,
			      "The program stands still for %.0f%% of the time, mostly for garbage "
			      "collection",
			      100 * share);
	if (process->share_ns[PI_VITAL_AT_SAFEPOINTS])
		TESTIFY(finding,
			"Of %s, reaching safepoints took %s, %s pauses of the collector took %s, "
			"and other operations %s.",
			TIME(judge->elapsed_ns), TIME(reaching_ns),
			pi_count_figure(process->pauses).text, TIME(process->pause_ns),
			TIME(other_ns));
	else
		TESTIFY(finding, "Of %s, %s pauses of the collector took %s.",
			TIME(judge->elapsed_ns), pi_count_figure(process->pauses).text,
			TIME(process->pause_ns));
}

static void judge_heap(const struct judge *judge, const struct pi_process_evidence *process)
{
	const double *least = process->least_heap;
	double step = PI_MAX(LEAST_GROWTH_MB, least[0] / 20), growth = least[2] - least[0];
	struct pi_finding base = { "heap_growth",
				   true,
				   PROBLEM,
				   .role = "allocated what is still live",
				   .advice = "If that is no cache with a limit, it is a leak. "
					     "`pinspect hdump` shows what holds the objects.",
				   .event = "live",
				   .options = "--my-code" };

	/* Garbage that awaits a collection fills the heap too, so one function's objects must stay.
	 */
	name_culprits(&base, &judge->costs[PI_COST_LIVE_BYTES]);
	if (!(least[0] > 0 && least[1] > least[0] + step && least[2] > least[1] + step) ||
	    base.culprits[0].share < 0.5 ||
	    base.culprits[0].share * (double)judge->costs[PI_COST_LIVE_BYTES].total / 1e6 <
		    growth / 2)
		return;
	struct pi_finding *finding =
		add(judge, base, PI_COSTS, "The heap keeps growing, by about %.0f MB a minute",
		    growth * 1.5 * 60e9 / (double)judge->elapsed_ns);
	TESTIFY(finding,
		"Its lowest use in each third of the time was %.0f, %.0f and %.0f MB. %.0f MB of "
		"what was allocated is still live.",
		least[0], least[1], least[2], (double)judge->costs[PI_COST_LIVE_BYTES].total / 1e6);
}

static bool judge_throttling(const struct judge *judge, const struct pi_process_evidence *process)
{
	double share = ratio(process->share_ns[PI_VITAL_THROTTLED], judge->elapsed_ns);

	if (share < 2 * PROBLEM)
		return false;
	struct pi_finding *finding =
		add(judge,
		    (struct pi_finding){ "throttling", true, share, .role = "used the CPU time",
					 .advice = "Raise the container's CPU limit, or use less "
						   "CPU time or fewer threads.",
					 .event = "cpu", .options = "--my-code" },
		    PI_COST_CPU, "Its cgroup used up its CPU quota in %.0f%% of the periods",
		    100 * share);
	TESTIFY(finding,
		"The program got %.2f CPUs on average. Its threads stand still from the end of the "
		"quota to the next period.",
		(double)judge->cpu_ns / (double)judge->elapsed_ns);
	return true;
}

/* A program that uses all CPUs itself is told of its hot code instead. */
static void judge_starvation(const struct judge *judge)
{
	uint64_t waited_ns = judge->costs[PI_COST_RUNNABLE].total,
		 ran_ns = judge->costs[PI_COST_RUNNING].total;
	double share = ratio(waited_ns, waited_ns + judge->work_ns),
	       cpus = (double)judge->cpu_ns / (double)judge->elapsed_ns;

	if (share < STARVED || cpus > 0.5 * judge->evidence->scan->summary.session.processors)
		return;
	struct pi_finding *finding = add(
		judge,
		(struct pi_finding){
			"cpu_starvation", true, share, .role = "waited",
			.advice =
				"Other processes have the CPUs, or the program is confined to few "
				"of them. Look at the machine's load and the program's affinity.",
			.event = "wall", .options = "--state runnable --my-code" },
		PI_COST_RUNNABLE, "Threads that could run wait for a CPU %.0f%% of the time",
		100 * ratio(waited_ns, waited_ns + ran_ns));
	TESTIFY(finding, "They waited for %s and ran for %s. The program used %.2f of %u CPUs.",
		TIME(waited_ns), TIME(ran_ns), cpus,
		judge->evidence->scan->summary.session.processors);
}

/* Returns the finding if a kind of wait is long beside the time that the program worked. */
static struct pi_finding *judge_wait(const struct judge *judge, struct pi_finding base,
				     enum pi_cost cost, double least, const char *what)
{
	uint64_t waited_ns = judge->costs[cost].total;

	base.is_problem = true;
	base.share = ratio(waited_ns, waited_ns + judge->work_ns);
	if (base.share < least)
		return NULL;
	struct pi_finding *finding =
		add(judge, base, cost, "Threads spend %.0f%% of their busy time %s",
		    100 * base.share, what);
	TESTIFY(finding,
		"That took %s of all threads' time within %s, and the program's own code ran for "
		"%s.",
		TIME(waited_ns), TIME(judge->elapsed_ns),
		TIME(judge->costs[PI_COST_RUNNING].total ?: judge->cpu_ns));
	return finding;
}

static void judge_waits(const struct judge *judge)
{
	judge_wait(judge,
		   (struct pi_finding){ "allocation_stall", .role = "stalled",
					.advice = "The program allocates faster than the collector "
						  "frees. Enlarge the heap, or allocate less.",
					.event = "wall", .options = "--state waiting --tree" },
		   PI_COST_STALLED, PROBLEM, "waiting for the collector to free memory");

	struct pi_finding *pinning = judge_wait(
		judge,
		(struct pi_finding){
			"pinning", .role = "waited while pinned",
			.advice = "Before JDK 24, a virtual thread keeps its carrier inside "
				  "synchronized. Use a ReentrantLock there, or a newer JDK.",
			.event = "wall",
			.options =
				"--focus 'java.lang.VirtualThread.run*' --state waiting --tree" },
		PI_COST_PINNED, PROBLEM, "as virtual threads that block their carriers");
	struct pi_finding *lock = judge_wait(
		judge,
		(struct pi_finding){ "lock", .role = "waited",
				     .advice = "Do less while the lock is held, or split the lock.",
				     .event = "lock", .options = "" },
		PI_COST_LOCK_WAITS, LOCK_PROBLEM, "waiting for locks");
	if (lock && judge->costs[PI_COST_LOCK_HOLDS].functions.sums.count > 0) {
		lock->role = "held the lock meanwhile";
		lock->culprit_count = 0;
		name_culprits(lock, &judge->costs[PI_COST_LOCK_HOLDS]);
	}
	/* The carriers are few, so what waits behind a pinned one is its fault too. */
	if (pinning && lock)
		pinning->share = PI_MAX(pinning->share, lock->share);
}

static void judge_compiling(const struct judge *judge)
{
	const uint64_t *thirds = judge->evidence->compiler_ns;
	uint64_t compiler_ns = thirds[0] + thirds[1] + thirds[2],
		 slow_ns = judge->costs[PI_COST_RECOMPILED].total;
	bool dies_down = 2 * thirds[2] < thirds[0];

	if (ratio(slow_ns, judge->cpu_ns) >= RECOMPILED_PROBLEM) {
		struct pi_finding *finding = add(
			judge,
			(struct pi_finding){
				"deoptimization", true, ratio(slow_ns + compiler_ns, judge->cpu_ns),
				.role = "ran in a slow tier, or had code thrown away",
				.advice = "Stop what invalidates the code: relinking a call site, "
					  "redefining or loading classes, or a code cache that is "
					  "too small.",
				.event = "cpu", .options = "--tiers --my-code" },
			PI_COST_RECOMPILED, "Compiled code is thrown away again and again");
		struct pi_finding causes = { 0 };

		name_culprits(&causes, &judge->costs[PI_COST_INVALIDATING]);
		if (causes.culprit_count > 0 && finding->culprit_count < PI_MOST_CULPRITS)
			finding->culprits[finding->culprit_count++] =
				(struct pi_culprit){ causes.culprits[0].name, 0 };
		TESTIFY(finding,
			"In each third of the time, the same methods fell back into a slower tier. "
			"They ran there for %s of %s of CPU time, and compiling took %s.",
			TIME(slow_ns), TIME(judge->cpu_ns), TIME(compiler_ns));
	} else if (dies_down && ratio(compiler_ns, judge->cpu_ns) >= WARMING_UP) {
		struct pi_finding *finding =
			add(judge,
			    (struct pi_finding){
				    "warm_up", false, 0,
				    .advice = "To see the steady state, record for longer, or "
					      "leave the start out with --from.",
				    .event = "cpu", .options = "--group-by pool" },
			    PI_COSTS,
			    "The JVM is warming up: its compilers take %.0f%% of the CPU time",
			    100 * ratio(compiler_ns, judge->cpu_ns));
		TESTIFY(finding, "In the thirds of the time, they took %s, %s and %s.",
			TIME(thirds[0]), TIME(thirds[1]), TIME(thirds[2]));
	}
}

static void judge_cpu(const struct judge *judge)
{
	const struct pi_evidence *evidence = judge->evidence;
	/* In a program that is mostly idle, no share of its CPU time is a problem. */
	uint64_t whole_ns = PI_MAX(judge->cpu_ns, judge->elapsed_ns / 4),
		 throwing_ns = judge->costs[PI_COST_THROWING].total;
	struct pi_finding *finding;

	if (ratio(throwing_ns, whole_ns) >= PROBLEM) {
		finding = add(judge,
			      (struct pi_finding){ "exceptions", true, ratio(throwing_ns, whole_ns),
						   .role = "threw, or called what threw",
						   .advice = "Check for the expected case first, "
							     "instead of catching it.",
						   .event = "cpu", .options = "--sort total" },
			      PI_COST_THROWING, "Exceptions take %.0f%% of the CPU time",
			      100 * ratio(throwing_ns, judge->cpu_ns));
		TESTIFY(finding,
			"Making their stack traces and finding their handlers took %s of %s.",
			TIME(throwing_ns), TIME(judge->cpu_ns));
	}
	if (ratio(evidence->collector_ns, whole_ns) >= COLLECTOR_PROBLEM &&
	    !judge->findings->count) {
		finding = add(judge,
			      (struct pi_finding){
				      "allocation", true, ratio(evidence->collector_ns, whole_ns),
				      .role = "allocated",
				      .advice = "Allocate less, or enlarge the heap.",
				      .event = judge->costs[PI_COST_ALLOCATED_BYTES].total ? "alloc"
											   : "cpu",
				      .options = "--my-code" },
			      PI_COST_ALLOCATED_BYTES,
			      "The garbage collector takes %.0f%% of the CPU time",
			      100 * ratio(evidence->collector_ns, judge->cpu_ns));
		TESTIFY(finding, "Its threads ran for %s of %s.", TIME(evidence->collector_ns),
			TIME(judge->cpu_ns));
	}
	judge_compiling(judge);
}

static void judge_hot_code(const struct judge *judge)
{
	struct pi_finding own = {
		"hot_code",
		false,
		1,
		.role = "used the CPU time, with the libraries that they call",
		.advice = "See what the first of them calls, and which of its lines are hot.",
		.event = "cpu",
		.options = "--my-code"
	};
	uint64_t own_ns = 0;

	for (size_t i = 0; i < judge->costs[PI_COST_CPU].functions.sums.count; i++)
		own_ns += judge->costs[PI_COST_CPU].functions.sums.items[i].value;

	/* A program may be all library, as a database is. */
	bool has_own = ratio(own_ns, judge->cpu_ns) >= PROBLEM;
	if (!has_own) {
		own.role = "used the CPU time by themselves";
		own.options = "";
	}
	name_culprits(&own, &judge->costs[has_own ? PI_COST_CPU : PI_COST_SELF]);

	struct pi_finding *finding =
		own.culprit_count
			? add(judge, own, PI_COSTS,
			      "The hottest function takes %.0f%% of the CPU time",
			      100 * own.culprits[0].share)
			: add(judge, own, PI_COSTS, "No function takes even %.0f%% of the CPU time",
			      100 * LEAST_CULPRIT);
	TESTIFY(finding, "The program used %s of CPU time in %s, by %s samples.",
		TIME(judge->cpu_ns), TIME(judge->elapsed_ns),
		pi_count_figure(judge->evidence->cpu_samples).text);
}

/* Of equal ones, the first stays first. */
static void rank(struct pi_findings *findings)
{
	for (size_t i = 1; i < findings->count; i++)
		for (struct pi_finding *at = &findings->items[i];
		     at > findings->items &&
		     (at->is_problem != at[-1].is_problem ? at->is_problem
							  : at->share > at[-1].share);
		     at--)
			PI_SWAP(at[0], at[-1]);
}

static uint64_t still_ns(const struct pi_process_evidence *process)
{
	return PI_MAX(process->share_ns[PI_VITAL_AT_SAFEPOINTS], process->pause_ns);
}

static const char *what_lacks(const struct pi_evidence *evidence)
{
	const struct pi_summary *summary = &evidence->scan->summary;
	bool has_wall = false, has_vitals = false;

	for (size_t i = 0; i < summary->event_count; i++) {
		has_wall |= pi_has_states(&summary->events[i]);
		has_vitals |= summary->events[i].event.traits & PI_TRAIT_VITALS;
	}
	if (!has_wall || !has_vitals)
		return "This recording cannot tell of every kind of wait and pause. `pinspect "
		       "record -e auto` can.";
	return evidence->cpu_samples < FEWEST_SAMPLES
		       ? "The program used too little CPU time to tell where that went."
		       : NULL;
}

void pi_findings_make(struct pi_findings *findings, const struct pi_evidence *evidence)
{
	const struct pi_blame *costs = evidence->costs;
	struct judge judge = { evidence,
			       costs,
			       findings,
			       PI_MAX(evidence->to_ns - evidence->from_ns, 1),
			       costs[PI_COST_CPU].total,
			       0 };
	const struct pi_process_evidence none = { 0 }, *stillest = &none, *throttled = &none,
					 *growing = &none;

	judge.work_ns = PI_MAX(costs[PI_COST_RUNNING].total ?: judge.cpu_ns, judge.elapsed_ns / 4);
	*findings = (struct pi_findings){ .lacking = what_lacks(evidence) };
	for (size_t i = 0; i < evidence->processes.count; i++) {
		const struct pi_process_evidence *process = &evidence->processes.items[i];

		if (still_ns(process) > still_ns(stillest))
			stillest = process;
		if (process->share_ns[PI_VITAL_THROTTLED] > throttled->share_ns[PI_VITAL_THROTTLED])
			throttled = process;
		if (process->least_heap[2] - process->least_heap[0] >
		    growing->least_heap[2] - growing->least_heap[0])
			growing = process;
	}

	bool has_shares = judge_trust(&judge) && evidence->cpu_samples >= FEWEST_SAMPLES;
	judge_stuck(&judge);
	judge_safepoints(&judge, stillest);
	judge_waits(&judge);
	judge_heap(&judge, growing);
	if (!judge_throttling(&judge, throttled))
		judge_starvation(&judge);
	if (has_shares) {
		judge_cpu(&judge);
		judge_hot_code(&judge);
	}
	rank(findings);
}
