#include "record/sources/swtrace/system_majors.h"

#include "record/perf/event_set.h"
#include "sys/scope.h"

static const char *event_of(int major, const struct pi_tprof_tick *tick)
{
	switch (major) {
	case PI_MAJOR_EXCEPTION:
		return "page-fault-log";
	case PI_MAJOR_SYSCALL:
		return "syscalls";
	case PI_MAJOR_MODULE_MAP:
		return "mappings";
	case PI_MAJOR_TPROF:
		return tick->event[0] ? tick->event : PI_CPU_TIME->name;
	default:
		return "sched";
	}
}

static int probe_scope(const struct pi_swtrace_settings *settings, struct pi_err *err)
{
	struct pi_scope scope;
	int rc = pi_scope_open(&scope, settings->scope[0] ? settings->scope : NULL, err);

	pi_scope_close(&scope);
	return rc;
}

int pi_system_major_probe(int major, const struct pi_swtrace_settings *settings, struct pi_err *err)
{
	struct pi_planned_event planned;

	if (!pi_planned_event_named(event_of(major, &settings->tick), &planned))
		return pi_fail(err, ENOTSUP, "the event %s is of another release of pinspect",
			       settings->tick.event);

	const struct pi_perf_event *event = planned.event ? planned.event : PI_CPU_TIME;
	int rc = pi_perf_probe(event, event->kernel_only, err);
	if (rc == 0)
		rc = pi_planned_probe(&planned, err);
	if (rc == 0 && major == PI_MAJOR_INTERRUPT)
		rc = pi_event_set_probe_interrupts(err);
	return rc < 0 ? rc : probe_scope(settings, err);
}

void pi_plan_system_majors(struct pi_plan *plan, uint32_t majors, const struct pi_tprof_tick *tick)
{
	/* Samples come first, since a report shows the first event. */
	static const int order[] = { PI_MAJOR_TPROF,   PI_MAJOR_DISPATCH,  PI_MAJOR_INTERRUPT,
				     PI_MAJOR_SYSCALL, PI_MAJOR_EXCEPTION, PI_MAJOR_MODULE_MAP };

	for (size_t i = 0; i < PI_COUNT(order); i++) {
		struct pi_planned_event planned;
		if (!(majors & PI_MAJOR_BIT(order[i])) ||
		    !pi_planned_event_named(event_of(order[i], tick), &planned) ||
		    pi_plan_find(plan, planned.source) >= 0)
			continue;
		if (order[i] == PI_MAJOR_TPROF)
			planned.interval = tick->interval;
		plan->events[plan->count++] = planned;
	}
	plan->without_switches = !(majors & PI_MAJOR_BIT(PI_MAJOR_DISPATCH));
	plan->without_interrupts = !(majors & PI_MAJOR_BIT(PI_MAJOR_INTERRUPT));
}
