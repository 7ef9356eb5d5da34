/* The CPI calls of perfutil.h. */
#include <perfutil.h>

#include "agent/perfutil/session_lock.h"
#include "protocol/swtrace/page.h"
#include "sys/perf/meter.h"

static pid_t owner;
static bool started;
static struct pi_meter meter;

static int open_meter(int scope, const struct pi_counter_plan *plan, struct pi_err *err)
{
	switch (scope) {
	case CPI_SCOPE_THREAD:
		return pi_meter_add(&meter, plan, PI_THREAD_TARGET(0), err);
	case CPI_SCOPE_PROCESS:
		return pi_meter_open_process(&meter, plan, getpid(), err);
	case CPI_SCOPE_PROCESSORS:
		return pi_meter_open_cpus(&meter, plan, err);
	default:
		return pi_fail(err, EINVAL, "%d is not a scope", scope);
	}
}

static int init(int scope, int mode, struct pi_err *err)
{
	static const char *const events[] = { "cycles", "instructions" };
	struct pi_counter_plan plan;

	if (owner == getpid())
		return pi_fail(err, EBUSY, "CPI is on already");

	int rc = pi_counter_plan_parse(&plan, 2, events, 2, mode, err);
	if (rc < 0)
		return rc;
	pi_counter_plan_decide(&plan);
	pi_meter_close(&meter);
	rc = open_meter(scope, &plan, err);
	if (rc < 0)
		pi_meter_close(&meter);
	owner = rc == 0 ? getpid() : 0;
	started = false;
	return rc;
}

static int start(struct pi_err *err)
{
	int rc = pi_check_initialized(owner, "CPI", err) ?: pi_meter_read(&meter, err);

	if (rc < 0)
		return rc;
	pi_meter_reset(&meter);
	started = true;
	return pi_meter_run(&meter, true, err);
}

static int get(int processor, CpiData *data, struct pi_err *err)
{
	int rc = pi_check_initialized(owner, "CPI", err) ?: pi_meter_read(&meter, err);
	const struct pi_count *counts = processor == ALL_PROCESSORS ? meter.totals : NULL;

	if (rc < 0)
		return rc;
	for (size_t i = 0; processor >= 0 && i < meter.parts.count; i++)
		if (meter.parts.items[i].cpu == processor)
			counts = meter.parts.items[i].counts;
	if (!counts)
		return pi_fail(err, EINVAL, "processor %d is not counted by itself", processor);
	if (!data)
		return pi_fail(err, EINVAL, "there is no place for the data");
	if (!started)
		return pi_fail(err, PI_NOT_ON, "CPI has not been started");
	if (pi_count_is_missing(counts[0]) || pi_count_is_missing(counts[1]))
		return pi_fail(err, EBUSY, "the counters were in other use all the time");
	data->cycles = pi_count_scaled(counts[0]);
	data->instructions = pi_count_scaled(counts[1]);
	data->cpi = data->instructions ? (double)data->cycles / (double)data->instructions
				       : __builtin_nan("");
	return 0;
}

static int terminate(struct pi_err *err)
{
	int rc = pi_check_initialized(owner, "CPI", err);

	owner = 0;
	pi_meter_close(&meter);
	return rc;
}

int CpiInit(int scope, int mode)
{
	return PI_PERFUTIL_LOCKED_CALL(init, scope, mode);
}

int CpiStart(void)
{
	return PI_PERFUTIL_LOCKED_CALL(start);
}

int CpiGet(int processor, CpiData *data)
{
	return PI_PERFUTIL_LOCKED_CALL(get, processor, data);
}

int CpiTerminate(void)
{
	return PI_PERFUTIL_LOCKED_CALL(terminate);
}
