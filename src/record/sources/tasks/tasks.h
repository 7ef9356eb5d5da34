/* tasks.h: the events `requests` and `tasks`, which probes in a JVM send. */
#ifndef PI_RECORD_SOURCES_TASKS_TASKS_H
#define PI_RECORD_SOURCES_TASKS_TASKS_H

#include "record/core/targets.h"

extern const struct pi_event_source pi_requests_source, pi_tasks_source;

/* Returns the length of the plan's table of points, as snprintf() does. */
size_t pi_write_points(const struct pi_plan *plan, char *text, size_t size);

/* Takes a payload of protocol/task_log.h. */
void pi_task_log_take(struct pi_recording *recording, struct pi_target *target,
		      const struct pi_agent_sample *sample);

/* Takes a sample of PI_SOURCE_PARKED. */
void pi_parked_take(struct pi_recording *recording, struct pi_target *target,
		    const struct pi_agent_sample *sample);

/* Before the last round: has each JVM send the tasks that it has kept back. */
void pi_tasks_fetch(struct pi_recording *recording);

#endif
