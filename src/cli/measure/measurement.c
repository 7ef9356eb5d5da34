#include "cli/measure/measurement.h"

#include <poll.h>
#include <strings.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/input.h"
#include "cli/record/events.h"
#include "read/text/figures.h"
#include "record/launch/supervisor.h"
#include "sys/identity.h"
#include "sys/perf/thread_metrics.h"

/* How soon we notice that a process has ended which is not our child. */
#define LIFE_CHECK_NS (50 * PI_MS)

/* The start and end of each process go uncounted: up to so much, and this part of the rest. */
#define USUAL_GAP_NS (20 * PI_MS)
#define USUAL_GAP_PART 3

const char pi_measurement_help[] =
	"  -p, --pid PID         a running process, until it ends or Ctrl-C\n"
	"  -d, --duration TIME   without a command, stop after this long\n"
	"      --mode MODE       where hardware events count: user, kernel or both\n"
	"                        (default: both if that is permitted, else user)\n"
	"  -o, --output FILE     write there, apart from the command's output\n"
	"      --json            print JSON\n";

const char *pi_mode_name(enum pi_mode mode)
{
	static const char *const names[] = { "permitted", "user", "kernel", "both" };

	return names[mode];
}

size_t pi_plan_place_of(const struct pi_counter_plan *plan, const struct pi_perf_event *event)
{
	size_t i = 0;

	while (i < plan->count && strcmp(plan->events[i].name, event->name) != 0)
		i++;
	return i;
}

bool pi_plan_has_cpi(const struct pi_counter_plan *plan, size_t *cycles, size_t *instructions)
{
	*cycles = pi_plan_place_of(plan, pi_perf_event_named("cycles"));
	*instructions = pi_plan_place_of(plan, pi_perf_event_named("instructions"));
	return *cycles < plan->count && *instructions < plan->count;
}

static int add_events(struct pi_measurement *measurement, char *list)
{
	struct pi_counter_plan *plan = &measurement->plan;
	const struct pi_perf_event *event;
	struct pi_err err;
	char *rest, *name = strtok_r(list, ", \t", &rest);

	do {
		if (pi_cli_find_event(name ?: "", &event, &err) < 0)
			return pi_cli_usage_error(measurement->subcommand, "%s", err.msg);
		if (pi_plan_place_of(plan, event) < plan->count)
			continue;
		if (plan->count == measurement->most_events)
			return pi_cli_usage_error(measurement->subcommand,
						  "'%s' is one event too many", name);
		plan->events[plan->count++] = *event;
	} while ((name = strtok_r(NULL, ", \t", &rest)));
	return PI_PROCEED;
}

static int set_pid(struct pi_measurement *measurement, const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (measurement->pid)
		return pi_cli_usage_error(measurement->subcommand, "one process at a time");
	if (end[strspn(end, " \t\r\n")] || pid < 1 || pid > INT32_MAX)
		return pi_cli_usage_error(measurement->subcommand, "'%s' is not a process id",
					  text);
	measurement->pid = (pid_t)pid;
	return PI_PROCEED;
}

static int set_mode(struct pi_measurement *measurement, const char *text)
{
	enum pi_mode *mode = &measurement->plan.mode;

	for (*mode = PI_MODE_USER; *mode <= PI_MODE_BOTH; ++*mode)
		if (strcasecmp(text, pi_mode_name(*mode)) == 0)
			return PI_PROCEED;
	return pi_cli_usage_error(measurement->subcommand,
				  "--mode: '%s' is not user, kernel or both", text);
}

int pi_measurement_option(struct pi_measurement *measurement, int option, char **argv)
{
	struct pi_err err;

	switch (option) {
	case 'e':
		return add_events(measurement, optarg);
	case 'p':
		return set_pid(measurement, optarg);
	case 'd':
		if (pi_parse_duration(optarg, &measurement->duration_ns, &err) < 0)
			return pi_cli_usage_error(measurement->subcommand, "bad duration: %s",
						  err.msg);
		return measurement->duration_ns ? PI_PROCEED
						: pi_cli_usage_error(measurement->subcommand,
								     "the duration cannot be 0");
	case 'o':
		measurement->path = optarg;
		return PI_PROCEED;
	case PI_OPTION_MODE:
		return set_mode(measurement, optarg);
	case PI_OPTION_JSON:
		measurement->as_json = true;
		return PI_PROCEED;
	default:
		return pi_cli_bad_option(argv[0], option, argv);
	}
}

int pi_measurement_check(struct pi_measurement *measurement, int argc, char **argv,
			 bool needs_subject)
{
	struct pi_counter_plan *plan = &measurement->plan;
	bool has_hardware = false;

	measurement->command = optind < argc ? argv + optind : NULL;
	if (measurement->command && measurement->pid)
		return pi_cli_usage_error(measurement->subcommand,
					  "choose one of a command and -p");
	if (needs_subject && !measurement->command && !measurement->pid)
		return pi_cli_usage_error(measurement->subcommand,
					  "name a command to run, or a process with -p");
	if (measurement->command && measurement->duration_ns)
		return pi_cli_usage_error(measurement->subcommand,
					  "a command is measured to its end, so it takes no -d");
	for (size_t i = 0; i < plan->count; i++)
		has_hardware |= pi_event_is_hardware(&plan->events[i]);
	if (plan->mode != PI_MODE_PERMITTED && !has_hardware)
		return pi_cli_usage_error(measurement->subcommand,
					  "--mode is for hardware events, and there is none");
	pi_counter_plan_decide(plan);
	return PI_PROCEED;
}

int pi_measurement_prepare(struct pi_measurement *measurement, struct pi_err *err)
{
	int rc = measurement->signals = pi_signals_take_over(&measurement->inherited, err);

	if (rc >= 0 && measurement->command) {
		rc = pi_child_fork(&measurement->child, measurement->command,
				   &measurement->inherited, err);
		measurement->pid = measurement->child.pid;
	} else if (rc >= 0 && measurement->pid) {
		measurement->identity = pi_identity_of(measurement->pid, NULL);
		if (!measurement->identity)
			rc = pi_fail(err, ESRCH, "there is no such process");
	}
	pi_raise_descriptor_limit();
	return PI_MIN(rc, 0);
}

static uint64_t children_cpu_ns(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return pi_usage_of(&usage, PI_USAGE_TIME);
}

int pi_measurement_start(struct pi_measurement *measurement, struct pi_err *err)
{
	measurement->out = pi_cli_open_output(measurement->path, err);
	if (!measurement->out)
		return -EIO;
	measurement->earlier_cpu_ns = children_cpu_ns();
	measurement->start_ns = pi_now();
	if (measurement->command &&
	    (measurement->exec_error = -pi_child_release(&measurement->child)))
		return pi_fail(err, measurement->exec_error, "cannot run %s: %s",
			       measurement->command[0], strerror(measurement->exec_error));
	return 0;
}

bool pi_measurement_wait(struct pi_measurement *measurement, uint64_t until_ns)
{
	struct pi_child *child = measurement->command ? &measurement->child : NULL;
	uint64_t end_ns = measurement->duration_ns
				  ? measurement->start_ns + measurement->duration_ns
				  : UINT64_MAX;
	struct pollfd signals = { measurement->signals, POLLIN, 0 };
	uint64_t now = pi_now();

	do {
		uint64_t wake_ns =
			PI_MIN(PI_MIN(until_ns, end_ns),
			       now + (measurement->identity ? LIFE_CHECK_NS : 3600 * PI_SECOND));
		struct timespec pause = pi_timespec(wake_ns - PI_MIN(now, wake_ns));
		if (ppoll(&signals, 1, &pause, NULL) > 0 && pi_signals_handle(signals.fd, child))
			return false;
		now = pi_now();
		if (now >= end_ns || (child && child->ended) ||
		    (measurement->identity &&
		     pi_identity_of(measurement->pid, NULL) != measurement->identity))
			return false;
	} while (now < until_ns);
	return true;
}

uint64_t pi_measurement_check_coverage(const struct pi_measurement *measurement,
				       uint64_t counted_ns)
{
	uint64_t used_ns = children_cpu_ns() - measurement->earlier_cpu_ns;

	if (used_ns <= counted_ns + counted_ns / USUAL_GAP_PART + USUAL_GAP_NS)
		return counted_ns;
	pi_cli_message(
		"warning: the counts cover only %s of the command's %s of CPU time; the kernel "
		"does not count a setuid or unreadable program, nor the very end of a process",
		pi_duration_figure(counted_ns).text, pi_duration_figure(used_ns).text);
	return used_ns;
}

int pi_measurement_conclude(struct pi_measurement *measurement, int rc, const struct pi_err *err)
{
	bool forked = measurement->command && measurement->pid > 0;

	if (rc < 0 && !measurement->command && measurement->pid)
		pi_cli_message("process %d: %s", measurement->pid, err->msg);
	else if (rc < 0)
		pi_cli_message("%s", err->msg);
	if (measurement->exec_error)
		return pi_cli_exec_status(measurement->exec_error);
	if (forked && !measurement->start_ns)
		pi_child_cancel(&measurement->child);
	/* Our failure must not take the command's signals and status away. */
	while (forked && measurement->start_ns && !measurement->child.ended)
		pi_measurement_wait(measurement, UINT64_MAX);
	if (pi_cli_close_output(measurement->out, measurement->path) != PI_EXIT_OK || rc < 0)
		return PI_EXIT_FAILURE;
	return forked ? pi_cli_exit_like(measurement->child.wait_status) : PI_EXIT_OK;
}
