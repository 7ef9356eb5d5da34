#include "record/perf/event_set.h"

#include <sys/resource.h>

#include "base/random.h"
#include "record/core/recording.h"
#include "record/launch/supervisor.h"
#include "sys/perf/decode.h"
#include "sys/perf/tracepoint.h"

/* The rate by which rings are sized if the event is not a clock. */
#define GUESSED_RATE 4000

/* One in SWITCH_PERIOD context switches has its stack taken, a prime so as not to keep step with a
 * loop. With events on the CPUs the period then follows the load, for about SWITCH_STACKS_A_CPU
 * stacks a second on each. */
#define SWITCH_PERIOD 17
#define SWITCH_STACKS_A_CPU 1000
#define FRUGAL_SWITCH_PERIOD 101
#define FRUGAL_SWITCH_STACKS 200
#define SWITCH_REVIEW_NS (50 * PI_MS)

/* Descriptors kept free for the recording, and for the files of the recorded processes. */
#define OTHER_DESCRIPTORS 64

/* The rings that the recorder reads by itself, then those that the pump reads. */
enum {
	DIRECT_RINGS = PI_EVENT_SET_WAITS - 1,
	ALL_RINGS = DIRECT_RINGS + 2
};

static const char *const interrupt_tracepoints[2 * PI_INTERRUPT_KINDS] = {
	[2 * PI_INTERRUPT_DEVICE] = "irq/irq_handler_entry",
	"irq/irq_handler_exit",
	/* Where the timer is a device, its two tracepoints do not exist. */
	[2 * PI_INTERRUPT_TIMER] = "irq_vectors/local_timer_entry",
	"irq_vectors/local_timer_exit",
	[2 * PI_INTERRUPT_SOFT] = "irq/softirq_entry",
	"irq/softirq_exit",
};

/* Returns NULL if the set has no rings at that place. */
static struct pi_perf_rings *rings_at(const struct pi_event_set *set, size_t place)
{
	struct pi_perf_rings *others[] = { set->switch_rings, set->side_band, set->samples };

	return place < PI_MAX_TRACES ? set->traces[place].rings : others[place - PI_MAX_TRACES];
}

static void for_rings(struct pi_event_set *set, size_t count, void (*act)(struct pi_perf_rings *))
{
	for (size_t i = 0; i < count; i++)
		if (rings_at(set, i))
			act(rings_at(set, i));
}

/* Half of the limit is left for the files of the recorded processes. */
size_t pi_event_set_descriptor_room(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur / 2;
}

/* A period of whole milliseconds would keep step with the tick, and with the program's timers. */
uint64_t pi_event_set_period(const struct pi_planned_event *planned)
{
	uint64_t period = pi_planned_period(planned);

	return planned->event == PI_CPU_TIME ? period + period / 307 : period;
}

static void find_interrupts(struct pi_event_set *set)
{
	struct pi_err *why_not = &set->why_no_interrupts;

	if (pi_perf_probe(PI_CPU_TIME, true, why_not) < 0)
		return;
	PI_CLEANUP(pi_close) int tracefs = pi_tracefs_open(why_not);
	if (tracefs < 0)
		return;
	for (size_t i = 0; i < PI_COUNT(interrupt_tracepoints); i++)
		pi_tracepoint_find(tracefs, interrupt_tracepoints[i], &set->interrupts[i]);
	if (!set->interrupts[0].name)
		pi_err_set(why_not, "this kernel has no tracepoints for them");
}

/* Interrupts take several times as many descriptors as all else, which must not fail for their
 * sake. */
static void check_room_for_interrupts(struct pi_event_set *set)
{
	size_t needed =
		set->expected_threads * pi_cpus_count(&set->online) * PI_COUNT(set->interrupts);

	if (!set->why_no_interrupts.msg[0] && needed > pi_event_set_descriptor_room())
		pi_err_set(&set->why_no_interrupts,
			   "for %zu threads, that takes a `ulimit -Hn` of %zu",
			   set->expected_threads, 2 * needed);
}

int pi_event_set_probe_interrupts(struct pi_err *err)
{
	struct pi_event_set set = { 0 };

	find_interrupts(&set);
	*err = set.why_no_interrupts;
	return err->msg[0] ? -ENOTSUP : 0;
}

static bool wants_switches(const struct pi_plan *plan)
{
	return plan->engine != PI_ENGINE_TIMER && pi_plan_needs(plan, PI_NEEDS_ALL_THREADS);
}

static bool wants_switch_stacks(const struct pi_plan *plan)
{
	return plan->kernel_mode && wants_switches(plan) &&
	       pi_plan_find(plan, &pi_wall_source) >= 0;
}

static bool traces(const struct pi_plan *plan, size_t event)
{
	const struct pi_event_source *source = plan->events[event].source;

	return source == &pi_wall_source ? pi_plan_has_deep_waits(plan)
					 : source->find_traced != NULL;
}

static uint64_t sample_rate(const struct pi_plan *plan)
{
	uint64_t rate = wants_switch_stacks(plan) ? SWITCH_STACKS_A_CPU : 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_kernel)
			rate += plan->events[i].event == PI_CPU_TIME
					? 1 + PI_SECOND / pi_event_set_period(&plan->events[i])
					: GUESSED_RATE;
	return rate;
}

static size_t wish_for_traces(struct pi_event_set *set, const struct pi_plan *plan,
			      struct pi_ring_wish *wishes)
{
	size_t count = 0;

	for (uint32_t i = 0; i < plan->count && count < PI_MAX_TRACES; i++) {
		if (!traces(plan, i))
			continue;
		set->traces[count].event = i;
		wishes[count] = pi_wish_for_details(plan->events[i].source->ring_size,
						    &set->traces[count].rings);
		count++;
	}
	return count;
}

/* The samples come last, so that they are the last to shrink. */
static size_t make_wishes(struct pi_event_set *set, const struct pi_plan *plan,
			  struct pi_ring_wish wishes[ALL_RINGS])
{
	size_t count = wish_for_traces(set, plan, wishes);
	uint64_t rate = sample_rate(plan);

	if (wants_switches(plan))
		wishes[count++] = pi_wish_for_switches(&set->switch_rings);
	if (count > 0 || rate > 0 || pi_plan_needs(plan, PI_NEEDS_SIDE_BAND) ||
	    pi_plan_helps_jvms(plan))
		wishes[count++] = pi_wish_for_side_band(&set->side_band);
	if (rate > 0)
		wishes[count++] = pi_wish_for_stacks(rate, &set->samples);
	set->online = pi_cpus_online();
	return count;
}

int pi_event_set_probe_rings(const struct pi_plan *plan, struct pi_err *err)
{
	struct pi_event_set set = { 0 };
	struct pi_ring_wish wishes[ALL_RINGS];
	size_t count = make_wishes(&set, plan, wishes);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (count > 0 && count * pi_cpus_count(&set.online) + pi_event_set_events_a_thread(plan) +
					 OTHER_DESCRIPTORS >
				 limit.rlim_max)
		return pi_perf_explain(EMFILE, false, err);
	for (size_t i = 0; i < count; i++)
		wishes[i].shape.size = wishes[i].least;

	/* The limit is put back, since a command would inherit it. */
	pi_raise_descriptor_limit();
	int rc = pi_ring_wishes_grant(wishes, count, &set.online, err);
	pi_event_set_close(&set);
	setrlimit(RLIMIT_NOFILE, &limit);
	return rc;
}

size_t pi_event_set_events_a_thread(const struct pi_plan *plan)
{
	struct pi_cpus online = pi_cpus_online();
	size_t events = 1 + wants_switches(plan) + wants_switch_stacks(plan);

	for (size_t i = 0; i < plan->count; i++)
		events += (traces(plan, i) ? PI_MAX_TRACED_EVENTS : 0) + plan->events[i].by_kernel;
	return events * pi_cpus_count(&online);
}

int pi_event_set_open_rings(struct pi_event_set *set, const struct pi_plan *plan,
			    struct pi_err *err)
{
	struct pi_ring_wish wishes[ALL_RINGS];
	size_t count = make_wishes(set, plan, wishes);

	return pi_ring_wishes_grant(wishes, count, &set->online, err);
}

static int find_traced(struct pi_event_set *set, const struct pi_plan *plan, struct pi_err *err)
{
	for (size_t i = 0; i < PI_MAX_TRACES && set->traces[i].rings; i++) {
		struct pi_traced_rings *trace = &set->traces[i];
		int count = plan->events[trace->event].source->find_traced(trace->events, err);
		if (count < 0)
			return count;
		trace->count = (size_t)count;
	}
	return 0;
}

int pi_event_set_open(struct pi_event_set *set, const struct pi_plan *plan,
		      struct pi_pump_listener listener, struct pi_err *err)
{
	int rc = pi_event_set_open_rings(set, plan, err) ?: find_traced(set, plan, err);

	if (rc < 0 || !set->side_band)
		return rc;
	if (set->switch_rings && pi_plan_find(plan, &pi_sched_source) >= 0 &&
	    !plan->without_interrupts) {
		find_interrupts(set);
		check_room_for_interrupts(set);
	}
	return pi_perf_pump_new(set->side_band, set->samples, listener, &set->pump, err);
}

/* Hands the events so far to an fd holder, if those of one more thread would be too many for us. */
static int make_room(struct pi_event_set *set, const struct pi_plan *plan)
{
	size_t held = 0;
	pi_fd_list fds = { 0 };
	int rc = 0;

	for (size_t i = 0; i < ALL_RINGS; i++)
		held += rings_at(set, i) ? pi_perf_rings_descriptors(rings_at(set, i)) : 0;
	if (!set->events_a_thread)
		set->events_a_thread = pi_event_set_events_a_thread(plan);
	if (held == 0 || held + set->events_a_thread <= pi_event_set_descriptor_room())
		return 0;
	for (size_t i = 0; i < ALL_RINGS; i++)
		if (rings_at(set, i) && !pi_perf_rings_list(rings_at(set, i), &fds))
			rc = -ENOMEM;
	if (rc == 0 && pi_fd_holders_add(&set->fd_holders, &fds) < 0)
		rc = -EMFILE;
	if (rc == 0)
		for_rings(set, ALL_RINGS, pi_perf_rings_let_go);
	free(fds.items);
	return rc;
}

static int add_samples(struct pi_event_set *set, const struct pi_plan *plan,
		       const struct pi_perf_target *target)
{
	static const struct pi_perf_request side_band = { .event = &pi_perf_no_event,
							  .user = true,
							  .sideband = true };
	int rc = pi_perf_rings_watch(set->side_band, &side_band, target);

	for (size_t i = 0; rc == 0 && i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (!planned->by_kernel)
			continue;
		struct pi_perf_request request = {
			.event = planned->event,
			.period = pi_event_set_period(planned),
			.tag = (uint16_t)i,
			.user = true,
			.kernel = plan->kernel_mode,
			.exit_counts = planned->event == PI_CPU_TIME,
		};
		rc = pi_perf_rings_watch(set->samples, &request, target);
	}
	if (rc < 0 || !wants_switch_stacks(plan))
		return rc;

	struct pi_perf_request switches = {
		.event = pi_perf_event_named("context-switches"),
		.period = plan->is_frugal ? FRUGAL_SWITCH_PERIOD : SWITCH_PERIOD,
		.tag = PI_SWITCH_STACKS_TAG,
		.user = true,
		.kernel = true,
	};
	return pi_perf_rings_watch(set->samples, &switches, target);
}

static void add_interrupts(struct pi_event_set *set, const struct pi_perf_target *target)
{
	for (size_t i = 0; i < PI_COUNT(set->interrupts) && !set->why_no_interrupts.msg[0]; i++) {
		struct pi_perf_request request = {
			.event = &set->interrupts[i],
			.period = 1,
			.tag = (uint16_t)i,
			.user = true,
			.kernel = true,
		};
		int rc = request.event->name
				 ? pi_perf_rings_watch(set->switch_rings, &request, target)
				 : 0;
		if (rc < 0 && rc != -ESRCH)
			pi_perf_explain(-rc, true, &set->why_no_interrupts);
	}
}

static int add_trace(const struct pi_traced_rings *trace, const struct pi_plan *plan,
		     const struct pi_perf_target *target)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < trace->count; i++) {
		struct pi_perf_request request = {
			.event = &trace->events[i],
			.period = 1,
			.tag = pi_traced_tag((int)trace->event, i),
			.user = true,
			.kernel = plan->kernel_mode,
		};
		rc = pi_perf_rings_watch(trace->rings, &request, target);
	}
	return rc;
}

int pi_event_set_add(struct pi_event_set *set, const struct pi_plan *plan,
		     struct pi_perf_target target)
{
	static const struct pi_perf_request switches = { .event = &pi_perf_no_event,
							 .user = true,
							 .switches = true };

	target.root = ++set->roots;
	int rc = set->pump ? make_room(set, plan) ?: add_samples(set, plan, &target) : 0;
	if (rc == 0 && set->switch_rings)
		rc = pi_perf_rings_watch(set->switch_rings, &switches, &target);
	if (rc == 0)
		add_interrupts(set, &target);
	for (size_t i = 0; rc == 0 && i < PI_MAX_TRACES; i++)
		rc = add_trace(&set->traces[i], plan, &target);
	return rc;
}

void pi_event_set_release(struct pi_event_set *set)
{
	for_rings(set, DIRECT_RINGS, pi_perf_rings_release);
}

static void take_in_new_cpus(struct pi_event_set *set, struct pi_recording *recording)
{
	struct pi_cpus online = pi_cpus_online();

	PI_FOR_CPUS(cpu, &online) {
		bool watched = true;
		for (size_t i = 0; !pi_cpus_have(&set->online, cpu) && i < ALL_RINGS; i++)
			watched &=
				!rings_at(set, i) || pi_perf_rings_add_cpu(rings_at(set, i), cpu);
		if (!watched)
			pi_recording_note(
				recording, 0,
				"CPU %d came online during the recording, and what ran there "
				"was not sampled.",
				cpu);
	}
	set->online = online;
}

void pi_event_set_pace_switches(struct pi_event_set *set, const struct pi_plan *plan,
				uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - set->switches_since_ns, seed = now_ns;

	if (elapsed_ns < SWITCH_REVIEW_NS || !wants_switch_stacks(plan))
		return;

	uint64_t period =
		1 + set->switches * PI_SECOND / elapsed_ns /
			    ((plan->is_frugal ? FRUGAL_SWITCH_STACKS : SWITCH_STACKS_A_CPU) *
			     pi_cpus_count(&set->online));
	/* The period falls slowly, since a pause may be short, and never keeps step with a loop for
	 * long. */
	period = PI_MAX(period, (set->switch_period ?: SWITCH_PERIOD) / 8);
	if (period > 1)
		period += pi_random(&seed) % (period / 4 + 6);
	while (period > 1 && (period % 2 == 0 || period % 3 == 0))
		period++;
	if (period != set->switch_period)
		set->paces_switches =
			pi_perf_rings_set_period(set->samples, PI_SWITCH_STACKS_TAG, period);
	set->switch_period = period;
	set->switches = 0;
	set->switches_since_ns = now_ns;
}

void pi_event_set_lose(struct pi_recording *recording, uint32_t tag, uint64_t count)
{
	const struct pi_plan *plan = &recording->plan;

	if (count > 0)
		recording->perf.lost_in_round_ns = recording->round_ns;
	/* The kernel counts losses for the ring, and reports them with whichever event comes
	 * next. */
	for (uint32_t i = 0; tag == PI_SWITCH_STACKS_TAG && i < plan->count; i++)
		tag = plan->events[i].by_kernel ? i : tag;
	/* wall has the time all the same, from the context switches. */
	if (tag < plan->count && plan->events[tag].source != &pi_wall_source)
		pi_recording_lose(recording, 0, tag, count);
}

void pi_event_set_review(struct pi_event_set *set, struct pi_recording *recording)
{
	if (set->side_band)
		take_in_new_cpus(set, recording);
	if (set->why_no_interrupts.msg[0] && !set->told_no_interrupts) {
		set->told_no_interrupts = true;
		pi_recording_note(recording, 0, "Interrupts were not recorded: %s.",
				  set->why_no_interrupts.msg);
	}

	if (!set->samples)
		return;

	uint32_t tag = 0;
	uint64_t lost = pi_perf_rings_untold_losses(set->samples, &tag);
	pi_event_set_lose(recording, tag, lost);

	size_t copied = pi_perf_rings_stack_size(set->samples);
	if (copied < PI_PERF_STACK_SIZE && !set->told_short_copies) {
		set->told_short_copies = true;
		pi_recording_note(
			recording, 0,
			"The kernel copied only %zu KB of each stack, because little memory "
			"could be locked, or this user's other recordings had "
			"it; " PI_MORE_LOCKED_MEMORY ".",
			copied >> 10);
	}
}

void pi_event_set_tidy(struct pi_event_set *set)
{
	for_rings(set, ALL_RINGS, pi_perf_rings_tidy);
}

void pi_event_set_close(struct pi_event_set *set)
{
	pi_perf_pump_free(set->pump);
	for_rings(set, ALL_RINGS, pi_perf_rings_free);
	pi_fd_holders_dismiss(&set->fd_holders);
	*set = (struct pi_event_set){ 0 };
}

void pi_event_set_fill_waits(const struct pi_event_set *set,
			     struct pollfd waits[PI_EVENT_SET_WAITS])
{
	for (size_t i = 0; i < DIRECT_RINGS; i++) {
		const struct pi_perf_rings *rings = rings_at(set, i);
		waits[i] = (struct pollfd){ rings ? pi_perf_rings_fd(rings) : -1, POLLIN, 0 };
	}
	waits[DIRECT_RINGS] =
		(struct pollfd){ set->pump ? pi_perf_pump_fd(set->pump) : -1, POLLIN, 0 };
}
