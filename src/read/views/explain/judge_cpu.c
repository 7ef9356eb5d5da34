/* Findings about shares of CPU time. */
#include "read/views/explain/judge.h"

#define RECOMPILED_PROBLEM 0.05 /* the compilers' time comes on top */
#define COLLECTOR_PROBLEM 0.25
#define WARMING_UP 0.2
#define MUCH_IN_KERNEL 0.3

/* Of the time that was sampled. */
#define LEAST_HOT 0.05

static void judge_compiling(const struct pi_judge *judge)
{
	const uint64_t *thirds = judge->evidence->compiler_ns;
	uint64_t compiler_ns = thirds[0] + thirds[1] + thirds[2],
		 slow_ns = judge->costs[PI_COST_RECOMPILED].total;
	bool dies_down = 2 * thirds[2] < thirds[0];

	if (pi_share_of(slow_ns, judge->cpu_ns) >= RECOMPILED_PROBLEM) {
		struct pi_finding *finding = pi_finding_add(
			judge,
			(struct pi_finding){
				"deoptimization", true,
				pi_share_of(slow_ns + compiler_ns, judge->cpu_ns),
				.role = "ran in a slow tier, or had code thrown away",
				.advice = "Stop what invalidates the code: relinking a call site, "
					  "redefining or loading classes, or a code cache that is "
					  "too small.",
				.event = "cpu", .options = "--tiers --my-code" },
			PI_COST_RECOMPILED, "Compiled code is thrown away again and again");
		struct pi_finding causes = { 0 };

		pi_finding_blame(&causes, &judge->costs[PI_COST_INVALIDATING]);
		if (causes.culprit_count > 0 && finding->culprit_count < PI_MOST_CULPRITS)
			finding->culprits[finding->culprit_count++] =
				(struct pi_culprit){ causes.culprits[0].name, 0 };
		pi_testify(
			finding,
			"In each third of the time, the same methods fell back into a slower tier. "
			"They ran there for %s of %s of CPU time, and compiling took %s.",
			PI_TIME(slow_ns), PI_TIME(judge->cpu_ns), PI_TIME(compiler_ns));

		const struct pi_sum *most =
			pi_tally_largest(&judge->costs[PI_COST_DEOPTIMIZATIONS].functions);
		if (most)
			pi_testify(finding, "%s lost its optimised code %s times.",
				   (const char *)most->key, pi_count_figure(most->value).text);
	} else if (pi_share_of(compiler_ns, judge->cpu_ns) >= WARMING_UP) {
		struct pi_finding base = { "warm_up",
					   false,
					   pi_share_of(compiler_ns, judge->cpu_ns),
					   .advice =
						   "To see the steady state, record for longer, or "
						   "leave the start out with --from.",
					   .event = "cpu",
					   .options = "--group-by pool" };

		if (!dies_down) {
			base.kind = "compiling";
			base.advice =
				"A program that ends this soon may be faster with "
				"-XX:TieredStopAtLevel=1. Of a longer one, record a later time.";
		}
		struct pi_finding *finding = pi_finding_add(
			judge, base, PI_COSTS,
			"The JVM is %s: its compilers take %.0f%% of the CPU time",
			dies_down ? "warming up" : "still compiling", 100 * base.share);
		pi_testify(finding, "In the thirds of the time, they took %s, %s and %s.",
			   PI_TIME(thirds[0]), PI_TIME(thirds[1]), PI_TIME(thirds[2]));
	}
}

/* In a program that is mostly idle, no share of its CPU time is a problem. */
static double share_of_cpu(const struct pi_judge *judge, uint64_t ns)
{
	return pi_share_of(ns, PI_MAX(judge->cpu_ns, judge->elapsed_ns / 4));
}

static void judge_exceptions(const struct pi_judge *judge)
{
	const struct pi_blame *classes = &judge->costs[PI_COST_EXCEPTION_CLASSES];
	uint64_t throwing_ns = judge->costs[PI_COST_THROWING].total;
	double share = share_of_cpu(judge, throwing_ns);

	if (share < PI_PROBLEM)
		return;

	struct pi_finding *finding = pi_finding_add(
		judge,
		(struct pi_finding){
			"exceptions", true, share, .role = "threw, or called what threw",
			.advice = "Check for the expected case first, instead of catching it.",
			.event = classes->total ? "exceptions" : "cpu", .options = "--sort total" },
		PI_COST_THROWING, "Exceptions take %.0f%% of the CPU time",
		100 * pi_share_of(throwing_ns, judge->cpu_ns));
	pi_testify(finding, "Making their stack traces and finding their handlers took %s of %s.",
		   PI_TIME(throwing_ns), PI_TIME(judge->cpu_ns));

	const struct pi_sum *most = pi_tally_largest(&classes->functions);
	if (most)
		pi_testify(finding, "There were %s, and %.0f%% of them were %s.",
			   pi_count_figure(classes->total).text,
			   100 * pi_share_of(most->value, classes->total), (const char *)most->key);
}

static void judge_collector(const struct pi_judge *judge)
{
	uint64_t collector_ns = judge->evidence->collector_ns;

	if (share_of_cpu(judge, collector_ns) < COLLECTOR_PROBLEM || judge->findings->count > 0)
		return;
	pi_testify(pi_finding_add(judge,
				  (struct pi_finding){
					  "allocation", true, share_of_cpu(judge, collector_ns),
					  .role = "allocated",
					  .advice = "Allocate less, or enlarge the heap.",
					  .event = judge->costs[PI_COST_ALLOCATED_BYTES].total
							   ? "alloc"
							   : "cpu",
					  .options = "--my-code" },
				  PI_COST_ALLOCATED_BYTES,
				  "The garbage collector takes %.0f%% of the CPU time",
				  100 * pi_share_of(collector_ns, judge->cpu_ns)),
		   "Its threads ran for %s of %s.", PI_TIME(collector_ns), PI_TIME(judge->cpu_ns));
}

static void judge_hot_code(const struct pi_judge *judge)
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
	uint64_t sampled_ns = judge->cpu_ns - judge->evidence->unsampled_ns;
	bool has_own = pi_share_of(own_ns, sampled_ns) >= PI_PROBLEM;
	if (!has_own) {
		own.role = "used the CPU time by themselves";
		own.options = "";
	}
	pi_finding_blame(&own, &judge->costs[has_own ? PI_COST_CPU : PI_COST_SELF]);

	double top = own.culprit_count ? own.culprits[0].share : PI_LEAST_CULPRIT;
	bool is_hot =
		own.culprit_count && top >= LEAST_HOT * pi_share_of(sampled_ns, judge->cpu_ns);
	if (!is_hot)
		own.share = top;

	struct pi_finding *finding = pi_finding_add(
		judge, own, PI_COSTS,
		is_hot ? "The hottest function takes %.0f%% of the CPU time"
		       : "The CPU time is spread out: no function takes more than %.0f%% of it",
		100 * top);
	pi_testify(finding, "The program used %s of CPU time in %s, by %s samples.",
		   PI_TIME(judge->cpu_ns), PI_TIME(judge->elapsed_ns),
		   pi_count_figure(judge->evidence->cpu_samples).text);
}

void pi_judge_kernel(const struct pi_judge *judge)
{
	uint64_t kernel_ns = judge->evidence->unsampled_kernel_ns;
	double share = pi_share_of(kernel_ns, judge->cpu_ns);

	if (share < MUCH_IN_KERNEL || share_of_cpu(judge, kernel_ns) < PI_PROBLEM)
		return;
	/* Where it is the larger part, it comes before the hot code. */
	pi_testify(
		pi_finding_add(
			judge,
			(struct pi_finding){ "kernel_time", false, 2 * share,
					     .advice = "To see the system calls and their callers, "
						       "record as root or with CAP_PERFMON, or set "
						       "kernel.perf_event_paranoid to 1.",
					     .event = "cpu", .options = "--group-by pool" },
			PI_COSTS, "%.0f%% of the CPU time is spent in the kernel", 100 * share),
		"That is %s of %s. It has no stacks, since this user may not sample the kernel.",
		PI_TIME(kernel_ns), PI_TIME(judge->cpu_ns));
}

void pi_judge_cpu(const struct pi_judge *judge)
{
	judge_exceptions(judge);
	judge_collector(judge);
	judge_compiling(judge);
	judge_hot_code(judge);
}
