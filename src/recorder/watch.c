#include "recorder/watch.h"

#include "capture/tracepoint.h"

/* For sizing the rings when the event is not a clock. */
#define GUESSED_RATE 4000

/* Where the kernel takes all stacks, rings for fewer would overflow while we open a large file. */
#define LEAST_RATE_OUTSIDE 500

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
static uint64_t kernel_period(const struct pi_planned_event *planned)
{
	uint64_t period = planned->interval * planned->kernel_weight;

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

int pi_watch_open(struct pi_watch *watch, const struct pi_plan *plan, struct pi_err *err)
{
	bool sched = pi_plan_find(plan, PI_EVENT_SCHED) >= 0;
	bool turns = plan->engine != PI_ENGINE_TIMER &&
		     (sched || pi_plan_find(plan, PI_EVENT_WALL) >= 0);
	uint64_t rate = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_kernel)
			rate += plan->events[i].event == PI_CPU_TIME
					? 1 + PI_SECOND / kernel_period(&plan->events[i])
					: GUESSED_RATE;
	if (rate > 0 && plan->engine == PI_ENGINE_OUTSIDE)
		rate = PI_MAX(rate, LEAST_RATE_OUTSIDE);
	if (sched && turns)
		find_interrupts(watch);
	/* The small rings come first, since the others shrink to the memory that may be locked. */
	int rc = turns ? pi_perf_rings_new(0, &watch->turns, err) : 0;
	return rc == 0 && (rate > 0 || turns) ? pi_perf_rings_new(rate, &watch->samples, err) : rc;
}

static int add_samples(struct pi_watch *watch, const struct pi_plan *plan,
		       const struct pi_perf_target *target)
{
	struct pi_perf_request request = { .event = &pi_perf_no_event, .user = true, .news = true };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (!planned->by_kernel)
			continue;
		request.event = planned->event;
		request.period = kernel_period(planned);
		request.tag = (uint16_t)i;
		request.user = !planned->by_agent;
		request.kernel = plan->kernel_mode;
		rc = pi_perf_rings_watch(watch->samples, &request, target);
		request.news = false;
	}
	return request.news ? pi_perf_rings_watch(watch->samples, &request, target) : rc;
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
	int rc = watch->samples ? add_samples(watch, plan, &target) : 0;
	if (rc == 0 && watch->turns)
		rc = pi_perf_rings_watch(watch->turns, &switches, &target);
	if (rc == 0)
		add_interrupts(watch, &target);
	return rc;
}

void pi_watch_release(struct pi_watch *watch)
{
	if (watch->samples)
		pi_perf_rings_release(watch->samples);
	if (watch->turns)
		pi_perf_rings_release(watch->turns);
}

void pi_watch_tidy(struct pi_watch *watch)
{
	if (watch->samples)
		pi_perf_rings_tidy(watch->samples);
	if (watch->turns)
		pi_perf_rings_tidy(watch->turns);
}

void pi_watch_close(struct pi_watch *watch)
{
	pi_perf_rings_free(pi_take(watch->samples));
	pi_perf_rings_free(pi_take(watch->turns));
}
