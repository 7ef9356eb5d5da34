/* Findings about a whole process: its pauses, its memory and its share of the CPUs. */
#include "read/views/explain/judge.h"

#define STARVED 0.3
#define LEAST_GROWTH_MB 4
#define FULL_PERCENT 90
#define LEAST_LEAK_MB 16
#define LARGE_LEAK_MB 64

static struct pi_finding *add_pauses(const struct pi_judge *judge,
				     const struct pi_process_evidence *process, double share)
{
	const struct pi_sum *cause = pi_tally_largest(&process->causes);
	bool is_asked_for = cause && strcmp(cause->key, "System.gc()") == 0;
	struct pi_finding base = { "gc_pause",
				   true,
				   share,
				   .role = "allocated",
				   .advice = "Allocate less or keep less, or enlarge the heap.",
				   .event = judge->costs[PI_COST_ALLOCATED_BYTES].total ? "alloc"
											: "cpu",
				   .options = "--my-code" };

	if (is_asked_for) {
		base.role = "asked for a collection";
		base.advice = "Remove the calls, or use -XX:+DisableExplicitGC.";
		base.event = "wall";
		base.options = "--callers java.lang.Runtime.gc";
	}

	struct pi_finding *finding = pi_finding_add(
		judge, base, is_asked_for ? PI_COST_COLLECTING : PI_COST_ALLOCATED_BYTES,
		"The program stands still for %.0f%% of the time, mostly for garbage collection",
		100 * share);
	if (cause && *(const char *)cause->key)
		pi_testify(finding, "Its main cause is %s.", (const char *)cause->key);
	return finding;
}

static struct pi_finding *add_operations(const struct pi_judge *judge,
					 const struct pi_process_evidence *process, double share)
{
	const struct pi_sum *operation = pi_tally_largest(&process->operations);
	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){ "safepoint", true, share, .role = "asked for them",
				     .advice = "Ask for thread dumps and the like less often.",
				     .event = "jvm", .options = "" },
		PI_COST_STOPPING,
		"The program stands still for %.0f%% of the time, mostly in operations of the JVM "
		"other than collections",
		100 * share);

	if (operation)
		pi_testify(finding, "The costliest operation is %s.", (const char *)operation->key);
	return finding;
}

static struct pi_finding *add_hold_ups(const struct pi_judge *judge, double share)
{
	return pi_finding_add(
		judge,
		(struct pi_finding){
			"safepoint", true, share, .role = "ran while the others waited",
			.advice = "A long counted loop has no safepoint in it. Split the loop, or "
				  "use -XX:+UseCountedLoopSafepoints, as G1 and ZGC do.",
			.event = "cpu", .options = "--task '" PI_REACHING "' --tree" },
		PI_COST_HOLDING_UP,
		"The program stands still for %.0f%% of the time, mostly waiting for one thread "
		"to reach a safepoint",
		100 * share);
}

static void judge_safepoints(const struct pi_judge *judge,
			     const struct pi_process_evidence *process)
{
	uint64_t reaching_ns = process->share_ns[PI_VITAL_TO_SAFEPOINTS];
	uint64_t still_ns =
		PI_MAX(process->share_ns[PI_VITAL_AT_SAFEPOINTS], reaching_ns + process->pause_ns);
	uint64_t other_ns = still_ns - reaching_ns - process->pause_ns;
	double share = pi_share_of(still_ns, judge->elapsed_ns);

	if (share < PI_PROBLEM)
		return;

	struct pi_finding *finding =
		reaching_ns > PI_MAX(process->pause_ns, other_ns) ? add_hold_ups(judge, share)
		: other_ns > process->pause_ns ? add_operations(judge, process, share)
					       : add_pauses(judge, process, share);
	pi_testify(finding, "Of %s, %s pauses of the collector took %s.",
		   PI_TIME(judge->elapsed_ns), pi_count_figure(process->pauses).text,
		   PI_TIME(process->pause_ns));
	if (process->share_ns[PI_VITAL_AT_SAFEPOINTS])
		pi_testify(finding,
			   "Besides, reaching safepoints took %s, and other operations %s.",
			   PI_TIME(reaching_ns), PI_TIME(other_ns));
}

static double megabytes_of(const struct pi_judge *judge, enum pi_cost cost, const char *function)
{
	const struct pi_sum *sum =
		pi_tally_find(&judge->costs[cost].functions, function, strlen(function) + 1);

	return sum ? (double)sum->value / 1e6 : 0;
}

/* A concurrent collector's lowest use is seldom seen. A leak also shows in a function that goes on
 * allocating, and whose objects nearly all stay. */
static bool keeps_all(const struct pi_judge *judge, const struct pi_process_evidence *process,
		      const char *function)
{
	double live = megabytes_of(judge, PI_COST_LIVE_BYTES, function),
	       all = megabytes_of(judge, PI_COST_ALLOCATED_BYTES, function);

	return live >= PI_MAX(4 * LEAST_GROWTH_MB, process->greatest[PI_VITAL_HEAP] / 10) &&
	       live >= 0.7 * all &&
	       megabytes_of(judge, PI_COST_LATE_BYTES, function) >= all / (2 * PI_THIRDS);
}

static void judge_heap(const struct pi_judge *judge, const struct pi_process_evidence *process)
{
	const double *least = process->least_heap;
	double step = PI_MAX(LEAST_GROWTH_MB, least[0] / 20), growth = least[2] - least[0];
	struct pi_finding base = { "heap_growth",
				   true,
				   PI_PROBLEM,
				   .role = "allocated what is still live",
				   .advice = "If that is no cache with a limit, it is a leak. "
					     "`pinspect hdump` shows what holds the objects.",
				   .event = "live",
				   .options = "--my-code" };

	pi_finding_blame(&base, &judge->costs[PI_COST_LIVE_BYTES]);
	if (base.culprits[0].share < 0.5)
		return;

	/* Garbage that awaits a collection fills the heap too, so one function's objects must stay.
	 */
	double live = megabytes_of(judge, PI_COST_LIVE_BYTES, base.culprits[0].name);
	bool rises = least[0] > 0 && least[1] > least[0] + step && least[2] > least[1] + step &&
		     live >= growth / 2;
	if (!rises && !keeps_all(judge, process, base.culprits[0].name))
		return;

	struct pi_finding *finding = pi_finding_add(
		judge, base, PI_COSTS, "The heap keeps growing, by about %.0f MB a minute",
		(rises ? 1.5 * growth : live) * 60e9 / (double)judge->elapsed_ns);
	if (rises)
		pi_testify(finding,
			   "Its lowest use in each third of the time was %.0f, %.0f and %.0f MB.",
			   least[0], least[1], least[2]);
	pi_testify(finding,
		   "Of the %.0f MB that the first function allocated, %.0f MB are still live.",
		   megabytes_of(judge, PI_COST_ALLOCATED_BYTES, base.culprits[0].name), live);
}

static void testify_of_rss(const struct pi_judge *judge, struct pi_finding *finding)
{
	const struct pi_rss_process *process = judge->evidence->rss.processes.items;
	size_t largest = 0, growing = 0;

	if (!process)
		return;

	const double *first = process->first.megabytes, *last = process->last.megabytes;
	for (size_t part = 1; part < PI_RSS_PARTS; part++) {
		largest = last[part] > last[largest] ? part : largest;
		growing =
			last[part] - first[part] > last[growing] - first[growing] ? part : growing;
	}
	pi_testify(finding,
		   "Of an RSS of %.0f MB, which has only the pages that were touched, the largest "
		   "part is \"%s\" with %.0f MB.",
		   pi_rss_total(&process->last), pi_rss_names[largest], last[largest]);
	if (last[growing] - first[growing] >= 1)
		pi_testify(finding, "\"%s\" grew most, by %.0f MB.", pi_rss_names[growing],
			   last[growing] - first[growing]);
}

/* What is allocated at the start and then stays is a working set, unless it is huge and in a JVM.
 */
static void judge_native_memory(const struct pi_judge *judge)
{
	const struct pi_sum *most = pi_tally_largest(&judge->costs[PI_COST_LEAKED_BYTES].functions);
	double all = most ? megabytes_of(judge, PI_COST_LEAKED_BYTES, most->key) : 0;

	if (!most || all < LEAST_LEAK_MB)
		return;

	double midway = megabytes_of(judge, PI_COST_LEAKED_MIDWAY, most->key),
	       late = megabytes_of(judge, PI_COST_LEAKED_LATE, most->key);
	bool goes_on = PI_MIN(midway, late) >= all / 10;
	if (!goes_on && (all < LARGE_LEAK_MB || judge->costs[PI_COST_ALLOCATED_BYTES].total == 0))
		return;

	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){
			"native_growth", true, PI_PROBLEM, .role = "allocated what was not freed",
			.advice = judge->costs[PI_COST_ALLOCATED_BYTES].total
					  ? "If that is no cache with a limit, it is a leak. Look "
					    "for a missing close() or end(), and for direct "
					    "buffers that are kept."
					  : "If that is no cache with a limit, it is a leak.",
			.event = "leaks", .options = "--my-code" },
		PI_COST_LEAKED_BYTES, "Native memory %s: %.0f MB were not freed",
		goes_on ? "keeps growing" : "has grown",
		(double)judge->costs[PI_COST_LEAKED_BYTES].total / 1e6);
	pi_testify(finding,
		   "One function kept %.0f, %.0f and %.0f MB in the first, second and last third "
		   "of the time.",
		   all - midway - late, midway, late);
	testify_of_rss(judge, finding);
}

static bool judge_throttling(const struct pi_judge *judge,
			     const struct pi_process_evidence *process)
{
	double share = pi_share_of(process->share_ns[PI_VITAL_THROTTLED], judge->elapsed_ns);

	if (share < 2 * PI_PROBLEM)
		return false;
	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){ "throttling", true, share, .role = "used the CPU time",
				     .advice = "Raise the container's CPU limit, or use less "
					       "CPU time or fewer threads.",
				     .event = "cpu", .options = "--my-code" },
		PI_COST_CPU, "Its cgroup used up its CPU quota in %.0f%% of the periods",
		100 * share);
	pi_testify(
		finding,
		"The program got %.2f CPUs on average. Its threads stand still from the end of the "
		"quota to the next period.",
		(double)judge->cpu_ns / (double)judge->elapsed_ns);
	return true;
}

/* A program that uses all CPUs itself is told of its hot code instead. */
static void judge_starvation(const struct pi_judge *judge)
{
	uint64_t waited_ns = judge->costs[PI_COST_RUNNABLE].total,
		 ran_ns = judge->costs[PI_COST_RUNNING].total;
	double share = pi_share_of(waited_ns, waited_ns + judge->work_ns),
	       cpus = (double)(judge->cpu_ns ?: ran_ns) / (double)judge->elapsed_ns;

	if (share < STARVED || cpus > 0.5 * judge->evidence->scan->summary.session.processors)
		return;
	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){
			"cpu_starvation", true, share, .role = "waited",
			.advice =
				"Other processes have the CPUs, or the program is confined to few "
				"of them. Look at the machine's load and the program's affinity.",
			.event = "wall", .options = "--state runnable --my-code" },
		PI_COST_RUNNABLE, "Threads that could run wait for a CPU %.0f%% of the time",
		100 * pi_share_of(waited_ns, waited_ns + ran_ns));
	pi_testify(finding,
		   "In the program's own code, they waited for %s and ran for %s. The program used "
		   "%.2f of %u CPUs.",
		   PI_TIME(waited_ns), PI_TIME(ran_ns), cpus,
		   judge->evidence->scan->summary.session.processors);
}

static void judge_memory_limit(const struct pi_judge *judge,
			       const struct pi_process_evidence *process)
{
	const double *greatest = process->greatest;

	if (greatest[PI_VITAL_MEMORY_LIMIT] < FULL_PERCENT)
		return;

	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){
			"memory_limit", true, PI_PROBLEM,
			.advice = "Raise the container's memory limit, or make the heap smaller.",
			.event = "jvm", .options = "" },
		PI_COSTS, "Its cgroup has used %.0f%% of its memory limit",
		greatest[PI_VITAL_MEMORY_LIMIT]);
	pi_testify(
		finding,
		"The process had up to %.0f MB. Near the limit its files are read again and again, "
		"and at the limit it is killed.",
		greatest[PI_VITAL_RSS]);
	testify_of_rss(judge, finding);
}

static void judge_code_cache(const struct pi_judge *judge,
			     const struct pi_process_evidence *process)
{
	const struct pi_evidence *evidence = judge->evidence;
	uint64_t lost_ns = evidence->interpreted_ns + evidence->compiler_ns[0] +
			   evidence->compiler_ns[1] + evidence->compiler_ns[2];
	double share = pi_share_of(lost_ns, PI_MAX(judge->cpu_ns, judge->elapsed_ns / 4));

	if (process->greatest[PI_VITAL_CODE_CACHE] < FULL_PERCENT || share < PI_PROBLEM)
		return;
	pi_testify(pi_finding_add(judge,
				  (struct pi_finding){ "code_cache", true, share,
						       .role = "used the CPU time",
						       .advice = "Raise -XX:ReservedCodeCacheSize.",
						       .event = "cpu", .options = "--tiers" },
				  PI_COST_CPU, "The code cache is %.0f%% full",
				  process->greatest[PI_VITAL_CODE_CACHE]),
		   "The interpreter and the compilers took %s of %s of CPU time.", PI_TIME(lost_ns),
		   PI_TIME(judge->cpu_ns));
}

/* Each of these is judged in the process that has most of it. */
enum measure {
	STILLNESS,
	THROTTLING,
	GROWTH,
	MEMORY,
	CODE
};

static double measure_of(const struct pi_process_evidence *process, enum measure measure)
{
	const double measures[] = {
		(double)PI_MAX(process->share_ns[PI_VITAL_AT_SAFEPOINTS], process->pause_ns),
		(double)process->share_ns[PI_VITAL_THROTTLED],
		process->greatest[PI_VITAL_HEAP] + process->least_heap[2] - process->least_heap[0],
		process->greatest[PI_VITAL_MEMORY_LIMIT],
		process->greatest[PI_VITAL_CODE_CACHE],
	};

	return measures[measure];
}

static const struct pi_process_evidence *worst(const struct pi_judge *judge, enum measure measure)
{
	static const struct pi_process_evidence none;
	const struct pi_process_evidence *found = &none;

	for (size_t i = 0; i < judge->evidence->processes.count; i++)
		if (measure_of(&judge->evidence->processes.items[i], measure) >
		    measure_of(found, measure))
			found = &judge->evidence->processes.items[i];
	return found;
}

void pi_judge_processes(const struct pi_judge *judge)
{
	judge_safepoints(judge, worst(judge, STILLNESS));
	judge_heap(judge, worst(judge, GROWTH));
	judge_memory_limit(judge, worst(judge, MEMORY));
	judge_code_cache(judge, worst(judge, CODE));
	if (!judge_throttling(judge, worst(judge, THROTTLING)))
		judge_starvation(judge);
	judge_native_memory(judge);
}
