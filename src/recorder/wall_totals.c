/*
 * Without context switches, schedstat tells how long a thread was blocked and how long it waited
 * for a CPU between two looks. Each total goes to the next poll that finds the thread in that
 * state.
 */
#include "recorder/subjects.h"

/* A stack that one poll has found stands for no more than this many ticks. */
#define LARGEST_DEBT 50

/* Sampling error that is not worth showing as time without a stack, as a part of running time. */
#define RUNNING_TOLERANCE 50

static uint64_t largest_debt(const struct pi_recorder *recorder, const struct pi_look *look)
{
	return LARGEST_DEBT *
	       PI_MAX(look->tick_ns, recorder->plan.events[recorder->roster.wall_event].interval);
}

/* The wait that it was seen in has ended since the last look. Gives the blocked time that is left.
 */
static int64_t end_rest(struct pi_recorder *recorder, struct pi_member *member,
			const struct pi_look *look)
{
	struct pi_wall_thread *thread = &member->wall;
	int64_t blocked = pi_look_remainder(look);
	uint64_t certain = (uint64_t)PI_MAX(PI_MIN((int64_t)look->calm_ns, blocked), 0);
	uint64_t until_ns = look->time_ns - look->gap_ns + certain;

	pi_wall_spend(recorder, member, thread->stack, thread->state, certain, PI_UNTIL(until_ns));
	/* With a single turn since, its wait for a CPU followed that wake-up. */
	if (look->grown.turns == 1)
		pi_wall_spend(recorder, member, thread->stack, PI_STATE_RUNNABLE,
			      look->grown.runnable_ns, PI_AT(until_ns));
	else
		thread->totals.runnable_owed_ns += look->grown.runnable_ns;
	return blocked - (int64_t)certain;
}

static void spend_blocked(struct pi_recorder *recorder, struct pi_member *member,
			  const struct pi_look *look, const struct pi_wall_stack *stack,
			  uint8_t state)
{
	struct pi_wall_totals *totals = &member->wall.totals;
	uint64_t owed = (uint64_t)PI_MAX(totals->blocked_owed_ns, 0);
	uint64_t share = look->changed ? PI_MIN(owed, largest_debt(recorder, look)) : owed;

	totals->blocked_owed_ns -= (int64_t)owed;
	pi_wall_spend(recorder, member, &pi_unknown_stack, PI_STATE_SLEEPING, owed - share,
		      PI_AT(look->time_ns - share));
	pi_wall_spend(recorder, member, stack, state, share, PI_AT(look->time_ns));
}

static void take_blocked(struct pi_recorder *recorder, struct pi_member *member,
			 const struct pi_look *look, const struct pi_poll *poll)
{
	struct pi_wall_thread *thread = &member->wall;
	struct pi_task_times times;

	thread->rests =
		pi_member_times(member, &times) && pi_task_times_equal(&times, &member->times);
	if (thread->rests)
		pi_wall_poll_confirm(&thread->memory, poll);
	/* A copy of a stack that has moved is right if it is one that we know. */
	thread->stack = poll->stack->confirmed ? poll->stack : &pi_unknown_stack;
	thread->state = poll->state;

	spend_blocked(recorder, member, look, thread->stack, thread->state);
}

void pi_wall_totals_look(struct pi_recorder *recorder, struct pi_member *member,
			 const struct pi_look *look)
{
	struct pi_wall_thread *thread = &member->wall;
	struct pi_wall_totals *totals = &thread->totals;
	struct pi_poll poll;

	if (thread->rests && !look->changed) {
		totals->rested_ns += look->gap_ns;
		return;
	}
	pi_wall_totals_write(recorder, member, false);
	totals->blocked_owed_ns +=
		thread->rests ? end_rest(recorder, member, look) : pi_look_remainder(look);
	totals->runnable_owed_ns += thread->rests ? 0 : look->grown.runnable_ns;
	thread->running_owed_ns +=
		(int64_t)(look->grown.running_ns - look->grown.running_ns / RUNNING_TOLERANCE);
	thread->rests = false;
	if (look->grown.turns > 0)
		pi_roster_want_detail(&recorder->roster, look->gap_ns / look->grown.turns);
	if (!look->may_take_stack || !pi_wall_poll(recorder, member, &poll))
		return;
	if (poll.is_blocked) {
		take_blocked(recorder, member, look, &poll);
		totals->rested_until_ns = look->time_ns;
		return;
	}
	/* The interrupt that wakes us also ends a short sleep that is nearly over. */
	if (poll.stack && look->grown.turns > 0)
		spend_blocked(recorder, member, look, poll.stack, poll.stack->state);
	if (poll.stack)
		pi_wall_spend(recorder, member, poll.stack, PI_STATE_RUNNABLE,
			      totals->runnable_owed_ns, PI_AT(look->time_ns));
	else
		thread->queued_ns += totals->runnable_owed_ns;
	totals->runnable_owed_ns = 0;
}

void pi_wall_totals_write(struct pi_recorder *recorder, struct pi_member *member, bool last_time)
{
	struct pi_wall_thread *thread = &member->wall;
	struct pi_wall_totals *totals = &thread->totals;

	totals->rested_until_ns += totals->rested_ns;
	pi_wall_spend(recorder, member, thread->stack ?: &pi_unknown_stack, thread->state,
		      totals->rested_ns, PI_UNTIL(totals->rested_until_ns));
	totals->rested_ns = 0;
	if (last_time)
		thread->queued_ns += totals->runnable_owed_ns;
}
