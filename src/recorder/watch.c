#include "recorder/watch.h"

#include <sys/resource.h>

#include "capture/tracepoint.h"

/* For sizing the rings when the event is not a clock. */
#define GUESSED_RATE 4000

static const char *const interrupt_tracepoints[2 * PI_INTERRUPT_KINDS] = {
	[2 * PI_INTERRUPT_DEVICE] = "irq/irq_handler_entry",
	"irq/irq_handler_exit",
	/* Where the timer is a device, these two do not exist. */
	[2 * PI_INTERRUPT_TIMER] = "irq_vectors/local_timer_entry",
	"irq_vectors/local_timer_exit",
	[2 * PI_INTERRUPT_SOFT] = "irq/softirq_entry",
	"irq/softirq_exit",
};

/* A period of whole milliseconds would keep step with the tick, and with the program's timers. */
uint64_t pi_watch_period(const struct pi_planned_event *planned)
{
	uint64_t period = planned->interval;

	return planned->event == PI_CPU_TIME ? period + period / 307 : period;
}

static void find_interrupts(struct pi_watch *watch)
{
	struct pi_err *why_not = &watch->why_no_interrupts;

	if (pi_perf_probe(PI_CPU_TIME, true, why_not) < 0)
		return;
	PI_CLEANUP(pi_close) int tracefs = pi_tracefs_open(why_not);
	if (tracefs < 0)
		return;
	for (size_t i = 0; i < PI_COUNT(interrupt_tracepoints); i++)
		pi_tracepoint_find(tracefs, interrupt_tracepoints[i], &watch->interrupts[i]);
	if (!watch->interrupts[0].name)
		pi_err_set(why_not, "this kernel has no tracepoints for them");
}

/* They take several times as many descriptors as all else, which must not fail for their sake. */
static void check_room_for_interrupts(struct pi_watch *watch)
{
	size_t needed = watch->expected_threads * (size_t)sysconf(_SC_NPROCESSORS_CONF) *
			PI_COUNT(watch->interrupts);
	struct rlimit limit;

	if (!watch->why_no_interrupts.msg[0] && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	    needed > limit.rlim_cur / 2)
		pi_err_set(&watch->why_no_interrupts,
			   "for %zu threads, that takes a `ulimit -Hn` of %zu",
			   watch->expected_threads, 2 * needed);
}

int pi_watch_probe_interrupts(struct pi_err *err)
{
	struct pi_watch watch = { 0 };

	find_interrupts(&watch);
	*err = watch.why_no_interrupts;
	return err->msg[0] ? -ENOTSUP : 0;
}

int pi_watch_open(struct pi_watch *watch, const struct pi_plan *plan,
		  struct pi_pump_listener listener, struct pi_err *err)
{
	bool sched = pi_plan_find(plan, PI_EVENT_SCHED) >= 0;
	bool turns = plan->engine != PI_ENGINE_TIMER &&
		     (sched || pi_plan_find(plan, PI_EVENT_WALL) >= 0);
	uint64_t rate = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_kernel)
			rate += plan->events[i].event == PI_CPU_TIME
					? 1 + PI_SECOND / pi_watch_period(&plan->events[i])
					: GUESSED_RATE;
	if (sched && turns && !plan->without_interrupts) {
		find_interrupts(watch);
		check_room_for_interrupts(watch);
	}
	/* The small rings come first, since the others shrink to the memory that may be locked. */
	int rc = turns ? pi_perf_rings_new(0, &watch->turns, err) : 0;
	if (rc == 0)
		rc = pi_traced_open(&watch->traced, plan, err);

	const struct pi_traced *traced = &watch->traced;
	bool side_band = rate > 0 || turns || traced->syscalls || traced->faults ||
			 traced->mappings || pi_plan_helps_jvms(plan);
	if (rc < 0 || !side_band)
		return rc;
	rc = pi_perf_rings_new_for_side_band(&watch->side_band, err);
	if (rc == 0 && rate > 0)
		rc = pi_perf_rings_new(rate, &watch->samples, err);
	return rc
		       ?: pi_perf_pump_new(watch->side_band, watch->samples, listener, &watch->pump,
					   err);
}

static int add_samples(struct pi_watch *watch, const struct pi_plan *plan,
		       const struct pi_perf_target *target)
{
	static const struct pi_perf_request side_band = { .event = &pi_perf_no_event,
							  .user = true,
							  .news = true };
	int rc = pi_perf_rings_watch(watch->side_band, &side_band, target);

	for (size_t i = 0; rc == 0 && i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (!planned->by_kernel)
			continue;
		struct pi_perf_request request = {
			.event = planned->event,
			.period = pi_watch_period(planned),
			.tag = (uint16_t)i,
			.user = true,
			.kernel = plan->kernel_mode,
			.exit_counts = planned->event == PI_CPU_TIME,
		};
		rc = pi_perf_rings_watch(watch->samples, &request, target);
	}
	return rc;
}

static void add_interrupts(struct pi_watch *watch, const struct pi_perf_target *target)
{
	for (size_t i = 0; i < PI_COUNT(watch->interrupts) && !watch->why_no_interrupts.msg[0];
	     i++) {
		struct pi_perf_request request = {
			.event = &watch->interrupts[i],
			.period = 1,
			.tag = (uint16_t)i,
			.user = true,
			.kernel = true,
		};
		int rc = request.event->name ? pi_perf_rings_watch(watch->turns, &request, target)
					     : 0;
		if (rc < 0 && rc != -ESRCH)
			pi_perf_explain(-rc, true, &watch->why_no_interrupts);
	}
}

int pi_watch_add(struct pi_watch *watch, const struct pi_plan *plan, struct pi_perf_target target)
{
	static const struct pi_perf_request switches = { .event = &pi_perf_no_event,
							 .user = true,
							 .switches = true };

	target.root = ++watch->roots;
	int rc = watch->pump ? add_samples(watch, plan, &target) : 0;
	if (rc == 0 && watch->turns)
		rc = pi_perf_rings_watch(watch->turns, &switches, &target);
	if (rc == 0)
		add_interrupts(watch, &target);
	return rc < 0 ? rc : pi_traced_add(&watch->traced, plan, &target);
}

/* The rings that the recorder reads by itself, then those that the pump reads. */
enum {
	DIRECT_RINGS = PI_WATCH_WAITS - 1,
	ALL_RINGS = DIRECT_RINGS + 2
};

/* NULL if it has none at that place. */
static struct pi_perf_rings *rings_at(const struct pi_watch *watch, size_t place)
{
	struct pi_perf_rings *all[ALL_RINGS] = { watch->turns, watch->traced.syscalls,
						 watch->traced.faults, watch->side_band,
						 watch->samples };

	return all[place];
}

static void for_rings(struct pi_watch *watch, size_t count, void (*act)(struct pi_perf_rings *))
{
	for (size_t i = 0; i < count; i++)
		if (rings_at(watch, i))
			act(rings_at(watch, i));
}

void pi_watch_release(struct pi_watch *watch)
{
	for_rings(watch, DIRECT_RINGS, pi_perf_rings_release);
}

void pi_watch_tidy(struct pi_watch *watch)
{
	for_rings(watch, ALL_RINGS, pi_perf_rings_tidy);
}

void pi_watch_close(struct pi_watch *watch)
{
	pi_perf_pump_free(watch->pump);
	for_rings(watch, ALL_RINGS, pi_perf_rings_free);
	*watch = (struct pi_watch){ 0 };
}

void pi_watch_fill_waits(const struct pi_watch *watch, struct pollfd waits[PI_WATCH_WAITS])
{
	for (size_t i = 0; i < DIRECT_RINGS; i++) {
		const struct pi_perf_rings *rings = rings_at(watch, i);
		waits[i] = (struct pollfd){ rings ? pi_perf_rings_fd(rings) : -1, POLLIN, 0 };
	}
	waits[DIRECT_RINGS] =
		(struct pollfd){ watch->pump ? pi_perf_pump_fd(watch->pump) : -1, POLLIN, 0 };
}
