#include "record/core/plan.h"

#include <strings.h>

#include "record/perf/event_set.h"
#include "sys/perf/event_names.h"
#include "sys/seccomp.h"

const char *const pi_engine_names[PI_ENGINES] = { "auto", "perf", "timer", "outside" };

static const char *why_not_preloadable(enum pi_program_kind program)
{
	switch (program) {
	case PI_PROGRAM_STATIC:
		return "it is statically linked";
	case PI_PROGRAM_FOREIGN:
		return "it is built for another C library or CPU";
	case PI_PROGRAM_GO:
		return "it is written in Go";
	case PI_PROGRAM_PRIVILEGED:
		return "it is setuid or setgid";
	default:
		return NULL;
	}
}

struct pi_planned_event pi_planned_perf_event(const struct pi_perf_event *event)
{
	return (struct pi_planned_event){ .source = event == PI_CPU_TIME ? &pi_cpu_source
									 : &pi_counter_source,
					  .name = event->name,
					  .event = event,
					  .interval = event->interval };
}

static bool is_named(const struct pi_event_source *source, const char *name)
{
	while (source && !(source->name && strcasecmp(name, source->name) == 0))
		source = source->companion;
	return source != NULL;
}

bool pi_planned_event_named(const char *name, struct pi_planned_event *planned)
{
	const struct pi_perf_event *event = pi_perf_event_named(name);

	if (event)
		*planned = pi_planned_perf_event(event);
	for (size_t i = 0; !event && pi_event_sources[i]; i++) {
		const struct pi_event_source *source = pi_event_sources[i];
		if (!is_named(source, name))
			continue;
		*planned = (struct pi_planned_event){
			.source = source,
			.name = source->name,
			.event = source->needs & PI_NEEDS_SAMPLER ? PI_CPU_TIME : NULL,
			.interval = source->interval,
		};
		return true;
	}
	return event != NULL;
}

int pi_planned_probe(const struct pi_planned_event *planned, struct pi_err *err)
{
	const struct pi_event_source *source = planned->source;
	struct pi_perf_event traced[PI_MAX_TRACED_EVENTS];

	if (source->find_traced && source->find_traced(traced, err) < 0)
		return -ENOTSUP;
	return source->probe ? source->probe(err) : 0;
}

int pi_plan_find(const struct pi_plan *plan, const struct pi_event_source *source)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].source == source)
			return (int)i;
	return -1;
}

int pi_plan_find_trait(const struct pi_plan *plan, enum pi_event_trait trait)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].source->traits & trait)
			return (int)i;
	return -1;
}

void pi_plan_watch_native_locks(struct pi_plan *plan)
{
	plan->has_native_locks = pi_plan_find_trait(plan, PI_TRAIT_LOCK_WAITS) >= 0;
	if (plan->has_native_locks && pi_plan_find(plan, &pi_wall_source) < 0 &&
	    plan->count < PI_MAX_PLANNED) {
		pi_planned_event_named(pi_wall_source.name, &plan->events[plan->count]);
		/* Samples are then as frequent as those of cpu, and catch brief holders. */
		plan->events[plan->count++].interval = PI_WALL_INTERVAL / 2;
	}
}

void pi_plan_do_without_agent(struct pi_plan *plan)
{
	size_t kept = 0;

	for (const struct pi_planned_event *planned = plan->events;
	     planned < plan->events + plan->count; planned++) {
		const struct pi_event_source *other = planned->source->without_agent;

		if (planned->is_optional && !other)
			continue;
		plan->events[kept] = *planned;
		plan->events[kept++].source = other ?: planned->source;
	}
	plan->count = kept;
	pi_plan_watch_native_locks(plan);
}

const struct pi_planned_event *pi_plan_needs(const struct pi_plan *plan, unsigned needs)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].source->needs & needs)
			return &plan->events[i];
	return NULL;
}

size_t pi_plan_users_of(const struct pi_plan *plan, const struct pi_perf_event *event)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		count += plan->events[i].event == event;
	return count;
}

static bool fits_timer(const struct pi_plan *plan)
{
	return !pi_plan_needs(plan, PI_NEEDS_PERF_EVENT);
}

static void share_out(struct pi_plan *plan, struct pi_planned_event *planned)
{
	/* Beside cpu, wall takes the stacks of running threads from cpu's samples. */
	if (!planned->event ||
	    (planned->source == &pi_wall_source && pi_plan_users_of(plan, PI_CPU_TIME) > 1))
		return;
	planned->by_timer = plan->engine == PI_ENGINE_TIMER;
	planned->by_kernel = !planned->by_timer;
}

static int probe_rings(struct pi_plan plan, struct pi_err *err)
{
	for (size_t i = 0; i < plan.count; i++)
		share_out(&plan, &plan.events[i]);
	return pi_event_set_probe_rings(&plan, err);
}

static int probe_events(struct pi_plan *plan, struct pi_err *err)
{
	struct pi_err why_not_kernel;
	int deadly = pi_seccomp_try(PI_CALLER_PERF_EVENT, err);

	if (deadly < 0)
		return deadly;
	plan->kernel_mode = pi_perf_probe(PI_CPU_TIME, true, &why_not_kernel) == 0;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_perf_event *event = plan->events[i].event ?: PI_CPU_TIME;
		bool shown = event == PI_CPU_TIME && plan->kernel_mode;
		int rc = shown ? 0 : pi_perf_probe(event, event->kernel_only, err);
		if (rc < 0)
			return fits_timer(plan)
				       ? rc
				       : pi_wrap(err, rc, "cannot %s %s",
						 plan->events[i].event ? "sample" : "record",
						 plan->events[i].name);
	}
	return probe_rings(*plan, err);
}

static int choose_engine(struct pi_plan *plan, enum pi_program_kind program, struct pi_err *err)
{
	const char *obstacle = why_not_preloadable(program);
	bool chosen = plan->engine != PI_ENGINE_AUTO;

	/* The loader ignores LD_PRELOAD for a setuid program, and the kernel drops its perf
	 * events. */
	if (program == PI_PROGRAM_PRIVILEGED)
		return pi_fail(
			err, ENOTSUP,
			"the program cannot be sampled, because %s; record it as the user and "
			"group that it runs as",
			obstacle);
	if (plan->engine == PI_ENGINE_TIMER)
		return obstacle ? pi_fail(err, ENOTSUP,
					  "the program cannot be preloaded, because %s; try "
					  "--engine "
					  "perf",
					  obstacle)
				: 0;

	int rc = probe_events(plan, err);
	if (rc == 0 && !chosen)
		plan->engine = PI_ENGINE_PERF;
	if (rc == 0 || !fits_timer(plan))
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
	plan->kernel_mode = false;
	return 0;
}

static int complete(struct pi_plan *plan, struct pi_err *err)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct pi_planned_event *planned = &plan->events[i];
		int rc = pi_planned_probe(planned, err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot record %s", planned->name);
		share_out(plan, planned);
	}
	return 0;
}

int pi_plan_decide(struct pi_plan *plan, enum pi_program_kind program, struct pi_err *err)
{
	int rc = choose_engine(plan, program, err);

	if (rc == 0)
		rc = complete(plan, err);
	if (rc == 0 && plan->engine == PI_ENGINE_OUTSIDE && pi_plan_has_jvm_events(plan))
		rc = pi_fail(
			err, ENOTSUP,
			"%s needs our library in the program, and the outside engine loads nothing",
			pi_plan_needs(plan, PI_NEEDS_JVM_SAMPLER)->name);
	if (rc == 0 && pi_plan_wraps_malloc(plan) && why_not_preloadable(program))
		rc = pi_fail(err, ENOTSUP, "malloc cannot be sampled in this program, because %s",
			     why_not_preloadable(program));
	if (rc < 0 || !(pi_plan_preloads(plan) || pi_plan_has_jvm_events(plan)))
		return rc;
	/* The program inherits our filters. */
	rc = pi_seccomp_try(PI_CALLER_PRELOADED, err);
	return rc < 0 ? pi_wrap(err, rc, "only --engine outside is safe for the program") : 0;
}

static int choose_attached_engine(struct pi_plan *plan, struct pi_capabilities capabilities,
				  struct pi_err *err)
{
	bool needs_stacks = pi_plan_users_of(plan, NULL) < plan->count;
	bool chosen = plan->engine != PI_ENGINE_AUTO;

	if (plan->engine == PI_ENGINE_TIMER)
		return capabilities.jvm || !needs_stacks
			       ? 0
			       : pi_fail(err, ENOTSUP,
					 "it is not a JVM, or one that is still starting, so the "
					 "timer engine cannot be loaded into it");

	int rc = probe_events(plan, err);
	bool may_load = !chosen && fits_timer(plan) && (capabilities.jvm || !needs_stacks);
	/* Native frames come from files; Java frames and off-CPU stacks come from the process's
	 * memory. */
	if (rc == 0 && !capabilities.readable && needs_stacks &&
	    (may_load || pi_plan_find(plan, &pi_wall_source) >= 0))
		rc = pi_fail(
			err, EPERM,
			"its memory may not be read; set kernel.yama.ptrace_scope to 0, or give "
			"pinspect CAP_SYS_PTRACE");
	if (rc == 0 && capabilities.crowded && capabilities.jvm && may_load)
		rc = pi_fail(
			err, E2BIG,
			"perf_event would need too many events for this many threads and CPUs");
	if (rc < 0 && !may_load)
		return chosen || capabilities.jvm || !fits_timer(plan)
			       ? rc
			       : pi_wrap(err, rc,
					 "it is not a JVM, or one that is still starting, so it "
					 "can "
					 "only be sampled from outside");
	plan->engine = rc == 0 ? PI_ENGINE_OUTSIDE : PI_ENGINE_TIMER;
	if (rc < 0) {
		plan->why_timer = *err;
		plan->kernel_mode = false;
	}
	return 0;
}

int pi_plan_decide_attached(struct pi_plan *plan, struct pi_capabilities capabilities,
			    struct pi_err *err)
{
	const struct pi_planned_event *early = pi_plan_needs(plan, PI_NEEDS_COMMAND);

	if (early)
		return pi_fail(err, ENOTSUP,
			       "%s needs a command, because a program looks for its collector only "
			       "when it starts",
			       early->name);
	if (!capabilities.jvm)
		pi_plan_do_without_agent(plan);
	if (pi_plan_find(plan, &pi_malloc_source) >= 0 && !capabilities.jvm)
		return pi_fail(err, ENOTSUP, "malloc needs a command, unless the process is a JVM");
	if (pi_plan_has_jvm_events(plan) && !capabilities.jvm)
		return pi_fail(err, ENOTSUP,
			       "%s is an event of a JVM, and it is none or is still starting",
			       pi_plan_needs(plan, PI_NEEDS_JVM_SAMPLER)->name);

	int rc = choose_attached_engine(plan, capabilities, err);

	plan->attached = true;
	return rc < 0 ? rc : complete(plan, err);
}

bool pi_plan_wraps_malloc(const struct pi_plan *plan)
{
	int event = pi_plan_find(plan, &pi_malloc_source);

	return !plan->attached && event >= 0 && !plan->events[event].is_optional;
}

bool pi_plan_preloads(const struct pi_plan *plan)
{
	/* The sampler sees seccomp filters and mlockall() coming, on the ITT collector's behalf. */
	bool guards = pi_plan_find(plan, &pi_itt_source) >= 0 && plan->engine == PI_ENGINE_PERF;

	return !plan->attached &&
	       (plan->engine == PI_ENGINE_TIMER || guards || pi_plan_wraps_malloc(plan));
}

bool pi_plan_uses_agent(const struct pi_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_timer)
			return true;
	return pi_plan_has_jvm_events(plan) || pi_plan_preloads(plan) || pi_plan_helps_jvms(plan);
}

bool pi_plan_has_deep_waits(const struct pi_plan *plan)
{
	return plan->kernel_mode && plan->engine != PI_ENGINE_TIMER && !plan->is_frugal &&
	       pi_plan_find(plan, &pi_wall_source) >= 0;
}
