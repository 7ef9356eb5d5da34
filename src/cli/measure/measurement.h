/* measurement.h: what `ptt` and `cpi` share: their options, and the command or process they watch.
 */
#ifndef PI_CLI_MEASURE_MEASUREMENT_H
#define PI_CLI_MEASURE_MEASUREMENT_H

#include <getopt.h>

#include "read/text/json.h"
#include "record/launch/child.h"
#include "sys/perf/counters.h"

enum {
	PI_OPTION_JSON = 256,
	PI_OPTION_MODE,
	PI_OPTION_AFTER_MEASUREMENT
};

#define PI_MEASUREMENT_LETTERS "e:p:d:o:"
/* clang-format off */
#define PI_MEASUREMENT_OPTIONS \
	{ "event", required_argument, NULL, 'e' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "duration", required_argument, NULL, 'd' }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "mode", required_argument, NULL, PI_OPTION_MODE }, \
	{ "json", no_argument, NULL, PI_OPTION_JSON }
/* clang-format on */

extern const char pi_measurement_help[];

struct pi_measurement {
	const char *subcommand;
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

/* These give PI_PROCEED or the exit status. The second follows the last option. */
int pi_measurement_option(struct pi_measurement *measurement, int option, char **argv);
int pi_measurement_check(struct pi_measurement *measurement, int argc, char **argv,
			 bool needs_subject);

/* Forks the command, which waits; or finds the process. */
PI_MUST_CHECK int pi_measurement_prepare(struct pi_measurement *measurement, struct pi_err *err);

/* Opens the output, and lets the command run. */
PI_MUST_CHECK int pi_measurement_start(struct pi_measurement *measurement, struct pi_err *err);

/* Waits until then, on the clock of pi_now(). False as soon as the measurement is over. */
bool pi_measurement_wait(struct pi_measurement *measurement, uint64_t until_ns);

/*
 * Warns if the command has ended and used much more CPU time than perf_event saw. Gives that time
 * then, and otherwise `counted_ns`.
 */
uint64_t pi_measurement_check_coverage(const struct pi_measurement *measurement,
				       uint64_t counted_ns);

/* Says what failed if `rc` is negative. Gives the exit status, which is otherwise the command's. */
int pi_measurement_conclude(struct pi_measurement *measurement, int rc, const struct pi_err *err);

const char *pi_mode_name(enum pi_mode mode);

/* The plan's count if it lacks the event. */
size_t pi_plan_place_of(const struct pi_counter_plan *plan, const struct pi_perf_event *event);

/* Sets *cycles and *instructions to their places in the plan. False if it lacks one. */
bool pi_plan_has_cpi(const struct pi_counter_plan *plan, size_t *cycles, size_t *instructions);

#endif
