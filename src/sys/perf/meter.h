/* meter.h: the counters of several threads or CPUs, read together. A zeroed meter is closed. */
#ifndef PI_SYS_PERF_METER_H
#define PI_SYS_PERF_METER_H

#include "base/vector.h"
#include "sys/perf/counters.h"

struct pi_meter_part {
	int cpu; /* -1 for a thread */
	struct pi_counters counters;
	struct pi_count counts[PI_MAX_COUNTERS]; /* as last read, since the last reset */
	struct pi_count at_reset[PI_MAX_COUNTERS];
};

struct pi_meter {
	PI_VECTOR(struct pi_meter_part) parts;
	struct pi_count totals[PI_MAX_COUNTERS];
};

/* These open stopped counters. After a failure the meter must still be closed. */
PI_MUST_CHECK int pi_meter_add(struct pi_meter *meter, const struct pi_counter_plan *plan,
			       struct pi_counter_target target, struct pi_err *err);

/* Every thread, and the threads and processes that they start from now on. */
PI_MUST_CHECK int pi_meter_open_process(struct pi_meter *meter, const struct pi_counter_plan *plan,
					pid_t pid, struct pi_err *err);

/* Counts on each online CPU; only while it runs the cgroup in $PINSPECT_SCOPE, if that is set. */
PI_MUST_CHECK int pi_meter_open_cpus(struct pi_meter *meter, const struct pi_counter_plan *plan,
				     struct pi_err *err);

PI_MUST_CHECK int pi_meter_run(const struct pi_meter *meter, bool on, struct pi_err *err);
PI_MUST_CHECK int pi_meter_read(struct pi_meter *meter, struct pi_err *err);

/* Later readings count from the latest. */
void pi_meter_reset(struct pi_meter *meter);

void pi_meter_close(struct pi_meter *meter);

#endif
