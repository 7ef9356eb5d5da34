#include "recorder/plan.h"

#include "base/clock.h"

/*
 * Beside the agent, time in the kernel needs a second timer on every running thread. It ticks up
 * to this many times slower, which keeps its interrupts a small part of the cost.
 */
#define KERNEL_SLOWDOWN 4
#define KERNEL_PERIOD_NS (4 * PI_MS)

const char *const pi_engine_names[PI_ENGINES] = { "auto", "perf", "timer", "outside" };

static const char *why_not_preloadable(enum pi_program_kind program)
{
	switch (program) {
	case PI_PROGRAM_STATIC:
		return "it is statically linked";
	case PI_PROGRAM_FOREIGN:
		return "it is built for another C library or CPU";
	case PI_PROGRAM_PRIVILEGED:
		return "it is setuid or setgid";
	default:
		return NULL;
	}
}

static bool only_cpu_time(const struct pi_plan *plan)
{
	return plan->count == 1 && plan->events[0].event == PI_CPU_TIME;
}

static int probe_events(struct pi_plan *plan, struct pi_err *err)
{
	struct pi_err why_not_kernel;

	plan->kernel_mode = pi_perf_probe(PI_CPU_TIME, true, &why_not_kernel) == 0;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_perf_event *event = plan->events[i].event;
		bool shown = event == PI_CPU_TIME && plan->kernel_mode;
		int rc = shown ? 0 : pi_perf_probe(event, event->kernel_only, err);
		if (rc < 0)
			return only_cpu_time(plan)
				       ? rc
				       : pi_wrap(err, rc, "cannot sample %s", event->name);
	}
	return 0;
}

static int choose_engine(struct pi_plan *plan, enum pi_program_kind program, struct pi_err *err)
{
	const char *obstacle = why_not_preloadable(program);
	bool chosen = plan->engine != PI_ENGINE_AUTO;

	/* Unless we are root, the kernel also drops perf events when a program gains privilege. */
	if (obstacle &&
	    (program == PI_PROGRAM_PRIVILEGED || (chosen && plan->engine != PI_ENGINE_OUTSIDE)))
		return pi_fail(err, ENOTSUP, "the program cannot be preloaded, because %s; %s",
			       obstacle,
			       program == PI_PROGRAM_PRIVILEGED
				       ? "record it as the user and group that it runs as"
				       : "try --engine outside");
	if (plan->engine == PI_ENGINE_TIMER)
		return 0;

	int rc = probe_events(plan, err);
	if (rc == 0 && !chosen)
		plan->engine = obstacle ? PI_ENGINE_OUTSIDE : PI_ENGINE_PERF;
	if (rc == 0 || !only_cpu_time(plan))
		return rc;
	if (chosen)
		return pi_wrap(err, rc, "the %s engine is not available",
			       pi_engine_names[plan->engine]);
	if (obstacle)
		return pi_wrap(
			err, rc,
			"the program cannot be preloaded, because %s, so it needs perf_event",
			obstacle);
	plan->engine = PI_ENGINE_TIMER;
	plan->why_timer = *err;
	return 0;
}

int pi_plan_decide(struct pi_plan *plan, enum pi_program_kind program, struct pi_err *err)
{
	int rc = choose_engine(plan, program, err);

	for (size_t i = 0; rc == 0 && i < plan->count; i++) {
		struct pi_planned_event *planned = &plan->events[i];
		planned->by_agent =
			plan->engine != PI_ENGINE_OUTSIDE && !planned->event->kernel_only;
		planned->by_kernel = !planned->by_agent || plan->kernel_mode;
		planned->kernel_weight = 1;
		if (planned->by_agent && planned->event == PI_CPU_TIME)
			planned->kernel_weight = (uint32_t)PI_MAX(
				PI_MIN(KERNEL_PERIOD_NS / planned->interval, KERNEL_SLOWDOWN), 1);
	}
	return rc;
}

bool pi_plan_uses_agent(const struct pi_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_agent)
			return true;
	return false;
}
