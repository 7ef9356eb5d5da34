#include "cli/measure/measurement.h"

#include <poll.h>
#include <strings.h>

#include "base/clock.h"
#include "cli/cli.h"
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

struct pi_measurement pi_measurement;
static struct pi_measurement *const measurement = &pi_measurement;

static const char *const mode_names[] = { "permitted", "user", "kernel", "both", NULL };
static unsigned chosen_mode;
static bool has_mode, has_duration;

const char *pi_mode_name(enum pi_mode mode)
{
	return mode_names[mode];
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

static void add_event(const char *name)
{
	struct pi_counter_plan *plan = &measurement->plan;
	const struct pi_perf_event *event;
	struct pi_err err;

	if (pi_cli_find_event(name, &event, &err) < 0)
		pi_usage_error("%s", err.msg);
	if (pi_plan_place_of(plan, event) < plan->count)
		return;
	if (plan->count == measurement->most_events)
		pi_usage_error("'%s' is one event too many", name);
	plan->events[plan->count++] = *event;
}

void pi_measurement_add_events(size_t most, const char *list)
{
	measurement->most_events = most;
	pi_take_each(list, add_event);
}

static void take_pid(char *text)
{
	if (measurement->pid)
		pi_usage_error("one process at a time");
	measurement->pid = pi_parse_pid(text);
}

const struct pi_option pi_measurement_options[] = {
	{ "pid", 'p', "PID", "a running process, until it ends or Ctrl-C", .take = take_pid },
	{ "duration", 'd', "TIME", "without a command, stop after this long",
	  .given = &has_duration, .duration = &pi_measurement.duration_ns },
	{ "mode", 0, "WHERE",
	  "where hardware events count: user, kernel or both (default: both if that is permitted, "
	  "else user)",
	  .given = &has_mode, .choice = &chosen_mode, mode_names + PI_MODE_USER },
	{ "output", 'o', "FILE", "write there, apart from the command's output",
	  .text = &pi_measurement.path },
	{ "json", 0, NULL, "print JSON", .given = &pi_measurement.as_json },
	{ 0 },
};

void pi_measurement_check(char **command, bool needs_target)
{
	struct pi_counter_plan *plan = &measurement->plan;
	bool has_hardware = false;

	measurement->command = *command ? command : NULL;
	plan->mode = has_mode ? PI_MODE_USER + chosen_mode : PI_MODE_PERMITTED;
	if (has_duration && !measurement->duration_ns)
		pi_usage_error("the duration cannot be 0");
	if (measurement->command && measurement->pid)
		pi_usage_error("choose one of a command and -p");
	if (needs_target && !measurement->command && !measurement->pid)
		pi_usage_error("name a command to run, or a process with -p");
	if (measurement->command && measurement->duration_ns)
		pi_usage_error("a command is measured to its end, so it takes no -d");
	for (size_t i = 0; i < plan->count; i++)
		has_hardware |= pi_event_is_hardware(&plan->events[i]);
	if (plan->mode != PI_MODE_PERMITTED && !has_hardware)
		pi_usage_error("--mode is for hardware events, and there is none");
	pi_counter_plan_decide(plan);
}

int pi_measurement_prepare(struct pi_err *err)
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

int pi_measurement_start(struct pi_err *err)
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

bool pi_measurement_wait(uint64_t until_ns)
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

uint64_t pi_measurement_check_coverage(uint64_t counted_ns)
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

int pi_measurement_conclude(int rc, const struct pi_err *err)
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
		pi_measurement_wait(UINT64_MAX);
	if (pi_cli_close_output(measurement->out, measurement->path) != PI_EXIT_OK || rc < 0)
		return PI_EXIT_FAILURE;
	return forked ? pi_cli_exit_like(measurement->child.wait_status) : PI_EXIT_OK;
}
