/* Without context switches, schedstat tells how long a thread was blocked and how long it waited
 * for a CPU between two polls. Each total goes to the next poll that finds the thread in that
 * state.
 *
 * That fails for short time slices, where a poll often finds a thread that has just been woken.
 * Their totals go into one pool, of which each poll takes a part by the chance that the thread was
 * not running. */
#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"

/* A stack that one poll has found stands for no more than this many ticks. */
#define LARGEST_DEBT 50

/* Sampling error that is not worth showing as time without a stack, as a part of running time. */
#define RUNNING_TOLERANCE 50

#define SHORT_TIMESLICE_NS (3 * PI_MS)
#define RECENT_NS (300 * PI_MS)
#define UNBLOCKED_MEMORY_NS PI_SECOND

/* The pool holds the time of this many polls, which evens out the lag of schedstat. */
#define POOLED_POLLS 4

/* A poll disturbs the shortest time slices and so sees too few, which makes them seem to be
 * running. */
#define LEAST_WEIGHT_IN_CALL 0.5

#define POLLS_TO_JUDGE 20
#define POLLS_WORTH_A_NOTE 500

static uint64_t largest_debt(const struct pi_thread_table *table,
			     const struct pi_thread_delta *delta)
{
	return LARGEST_DEBT *
	       PI_MAX(delta->tick_ns, table->recording->plan.events[table->wall_event].interval);
}

/* Ends the wait in which an idle thread was last seen. Returns the blocked time that is left. */
static int64_t end_idle(struct pi_thread_table *table, struct pi_thread_entry *entry,
			const struct pi_thread_delta *delta)
{
	struct pi_wall_thread *thread = &entry->wall;
	int64_t blocked = pi_delta_blocked_ns(delta);
	uint64_t certain = (uint64_t)PI_MAX(PI_MIN((int64_t)delta->idle_ns, blocked), 0);
	uint64_t until_ns = delta->time_ns - delta->gap_ns + certain;

	pi_wall_spend(table, entry, thread->stack, thread->state, certain, PI_UNTIL(until_ns));
	/* With a single time slice since, the thread's wait for a CPU followed that wake-up. */
	if (delta->grown.timeslices == 1)
		pi_wall_spend(table, entry, thread->stack, PI_STATE_RUNNABLE,
			      delta->grown.runnable_ns, PI_AT(until_ns));
	else
		thread->totals.runnable_owed_ns += delta->grown.runnable_ns;
	return blocked - (int64_t)certain;
}

static void spend_blocked(struct pi_thread_table *table, struct pi_thread_entry *entry,
			  const struct pi_thread_delta *delta, const struct pi_wall_stack *stack,
			  uint8_t state)
{
	struct pi_wall_totals *totals = &entry->wall.totals;
	uint64_t owed = (uint64_t)PI_MAX(totals->blocked_owed_ns, 0);
	uint64_t share = delta->changed ? PI_MIN(owed, largest_debt(table, delta)) : owed;

	totals->blocked_owed_ns -= (int64_t)owed;
	pi_wall_spend(table, entry, &pi_unknown_stack, PI_STATE_SLEEPING, owed - share,
		      PI_AT(delta->time_ns - share));
	pi_wall_spend(table, entry, stack, state, share, PI_AT(delta->time_ns));
}

static void note_blocked(struct pi_thread_entry *entry, const struct pi_stack_poll *poll)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_task_times times;

	thread->is_idle =
		pi_thread_entry_times(entry, &times) && pi_task_times_equal(&times, &entry->times);
	if (thread->is_idle)
		pi_wall_poll_confirm(&thread->memory, poll);
	/* A copy of a stack that has moved is right if it is one that we know. */
	thread->stack = poll->stack->confirmed ? poll->stack : &pi_unknown_stack;
	thread->state = poll->state;
}

static struct pi_unblocked *unblocked_at(const struct pi_names *names,
					 struct pi_wall_thread *thread,
					 const struct pi_wall_stack *stack)
{
	for (size_t i = 0; stack && i < PI_WAIT_SITES; i++) {
		struct pi_wait_site *site = &thread->memory.sites[i];
		if (site->stack && site->stack->path == stack->path)
			return &site->unblocked;
	}
	struct pi_own_call *calls = thread->totals.own_calls, *deepest = calls;
	for (struct pi_own_call *call = calls + 1; stack && call < calls + PI_QUEUED_PLACES; call++)
		if (call->depth > deepest->depth &&
		    pi_wall_function_at(names, stack, call->depth) == call->function)
			deepest = call;
	return &deepest->unblocked;
}

/* A call that is new takes the place of the one that polls find least. */
static struct pi_unblocked *unblocked_near(const struct pi_names *names,
					   struct pi_wall_thread *thread,
					   const struct pi_wall_stack *near)
{
	struct pi_own_call *calls = thread->totals.own_calls, *rarest = calls + 1;
	struct pi_own_call found = { .function = pi_wall_function_at(names, near, near->depth - 2),
				     .depth = near->depth - 2 };

	for (struct pi_own_call *call = calls + 1; call < calls + PI_QUEUED_PLACES; call++) {
		if (call->function == found.function && call->depth == found.depth)
			return &call->unblocked;
		if (call->unblocked.polled_ns < rarest->unblocked.polled_ns)
			rarest = call;
	}
	*rarest = found;
	return &rarest->unblocked;
}

void pi_wall_totals_on_sample(const struct pi_names *names, struct pi_wall_thread *thread,
			      const struct pi_wall_stack *stack, uint64_t ns)
{
	unblocked_at(names, thread, stack)->ran_ns += (double)ns;
}

static void fade(struct pi_unblocked *unblocked, uint64_t gap_ns)
{
	double kept = (double)UNBLOCKED_MEMORY_NS / (double)(UNBLOCKED_MEMORY_NS + gap_ns);

	unblocked->polled_ns *= kept;
	unblocked->ran_ns *= kept;
}

static bool has_short_timeslices(struct pi_wall_thread *thread, const struct pi_thread_delta *delta)
{
	struct pi_wall_totals *totals = &thread->totals;
	double kept = (double)RECENT_NS / (double)(RECENT_NS + delta->gap_ns);

	for (size_t i = 0; i < PI_QUEUED_PLACES; i++)
		fade(&totals->own_calls[i].unblocked, delta->gap_ns);
	for (size_t i = 0; i < PI_WAIT_SITES; i++)
		fade(&thread->memory.sites[i].unblocked, delta->gap_ns);
	totals->recent_ns = totals->recent_ns * kept + (double)delta->gap_ns;
	totals->recent_timeslices =
		totals->recent_timeslices * kept + (double)delta->grown.timeslices;
	return totals->recent_timeslices > 2 * POOLED_POLLS &&
	       totals->recent_ns < totals->recent_timeslices * SHORT_TIMESLICE_NS;
}

static void spend_from_pool(struct pi_thread_table *table, struct pi_thread_entry *entry,
			    const struct pi_thread_delta *delta, const struct pi_stack_poll *poll)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_totals *totals = &thread->totals;
	int64_t pool = totals->blocked_owed_ns + (int64_t)totals->runnable_owed_ns;
	const struct pi_names *names = table->recording->modules.names;
	double weight = 1;
	bool is_by_wait = false;

	if (++table->pooled_polls == POLLS_WORTH_A_NOTE)
		pi_recording_note(
			table->recording, 0,
			"Without perf_event, short waits are shared out by polling, so their "
			"functions' shares of wall can be off by several points. The default "
			"engine measures each wait, where perf_event is permitted.");
	if (!poll->is_blocked) {
		struct pi_unblocked *unblocked = !poll->stack && poll->near
							 ? unblocked_near(names, thread, poll->near)
							 : unblocked_at(names, thread, poll->stack);
		unblocked->polled_ns += (double)delta->gap_ns;
		weight = PI_MAX(1 - unblocked->ran_ns / (unblocked->polled_ns + 1),
				poll->stack ? LEAST_WEIGHT_IN_CALL : 0);
		/* A poll that comes while a short wait ends finds the thread in the next call. */
		is_by_wait = poll->near && weight > LEAST_WEIGHT_IN_CALL &&
			     unblocked->polled_ns > POLLS_TO_JUDGE * (double)delta->gap_ns;
	}

	uint64_t ns = (uint64_t)((double)PI_MAX(pool, 0) * weight / POOLED_POLLS);
	uint64_t blocked = (uint64_t)PI_MAX(totals->blocked_owed_ns, 0);
	bool was_blocked = poll->is_blocked || (poll->stack && blocked > totals->runnable_owed_ns);
	uint64_t runnable =
		was_blocked ? ns - PI_MIN(ns, blocked) : PI_MIN(ns, totals->runnable_owed_ns);

	totals->runnable_owed_ns -= runnable;
	if (!poll->stack) {
		pi_wall_await_sample(thread, poll->near, runnable);
		if (is_by_wait) {
			totals->blocked_owed_ns -= (int64_t)(ns - runnable);
			pi_wall_spend(table, entry, poll->near, PI_STATE_SLEEPING, ns - runnable,
				      PI_AT(delta->time_ns));
		}
		return;
	}

	const struct pi_wall_stack *stack = poll->is_blocked ? thread->stack : poll->stack;
	totals->blocked_owed_ns -= (int64_t)(ns - runnable);
	pi_wall_spend(table, entry, stack, poll->is_blocked ? poll->state : stack->state,
		      ns - runnable, PI_AT(delta->time_ns));
	pi_wall_spend(table, entry, stack, PI_STATE_RUNNABLE, runnable, PI_AT(delta->time_ns));
}

static void spend_idle(struct pi_thread_table *table, struct pi_thread_entry *entry)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_totals *totals = &thread->totals;

	totals->idle_until_ns += totals->idle_ns;
	pi_wall_spend(table, entry, thread->stack ?: &pi_unknown_stack, thread->state,
		      totals->idle_ns, PI_UNTIL(totals->idle_until_ns));
	totals->idle_ns = 0;
}

void pi_wall_totals_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
			     const struct pi_thread_delta *delta)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_totals *totals = &thread->totals;
	struct pi_stack_poll poll;

	bool pools = has_short_timeslices(thread, delta);
	if (thread->is_idle && !delta->changed) {
		totals->idle_ns += delta->gap_ns;
		return;
	}
	spend_idle(table, entry);
	totals->blocked_owed_ns +=
		thread->is_idle ? end_idle(table, entry, delta) : pi_delta_blocked_ns(delta);
	totals->runnable_owed_ns += thread->is_idle ? 0 : delta->grown.runnable_ns;
	thread->running_owed_ns +=
		(int64_t)(delta->grown.running_ns - delta->grown.running_ns / RUNNING_TOLERANCE);
	thread->is_idle = false;
	if (delta->grown.timeslices > 0)
		pi_thread_table_want_detail(table, delta->gap_ns / delta->grown.timeslices);
	if (!delta->may_take_stack || !pi_wall_poll(table, entry, &poll))
		return;
	if (poll.is_blocked) {
		note_blocked(entry, &poll);
		totals->idle_until_ns = delta->time_ns;
	}
	/* The wait ended under the copy, and the thread cannot be far. */
	if (pools && poll.is_blocked && !poll.stack->confirmed &&
	    pi_wall_poll(table, entry, &poll) && poll.is_blocked)
		note_blocked(entry, &poll);
	if (pools) {
		spend_from_pool(table, entry, delta, &poll);
		return;
	}
	if (poll.is_blocked) {
		spend_blocked(table, entry, delta, thread->stack, thread->state);
		return;
	}
	/* The interrupt that wakes us also ends a short sleep that is nearly over. */
	if (poll.stack && delta->grown.timeslices > 0)
		spend_blocked(table, entry, delta, poll.stack, poll.stack->state);
	if (poll.stack)
		pi_wall_spend(table, entry, poll.stack, PI_STATE_RUNNABLE, totals->runnable_owed_ns,
			      PI_AT(delta->time_ns));
	else
		pi_wall_await_sample(thread, poll.near, totals->runnable_owed_ns);
	totals->runnable_owed_ns = 0;
}

void pi_wall_totals_write(struct pi_thread_table *table, struct pi_thread_entry *entry,
			  bool last_time)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_totals *totals = &thread->totals;

	spend_idle(table, entry);
	if (last_time && totals->blocked_owed_ns > 0 && thread->stack)
		pi_wall_spend(table, entry, thread->stack, thread->state,
			      (uint64_t)totals->blocked_owed_ns, PI_AT(entry->polled_ns));
	if (!last_time)
		return;
	/* No sample follows, so the last waits for a CPU go to the one before. */
	pi_wall_spend(table, entry,
		      thread->last_sample.depth ? &thread->last_sample : &pi_unknown_stack,
		      PI_STATE_RUNNABLE, thread->queued_ns + totals->runnable_owed_ns,
		      PI_AT(PI_MIN(entry->polled_ns, table->recording->round_ns)));
	thread->queued_ns = 0;
}
