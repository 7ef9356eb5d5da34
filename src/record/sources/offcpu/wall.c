#include "record/sources/offcpu/wall.h"

#include "base/random.h"
#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"

/* A thread's samples may lag behind its running time, or stray from it, by this many periods. */
#define SLACK 8

/* A sample that falls due during a context switch comes within this long after it. */
#define AFTER_SWITCH_NS (32 * PI_US)

/* From a random start, rounding down to whole intervals is fair to short threads. */
static void draw_credits(struct pi_thread_table *table, struct pi_wall_thread *thread)
{
	uint64_t interval = table->recording->plan.events[table->wall_event].interval;

	for (size_t i = 0; i < PI_COUNT(thread->credits); i++)
		thread->credits[i] = pi_random(&table->seed) % interval;
}

void pi_wall_begin(struct pi_thread_table *table, struct pi_thread_entry *entry, bool just_born)
{
	if (table->wall_event < 0)
		return;
	draw_credits(table, &entry->wall);
	if (!table->recording->perf.switch_rings)
		return;
	entry->wall.switches = (struct pi_wall_switches){
		.activity = just_born ? PI_PREEMPTED : PI_NO_SWITCH_YET,
		.born_ns = just_born ? entry->polled_ns : 0,
		.since_ns = entry->polled_ns,
		.spent_until_ns = entry->polled_ns,
		.counted = entry->times,
	};
	entry->wall.stack = just_born ? &pi_unknown_stack : NULL;
}

void pi_wall_release(struct pi_wall_thread *thread)
{
	free(pi_take(thread->switches.classes));
	free((void *)thread->last_sample.frames);
	thread->last_sample = (struct pi_wall_stack){ 0 };
}

void pi_wall_await_sample(struct pi_wall_thread *thread, const struct pi_wall_stack *near,
			  uint64_t ns)
{
	struct pi_queued *queued = thread->queued, *end = queued + PI_QUEUED_PLACES;

	while (queued < end && queued->near && queued->near != near)
		queued++;
	if (near && queued < end)
		*queued = (struct pi_queued){ near, queued->ns + ns };
	else
		thread->queued_ns += ns;
}

static void claim_queued(const struct pi_names *names, struct pi_wall_thread *thread,
			 const struct pi_wall_stack *stack)
{
	struct pi_queued *queued = thread->queued;

	for (size_t i = 0; i < PI_QUEUED_PLACES && queued[i].near; i++) {
		uint32_t call = queued[i].near->depth - 2;
		if (pi_wall_function_at(names, stack, call) ==
		    pi_wall_function_at(names, queued[i].near, call)) {
			thread->queued_ns += queued[i].ns;
			queued[i].ns = 0;
		}
	}
}

/* A CPU that a hypervisor has stopped gives one sample for all that time, as soon as it goes on.
 * The thread has not moved meanwhile. */
static uint64_t stalled_ns(const struct pi_thread_table *table, struct pi_wall_switches *switches,
			   uint64_t time_ns, uint64_t sampled_ns)
{
	uint64_t period = table->cpu_period_ns;
	uint64_t from_ns = PI_MAX(switches->since_ns, switches->sample_ns);
	bool is_first = switches->sample_ns == 0;

	switches->sample_ns = time_ns;
	if (is_first || switches->activity != PI_ON_CPU || !table->recording->plan.kernel_mode ||
	    table->recording->perf.lost_in_round_ns == table->recording->round_ns ||
	    time_ns < from_ns + sampled_ns + period)
		return 0;
	return time_ns - from_ns - sampled_ns;
}

static bool is_in_kernel(const struct pi_names *names, const struct pi_wall_stack *stack)
{
	return stack->depth > 0 &&
	       pi_names_function(names, pi_wall_function_at(names, stack, stack->depth - 1))
			       ->kind == PI_FUNCTION_KERNEL;
}

/* The most time that a sample may stand for. The event's clock also runs for part of each context
 * switch, which is in the waits too. Samples from the end of a switch are cut first, so that the
 * thread's own work does not pay for that. */
static uint64_t room_for(const struct pi_thread_table *table, const struct pi_wall_thread *thread,
			 const struct pi_wall_stack *stack, uint64_t time_ns)
{
	const struct pi_wall_switches *switches = &thread->switches;

	if (switches->activity != PI_ON_CPU || time_ns <= switches->spent_until_ns)
		return UINT64_MAX;

	bool ends_switch = time_ns - switches->since_ns < AFTER_SWITCH_NS &&
			   is_in_kernel(table->recording->modules.names, stack);
	int64_t room = thread->running_owed_ns + (int64_t)(time_ns - switches->spent_until_ns) +
		       (ends_switch ? SLACK / 2 : SLACK) * (int64_t)table->cpu_period_ns;
	return (uint64_t)PI_MAX(room, 0);
}

static void keep_sample(struct pi_wall_thread *thread, const struct pi_wall_stack *stack,
			uint64_t time_ns)
{
	size_t size = stack->depth * sizeof(*stack->frames);
	uint32_t *frames = size ? realloc((void *)thread->last_sample.frames, size) : NULL;

	if (!frames)
		return;
	thread->last_sample = *stack;
	thread->last_sample.frames = memcpy(frames, stack->frames, size);
	thread->last_sample_ns = time_ns;
}

void pi_wall_add_running(struct pi_thread_table *table, const struct pi_record *sample, uint64_t ns)
{
	struct pi_thread_entry *entry = pi_thread_table_find(table, sample->tid);
	struct pi_thread_entry unlisted = { .pid = sample->pid, .tid = sample->tid };
	const struct pi_names *names = table->recording->modules.names;
	struct pi_wall_stack stack = pi_wall_stack_of_sample(names, &sample->sample);

	/* Attaching to many threads takes a while, in which the blocked ones are not yet
	 * counted. */
	if (!entry && table->recording->plan.attached && !table->ticked_ns)
		return;
	if (!entry)
		draw_credits(table, &(entry = &unlisted)->wall);

	struct pi_wall_thread *thread = &entry->wall;
	ns += stalled_ns(table, &thread->switches, sample->time_ns, ns);
	ns = PI_MIN(ns, room_for(table, thread, &stack, sample->time_ns));
	pi_wall_poll_on_sample(&thread->memory, &stack);
	claim_queued(names, thread, &stack);
	if (entry != &unlisted &&
	    (!table->recording->perf.switch_rings || table->locks.by_address.count > 0))
		keep_sample(thread, &stack, sample->time_ns);
	if (!table->recording->perf.switch_rings)
		pi_wall_totals_on_sample(names, thread, &stack, ns);
	thread->running_owed_ns -= (int64_t)ns;
	thread->switches.sampled_ns += (double)ns;
	thread->switches.timeslice_sampled_ns += ns;
	pi_wall_spend(table, entry, &stack, PI_STATE_RUNNING, ns, PI_AT(sample->time_ns));
	/* A thread is taken off its CPU where it runs, so these are the stacks that it waits in. */
	pi_wall_spend(table, entry, &stack, PI_STATE_RUNNABLE, thread->queued_ns,
		      PI_AT(sample->time_ns));
	thread->queued_ns = 0;
}

void pi_wall_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
		      const struct pi_thread_delta *delta)
{
	(table->recording->perf.switch_rings ? pi_wall_switches_on_delta
					     : pi_wall_totals_on_delta)(table, entry, delta);
}

void pi_wall_write(struct pi_thread_table *table, struct pi_thread_entry *entry, bool last_time)
{
	struct pi_wall_thread *thread = &entry->wall;
	/* The timer engine samples on the kernel's ticks, which may be 10 ms apart. */
	uint64_t period = table->recording->perf.switch_rings
				  ? table->cpu_period_ns
				  : PI_MAX(table->cpu_period_ns, 10 * PI_MS);

	(table->recording->perf.switch_rings ? pi_wall_switches_write
					     : pi_wall_totals_write)(table, entry, last_time);
	for (size_t i = 0; i < PI_QUEUED_PLACES; i++) {
		pi_wall_spend(table, entry, thread->queued[i].near, PI_STATE_RUNNABLE,
			      thread->queued[i].ns,
			      PI_AT(PI_MIN(entry->polled_ns, table->recording->round_ns)));
		thread->queued[i] = (struct pi_queued){ 0 };
	}

	/* Where only threads have events, the last of a thread's time has no sample, at least. */
	bool is_owed =
		last_time && table->recording->perf.switch_rings && table->recording->inherits;
	int64_t unsampled = thread->running_owed_ns - (is_owed ? 0 : SLACK * (int64_t)period);
	if (unsampled > 0) {
		thread->running_owed_ns -= unsampled;
		pi_wall_spend(table, entry, &pi_unknown_stack, PI_STATE_RUNNING,
			      (uint64_t)unsampled,
			      PI_AT(PI_MIN(entry->polled_ns, table->recording->round_ns)));
	}
	if (last_time)
		pi_wall_spend(table, entry, &pi_unknown_stack, PI_STATE_RUNNABLE, thread->queued_ns,
			      PI_AT(PI_MIN(entry->polled_ns, table->recording->round_ns)));
}

void pi_wall_forget_stacks(struct pi_wall_thread *thread)
{
	thread->stack = NULL;
	thread->is_idle = false;
	thread->last_sample.depth = 0;
	thread->lock.lock = thread->lock.last_lock = NULL;
	thread->lock.holder.stack = NULL;
	memset(thread->totals.own_calls, 0, sizeof(thread->totals.own_calls));
	for (size_t i = 0; i < PI_WAIT_SITES; i++)
		thread->memory.sites[i].stack = NULL;
	for (size_t i = 0; i < PI_QUEUED_PLACES; i++) {
		thread->queued_ns += thread->queued[i].ns;
		thread->queued[i] = (struct pi_queued){ 0 };
	}
	pi_wall_switches_forget_stacks(&thread->switches);
}
