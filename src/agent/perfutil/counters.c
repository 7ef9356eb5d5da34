/* The counter calls of perfutil.h. */
#include <perfutil.h>

#include "agent/perfutil/result.h"
#include "sys/perf/meter.h"

_Static_assert(PERFCTR_MAX_EVENTS == PI_MAX_COUNTERS &&
		       PERFUTIL_MODE_PERMITTED == PI_MODE_PERMITTED &&
		       PERFUTIL_MODE_USER == PI_MODE_USER &&
		       PERFUTIL_MODE_KERNEL == PI_MODE_KERNEL && PERFUTIL_MODE_BOTH == PI_MODE_BOTH,
	       "these are public");

struct PerfCtrSet {
	struct pi_meter meter;
};

const char *PerfCtrEventName(int index)
{
	const struct pi_perf_event *event = index < 0 ? NULL : pi_generic_event((size_t)index);

	return event ? event->name : NULL;
}

static void free_set(PerfCtrSet *set)
{
	if (set)
		pi_meter_close(&set->meter);
	free(set);
}

PI_DEFINE_CLEANUP(PerfCtrSet *, free_set)

static int open_set(int count, const char *const events[], int mode, PerfCtrSet **out,
		    struct pi_err *err)
{
	PI_CLEANUP(free_set) PerfCtrSet *set = calloc(1, sizeof(*set));
	struct pi_counter_plan plan;

	if (!set)
		return pi_fail(err, ENOMEM, "out of memory");
	if (count == 0 || !out)
		return pi_fail(err, EINVAL,
			       out ? "a set needs an event" : "there is no place for the set");

	int rc = pi_counter_plan_parse(&plan, count, events, PERFCTR_MAX_EVENTS, mode, err);
	if (rc < 0)
		return rc;
	pi_counter_plan_decide(&plan);
	rc = pi_meter_add(&set->meter, &plan, PI_THREAD_TARGET(0), err);
	if (rc == 0)
		*out = pi_take(set);
	return rc;
}

static int check(const void *argument, struct pi_err *err)
{
	return argument ? 0 : pi_fail(err, EINVAL, "an argument is NULL");
}

static int run_set(PerfCtrSet *set, bool on, struct pi_err *err)
{
	return check(set, err) ?: pi_meter_run(&set->meter, on, err);
}

static int close_set(PerfCtrSet *set, struct pi_err *err __attribute__((unused)))
{
	free_set(set);
	return 0;
}

static int reset(PerfCtrSet *set, struct pi_err *err)
{
	int rc = check(set, err) ?: pi_meter_read(&set->meter, err);

	if (rc == 0)
		pi_meter_reset(&set->meter);
	return rc;
}

static int read_set(PerfCtrSet *set, PerfCtrValue values[], struct pi_err *err)
{
	int rc = check(set, err) ?: check(values, err) ?: pi_meter_read(&set->meter, err);

	for (size_t i = 0; rc == 0 && i < set->meter.parts.items[0].counters.count; i++) {
		struct pi_count count = set->meter.totals[i];
		values[i] = (PerfCtrValue){ pi_count_scaled(count), count.raw, count.enabled_ns,
					    count.running_ns };
	}
	return rc;
}

int PerfCtrOpen(int count, const char *const events[], int mode, PerfCtrSet **set)
{
	return PI_PERFUTIL_CALL(open_set, count, events, mode, set);
}

int PerfCtrStart(PerfCtrSet *set)
{
	return PI_PERFUTIL_CALL(run_set, set, true);
}

int PerfCtrStop(PerfCtrSet *set)
{
	return PI_PERFUTIL_CALL(run_set, set, false);
}

int PerfCtrReset(PerfCtrSet *set)
{
	return PI_PERFUTIL_CALL(reset, set);
}

int PerfCtrRead(PerfCtrSet *set, PerfCtrValue values[])
{
	return PI_PERFUTIL_CALL(read_set, set, values);
}

int PerfCtrClose(PerfCtrSet *set)
{
	return PI_PERFUTIL_CALL(close_set, set);
}
