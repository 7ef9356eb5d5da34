/* measurement.h: what `ptt` and `cpi` share: their options, and the command or process they
 * watch. */
#ifndef PI_CLI_MEASURE_MEASUREMENT_H
#define PI_CLI_MEASURE_MEASUREMENT_H

#include "cli/command.h"
#include "read/text/json.h"
#include "record/launch/child.h"
#include "sys/perf/counters.h"

struct pi_measurement {
	size_t most_events;

	struct pi_counter_plan plan;
	char *const *command; /* or NULL */
	pid_t pid;	      /* the command's, once it is forked; or 0 */
	uint64_t duration_ns; /* or 0 */
	const char *path;     /* or NULL */
	bool as_json;

	FILE *out;
	uint64_t identity; /* of a process that ran already */
	struct pi_inherited_signals inherited;
	struct pi_child child;
	int signals, exec_error;
	uint64_t start_ns;
	uint64_t earlier_cpu_ns; /* of our children before the command; it outlasts an exec */
};

extern struct pi_measurement pi_measurement;
extern const struct pi_option pi_measurement_options[];

/* Adds the events of -e to the plan. */
void pi_measurement_add_events(size_t most, const char *list);

/* Checks the options and takes the command, if there is one. Exits on wrong usage. */
void pi_measurement_check(char **command, bool needs_target);

/* Forks the command, which waits; or finds the process. */
PI_MUST_CHECK int pi_measurement_prepare(struct pi_err *err);

/* Opens the output, and lets the command run. */
PI_MUST_CHECK int pi_measurement_start(struct pi_err *err);

/* Waits until then, on the clock of pi_now(). False as soon as the measurement is over. */
bool pi_measurement_wait(uint64_t until_ns);

/* Warns if the command has ended and used much more CPU time than perf_event saw. Returns that time
 * then, and otherwise `counted_ns`. */
uint64_t pi_measurement_check_coverage(uint64_t counted_ns);

/* Says what failed if `rc` is negative. Returns the exit status, which is otherwise the
 * command's. */
int pi_measurement_conclude(int rc, const struct pi_err *err);

const char *pi_mode_name(enum pi_mode mode);

/* The plan's count if it lacks the event. */
size_t pi_plan_place_of(const struct pi_counter_plan *plan, const struct pi_perf_event *event);

/* Sets *cycles and *instructions to their places in the plan. False if it lacks one. */
bool pi_plan_has_cpi(const struct pi_counter_plan *plan, size_t *cycles, size_t *instructions);

#endif
