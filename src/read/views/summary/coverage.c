#include "read/views/summary/coverage.h"

#include <stdio.h>

#include "base/clock.h"
#include "read/text/figures.h"

#define MISLEADING_PERCENT 5.0

/* Starting and ending a program can take this long. */
#define SMALLEST_GAP_NS (50 * PI_MS)

static const char *const explanations[PI_UNSAMPLED_CAUSES] = {
	[PI_UNSAMPLED_OTHER] =
		"it went to context switches, interrupts and exits, where the kernel's "
		"sampling clock stops; -e sched counts the first two",
	[PI_UNSAMPLED_KERNEL] =
		"it was spent in the kernel, which this user may not sample; run as "
		"root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 1",
	[PI_UNSAMPLED_SHORT] =
		"threads and processes ended before their next sample was due; use a "
		"shorter interval (-i), or record their cgroup as root (--cgroup)",
	[PI_UNSAMPLED_LOST] =
		"the recorder was stopped or short of CPU time, and lost samples; leave "
		"it a CPU, or use a longer interval (-i)",
	[PI_UNSAMPLED_THROTTLED] =
		"the kernel throttled sampling; use a longer interval (-i), or raise "
		"kernel.perf_event_max_sample_rate",
	[PI_UNSAMPLED_NO_SAMPLER] =
		"the timer engine cannot enter static or Go programs, or those "
		"whose environment was cleared or whose seccomp filter forbids it; "
		"allow perf_event, and use the default engine",
};

static const char timer_explanation[] =
	"the timer engine misses the start and the end of each thread and process; allow "
	"perf_event, and use the default engine";

/* The cause with the most samples, apart from `except`. */
static enum pi_unsampled_cause largest(const struct pi_coverage *coverage,
				       enum pi_unsampled_cause except)
{
	enum pi_unsampled_cause found = PI_SEEN;

	for (enum pi_unsampled_cause cause = PI_SEEN + 1; cause < PI_UNSAMPLED_CAUSES; cause++)
		if (cause != except &&
		    (found == PI_SEEN || coverage->samples[cause] > coverage->samples[found]))
			found = cause;
	return found;
}

static const char *explain(enum pi_unsampled_cause cause, bool timer_engine)
{
	return timer_engine && cause == PI_UNSAMPLED_OTHER ? timer_explanation
							   : explanations[cause];
}

struct pi_gap_text pi_explain_gap(const struct pi_coverage *coverage, uint64_t interval_ns,
				  bool timer_engine)
{
	uint64_t unsampled = pi_coverage_unsampled(coverage),
		 all = unsampled + coverage->samples[PI_SEEN];
	enum pi_unsampled_cause first = largest(coverage, PI_SEEN),
				second = largest(coverage, first);
	double second_percent = pi_percent(coverage->samples[second], all);
	struct pi_gap_text gap = { "" };

	if (pi_percent(unsampled, all) <= MISLEADING_PERCENT ||
	    (double)unsampled * (double)interval_ns < SMALLEST_GAP_NS)
		return gap;
	if (second_percent <= MISLEADING_PERCENT)
		snprintf(gap.text, sizeof(gap.text), "%s", explain(first, timer_engine));
	else
		snprintf(gap.text, sizeof(gap.text), "for %.0f%%, %s. For %.0f%%, %s",
			 pi_percent(coverage->samples[first], all), explain(first, timer_engine),
			 second_percent, explain(second, timer_engine));
	return gap;
}
