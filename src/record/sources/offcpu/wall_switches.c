/*
 * Context switches tell exactly when each wait began and ended. Its stack comes from the kernel's
 * sample of the switch, where that is permitted, or from a poll that falls inside it.
 *
 * Neither catches every wait, and polls favour long ones. So a wait that was not seen takes the
 * stack of the thread's latest one that was, of the same kind and about the same length.
 */
#include "base/random.h"
#include "format/vitals.h"
#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"

/* Each class of waits is twice as long as the one before. */
#define SHORTEST_CLASS_NS (16 * PI_US)
#define CLASSES 14

/* A stack stands for other waits for this long, and for some more of their lengths. */
#define STAND_IN_NS PI_SECOND
#define STAND_IN_LENGTHS 20

/* Frugal polls miss most of the waits of a thread that lives less than this. */
#define NEW_THREAD_NS (100 * PI_MS)

/* A long wait that was missed is guessed only from at least EXAMPLES others. */
#define LONG_WAIT_NS (30 * PI_MS)
#define EXAMPLES 3

/* Our own work seldom makes a wait longer than this. */
#define DISTURBED_WAIT_NS (4 * PI_MS)

/* A wait is kept from the file for this long, since only its end tells who ends it. */
#define WAKER_PATIENCE_NS (2 * PI_SECOND)

/* The kernel reports a switch just after it has sampled it. */
#define SAME_SWITCH_NS PI_MS

struct class
{
	const struct pi_wall_stack *stack;
	uint64_t seen_ns;
	uint64_t unsampled_ns, unsampled_until_ns; /* of waits that have no stack yet */
	uint32_t examples;
	uint8_t state;
};

/* Waits in one place often have very nearly one length, which tells them from others of a class. So
 * does the length of the time slice before them, which our own work on that CPU does not change. */
#define FINER 8
#define SHORTEST_TIMESLICE_NS (32 * PI_US)
#define TIMESLICE_CLASSES 4

struct pi_wait_classes {
	struct class blocked[CLASSES], preempted[CLASSES];
	struct pi_similar_wait similar[PI_SIMILAR_WAITS];
};

/* In place of a stack: the thread was preempted in its own code, which its next sample will
 * show. */
static const struct pi_wall_stack in_own_code = { .is_own_code = true };

void pi_wall_switches_forget_stacks(struct pi_wall_switches *switches)
{
	switches->next_stack = NULL;
	switches->ended_in = switches->last_call = switches->last_near = NULL;
	switches->poll.from_ns = 0;
	for (size_t i = 0; switches->classes && i < CLASSES; i++)
		switches->classes->blocked[i].stack = switches->classes->preempted[i].stack = NULL;
	if (switches->classes)
		memset(switches->classes->similar, 0, sizeof(switches->classes->similar));
}

static struct class *class_of(struct pi_wall_switches *switches, uint64_t length_ns)
{
	size_t index = 0;

	if (!switches->classes && !(switches->classes = calloc(1, sizeof(*switches->classes))))
		return NULL;
	while (index + 1 < CLASSES && length_ns >= SHORTEST_CLASS_NS << (index + 1))
		index++;
	return (switches->activity == PI_PREEMPTED ? switches->classes->preempted
						   : switches->classes->blocked) +
	       index;
}

static void spend(struct pi_thread_table *table, struct pi_thread_entry *entry,
		  const struct pi_wall_stack *stack, uint8_t state, uint64_t ns,
		  struct pi_wall_time time)
{
	if (stack->is_own_code)
		pi_wall_await_sample(&entry->wall, stack->depth ? stack : NULL, ns);
	else
		pi_wall_spend(table, entry, stack, state, ns, time);
}

/* No record tells when a thread was woken. schedstat has the sum of its waits for a CPU, and what
 * its preemptions leave of that is shared among its wake-ups. */
static uint64_t queue_share(struct pi_thread_entry *entry, uint64_t length_ns)
{
	struct pi_wall_switches *switches = &entry->wall.switches;
	struct pi_task_times now;

	if (switches->timeslices_ahead <= 0 && pi_thread_entry_times(entry, &now)) {
		if (now.timeslices >= switches->counted.timeslices &&
		    now.runnable_ns >= switches->counted.runnable_ns) {
			switches->timeslices_ahead =
				(int64_t)(now.timeslices - switches->counted.timeslices);
			switches->queue_owed_ns +=
				(int64_t)(now.runnable_ns - switches->counted.runnable_ns);
		}
		switches->counted = now;
	}

	int64_t share = switches->activity == PI_PREEMPTED
				? (int64_t)length_ns
				: PI_MAX(switches->queue_owed_ns, 0) /
					  PI_MAX(switches->timeslices_ahead, 1);
	share = PI_MIN(share, (int64_t)length_ns);
	switches->queue_owed_ns -= share;
	switches->timeslices_ahead--;
	return (uint64_t)share;
}

/* With `is_fine` false, all lengths of an octave have one key. */
static uint16_t similarity_key(const struct pi_wall_switches *switches, uint64_t length_ns,
			       bool is_fine)
{
	int octave = 63 - __builtin_clzll(length_ns | FINER);
	uint64_t step =
		is_fine ? length_ns >> (octave - __builtin_ctz(FINER)) & (FINER - 1) : FINER;
	uint64_t timeslice = 0;

	while (timeslice + 1 < TIMESLICE_CLASSES &&
	       switches->timeslice_ns >= SHORTEST_TIMESLICE_NS << 2 * timeslice)
		timeslice++;
	return (uint16_t)((((uint64_t)octave * (FINER + 1) + step) * TIMESLICE_CLASSES +
			   timeslice) *
				  2 +
			  (switches->activity == PI_PREEMPTED));
}

/* Returns the stack for a wait of this class that ends now, or NULL. Sets *seen_ns to the end of
 * the wait that the stack is from. Remembers a wait whose stack was seen. */
static const struct pi_wall_stack *find_stack(struct pi_thread_table *table,
					      struct pi_thread_entry *entry, struct class *class,
					      uint64_t end_ns, uint64_t *seen_ns)
{
	struct pi_wall_thread *thread = &entry->wall;
	uint64_t length_ns = end_ns - thread->switches.since_ns;

	*seen_ns = end_ns;
	if (!class || thread->stack == &pi_unknown_stack)
		return thread->stack;
	/* Our threads take a CPU to poll or to fetch a sample, which lengthens the very waits that
	 * we see. Such waits are poor examples. */
	if (thread->stack && table->recording->perf.paces_switches &&
	    length_ns < DISTURBED_WAIT_NS && end_ns > thread->switches.undisturbed_until_ns)
		return thread->stack;

	bool is_new = table->recording->plan.is_frugal &&
		      end_ns - thread->switches.born_ns < NEW_THREAD_NS;
	struct pi_similar_wait *similar =
		is_new ? table->stacks.of_new_threads : thread->switches.classes->similar;
	const uint16_t keys[] = { similarity_key(&thread->switches, length_ns, true),
				  similarity_key(&thread->switches, length_ns, false) };
	if (thread->stack) {
		for (size_t i = 0; i < PI_COUNT(keys); i++)
			similar[keys[i] % PI_SIMILAR_WAITS] =
				(struct pi_similar_wait){ thread->stack, end_ns, entry->pid,
							  keys[i], thread->state };
		spend(table, entry, thread->stack, thread->state, class->unsampled_ns,
		      PI_AT(end_ns - 1));
		*class = (struct class){ .stack = thread->stack,
					 .seen_ns = end_ns,
					 .examples = class->examples + 1,
					 .state = thread->state };
		return thread->stack;
	}
	/* Samples of switches catch enough of the many short waits, but few of the long ones. */
	if (!table->recording->perf.paces_switches || length_ns >= PI_MS)
		pi_thread_table_want_detail(table, length_ns);
	for (size_t i = 0; i < PI_COUNT(keys) && length_ns < LONG_WAIT_NS; i++) {
		const struct pi_similar_wait *similar_wait = &similar[keys[i] % PI_SIMILAR_WAITS];
		if (similar_wait->stack && similar_wait->key == keys[i] &&
		    similar_wait->pid == entry->pid &&
		    end_ns - similar_wait->seen_ns < STAND_IN_NS / 2) {
			thread->state = similar_wait->state;
			*seen_ns = similar_wait->seen_ns;
			return similar_wait->stack;
		}
	}
	thread->state = class->state;
	*seen_ns = class->seen_ns;
	return end_ns - class->seen_ns < STAND_IN_NS + STAND_IN_LENGTHS * length_ns &&
			       (length_ns < LONG_WAIT_NS || class->examples >= EXAMPLES)
		       ? class->stack
		       : NULL;
}

static void mark_wait(struct pi_recording *recording, const struct pi_thread_entry *entry,
		      const char *name, uint64_t end_ns)
{
	struct pi_record task = {
		.time_ns = entry->wall.switches.since_ns,
		.pid = entry->pid,
		.tid = entry->tid,
		.task_begin = { .name = pi_recording_string(recording, name),
				.domain = pi_recording_string(recording, PI_VITALS_DOMAIN),
				.kind = PI_TASK_EVENT },
	};

	pi_recording_add_span(recording, task, end_ns);
}

static void end_wait(struct pi_thread_table *table, struct pi_thread_entry *entry, uint64_t end_ns,
		     bool got_cpu)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_switches *switches = &thread->switches;
	uint64_t length_ns = end_ns - switches->since_ns,
		 left_ns = end_ns - switches->spent_until_ns;
	uint64_t queued_ns = got_cpu ? queue_share(entry, length_ns) : 0;
	struct class *class = class_of(switches, length_ns);

	if (switches->activity == PI_PREEMPTED) {
		queued_ns = left_ns;
		thread->state = PI_STATE_RUNNABLE;
	}

	uint64_t seen_ns;
	const struct pi_wall_stack *stack = find_stack(table, entry, class, end_ns, &seen_ns);
	/* A thread is preempted anywhere, so another wait's stack is true only at that one's
	 * time. */
	if (stack && seen_ns < end_ns && switches->activity == PI_PREEMPTED) {
		spend(table, entry, stack, PI_STATE_RUNNABLE, left_ns,
		      PI_AT(PI_MAX(seen_ns - 1, table->recording->file_began_ns)));
		return;
	}
	if (!stack && class && length_ns < LONG_WAIT_NS) {
		class->unsampled_ns += left_ns;
		class->unsampled_until_ns = end_ns;
		return;
	}
	if (!stack) {
		stack = switches->activity == PI_PREEMPTED ? &in_own_code : &pi_unknown_stack;
		thread->state = PI_STATE_SLEEPING;
	}
	if (switches->short_owed_ns > 0 && stack->depth > 0 && switches->activity == PI_BLOCKED) {
		pi_wall_spend(table, entry, stack, PI_STATE_RUNNING,
			      (uint64_t)switches->short_owed_ns, PI_AT(switches->spent_until_ns));
		switches->short_owed_ns = 0;
	}
	if (stack->notable && switches->activity == PI_BLOCKED)
		mark_wait(table->recording, entry, stack->notable, end_ns);
	queued_ns = PI_MIN(queued_ns, left_ns);
	switches->ended_in = stack;
	spend(table, entry, stack, thread->state, left_ns - queued_ns,
	      PI_UNTIL(end_ns - queued_ns));
	switches->ended_in = NULL;
	spend(table, entry, stack, PI_STATE_RUNNABLE, queued_ns, PI_UNTIL(end_ns));
}

static void count_running(struct pi_wall_thread *thread, uint64_t until_ns)
{
	uint64_t ns = until_ns - thread->switches.spent_until_ns;

	thread->running_owed_ns += (int64_t)ns;
	thread->switches.on_cpu_ns += (double)ns;
	thread->switches.spent_until_ns = until_ns;
}

/* No poll fits into a short time slice. What its samples lack was spent on the way from one wait
 * into the next, which gets that time. */
static void set_aside_if_short(struct pi_wall_thread *thread)
{
	struct pi_wall_switches *switches = &thread->switches;
	int64_t unsampled_ns = (int64_t)(switches->timeslice_ns - switches->timeslice_sampled_ns);

	if (switches->timeslice_ns >= SHORTEST_TIMESLICE_NS || !thread->memory.sites[0].sp)
		return;
	switches->short_owed_ns += unsampled_ns;
	thread->running_owed_ns -= unsampled_ns;
	switches->on_cpu_ns -= (double)switches->timeslice_ns;
	switches->sampled_ns -= (double)switches->timeslice_sampled_ns;
}

/* The part of the thread's recent kernel time that polls have found in known calls. */
static double share_in_calls(const struct pi_wall_switches *switches)
{
	double in_kernel =
		switches->polls * (1 - switches->sampled_ns / PI_MAX(switches->on_cpu_ns, 1));

	return switches->last_call ? switches->polls_in_calls /
					     PI_MAX(PI_MAX(in_kernel, switches->polls_in_calls), 1)
				   : 0;
}

/* Where the kernel may not be sampled, what the samples lack of the running time was spent
 * there. */
static void spend_kernel_time(struct pi_thread_table *table, struct pi_thread_entry *entry,
			      uint64_t time_ns)
{
	struct pi_wall_thread *thread = &entry->wall;
	const struct pi_wall_switches *switches = &thread->switches;
	int64_t owed_ns = thread->running_owed_ns - (int64_t)table->cpu_period_ns;

	if (owed_ns <= 0 || !(switches->last_call || switches->last_near))
		return;

	uint64_t known_ns = (uint64_t)((double)owed_ns * share_in_calls(switches));
	thread->running_owed_ns -= owed_ns;
	pi_wall_spend(table, entry, switches->last_call, PI_STATE_RUNNING, known_ns,
		      PI_AT(time_ns));
	pi_wall_spend(table, entry, switches->last_near ?: &pi_unknown_stack, PI_STATE_RUNNING,
		      (uint64_t)owed_ns - known_ns, PI_AT(time_ns));
}

/* The stack for a poll that found no call in which the thread has blocked. */
static const struct pi_wall_stack *preempted_near(const struct pi_wall_thread *thread,
						  const struct pi_stack_poll *poll,
						  bool kernel_mode)
{
	if (!poll->near)
		return &in_own_code;
	poll->near->is_own_code = kernel_mode || pi_wall_poll_is_in_own_code(&thread->memory, poll);
	return poll->near;
}

/* Where a thread does its own work, only the polls that its samples do not explain count. */
static bool may_be_in_kernel(struct pi_thread_table *table, struct pi_wall_thread *thread,
			     const struct pi_stack_poll *poll)
{
	struct pi_wall_switches *switches = &thread->switches;

	if (!poll->near || !pi_wall_poll_is_in_own_code(&thread->memory, poll))
		return true;
	switches->polls_in_own_code++;

	double explained = switches->polls * switches->sampled_ns / PI_MAX(switches->on_cpu_ns, 1);
	double draw = (double)(pi_random(&table->seed) % 1000) / 1000;
	return draw * switches->polls_in_own_code > explained;
}

/* Uses the pending poll, during and since which the thread has not switched. */
static void take_poll(struct pi_thread_table *table, struct pi_thread_entry *entry)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_switches *switches = &thread->switches;
	struct pi_stack_poll poll = switches->poll;

	switches->poll.from_ns = 0;
	/* The poll is the kernel's own word, so it overrules a preemption: we may have missed the
	 * first switches of a new thread. */
	if (switches->activity != PI_ON_CPU && poll.is_blocked)
		switches->activity = PI_BLOCKED;
	if (switches->activity == PI_BLOCKED && poll.stack) {
		pi_wall_poll_confirm(&thread->memory, &poll);
		thread->stack = poll.stack;
		thread->state = poll.is_blocked ? poll.state : poll.stack->state;
	}
	if (switches->activity == PI_PREEMPTED && !thread->stack)
		thread->stack = poll.stack
					?: preempted_near(thread, &poll,
							  table->recording->plan.kernel_mode);
	if (switches->activity == PI_BLOCKED || switches->activity == PI_NO_SWITCH_YET ||
	    table->recording->plan.kernel_mode)
		return;
	/* A poll that takes the thread's CPU finds it as it ran, but a long wait is no sample of
	 * that. */
	if (switches->activity == PI_PREEMPTED &&
	    poll.from_ns - switches->since_ns > SAME_SWITCH_NS / 4)
		return;
	switches->polls++;
	switches->polls_in_calls += poll.stack != NULL;
	if (poll.stack)
		switches->last_call = poll.stack;
	else if (may_be_in_kernel(table, thread, &poll) || !switches->last_near)
		switches->last_near = poll.near;
	spend_kernel_time(table, entry, poll.to_ns);
}

/* Switches were lost, so of the time since the last one we know only what samples tell. */
static void skip_to(struct pi_thread_table *table, struct pi_thread_entry *entry, uint64_t time_ns)
{
	struct pi_wall_thread *thread = &entry->wall;
	uint64_t ns = time_ns - thread->switches.spent_until_ns;
	uint64_t sampled_ns = PI_MIN(ns, (uint64_t)PI_MAX(-thread->running_owed_ns, 0));

	thread->running_owed_ns += (int64_t)sampled_ns;
	pi_wall_spend(table, entry, &pi_unknown_stack, PI_STATE_SLEEPING, ns - sampled_ns,
		      PI_UNTIL(time_ns));
}

static void change_to(struct pi_wall_thread *thread, enum pi_activity activity, uint64_t time_ns)
{
	thread->switches.activity = activity;
	thread->switches.since_ns = thread->switches.spent_until_ns = time_ns;
	thread->switches.may_have_missed = false;
	thread->switches.waker[0] = '\0';
	thread->switches.undisturbed_until_ns = 0;
	thread->stack = NULL;
	thread->is_idle = false;
}

void pi_wall_on_stack(struct pi_thread_table *table, struct pi_thread_entry *entry,
		      const struct pi_perf_record *sample)
{
	struct pi_target *target = pi_map_get(&table->recording->targets, entry->pid);

	if (!target || !sample->sample.regs.known || sample->sample.stack.pieces[0].size == 0)
		return;

	struct pi_unwound unwound =
		pi_recording_unwind(table->recording, pi_target_process(table->recording, target),
				    &sample->sample.regs, &sample->sample.stack);
	entry->wall.switches.next_stack = pi_wall_stack_of(table, unwound.status, true);
	entry->wall.switches.next_kernel = pi_wall_kernel_stack_of(table, sample);
	entry->wall.switches.next_call = pi_futex_call_of(&sample->sample.regs);
	entry->wall.switches.next_stack_ns = sample->time_ns;
	entry->wall.switches.next_moved_ns = sample->sample.moved_ns;
}

void pi_wall_on_switch(struct pi_thread_table *table, struct pi_thread_entry *entry,
		       const struct pi_perf_record *record)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_switches *switches = &thread->switches;
	bool arrives = record->type == PI_PERF_SWITCH_IN;

	/* The thread was listed after this switch. */
	if (record->time_ns < switches->spent_until_ns)
		return;
	if (switches->poll.from_ns && switches->poll.to_ns < record->time_ns &&
	    !switches->may_have_missed)
		take_poll(table, entry);
	else if (switches->poll.from_ns <= record->time_ns)
		switches->poll.from_ns = 0;

	if (switches->activity == PI_NO_SWITCH_YET)
		switches->activity = arrives ? PI_BLOCKED : PI_ON_CPU;
	if (switches->may_have_missed || arrives == (switches->activity == PI_ON_CPU))
		skip_to(table, entry, record->time_ns);
	else if (arrives)
		end_wait(table, entry, record->time_ns, true);
	else
		count_running(thread, record->time_ns);

	if (arrives && switches->activity == PI_BLOCKED)
		switches->woken_ns = record->time_ns;
	if (arrives ? switches->activity == PI_BLOCKED : !record->preempted)
		pi_native_lock_on_switch(&thread->lock, record->time_ns);

	uint64_t began_ns = switches->since_ns;
	change_to(thread,
		  arrives	      ? PI_ON_CPU
		  : record->preempted ? PI_PREEMPTED
				      : PI_BLOCKED,
		  record->time_ns);

	if (!arrives && switches->next_stack &&
	    record->time_ns - switches->next_stack_ns < SAME_SWITCH_NS) {
		/* Copying the stack has delayed the switch, which would make the wait seem
		 * shorter. */
		switches->since_ns = switches->next_stack_ns;
		switches->undisturbed_until_ns = switches->next_moved_ns;
		if (!record->preempted && switches->next_kernel)
			switches->next_stack->kernel = switches->next_kernel;
		if (!record->preempted)
			pi_native_lock_seen(table, entry, switches->next_stack, switches->next_call,
					    switches->since_ns);
		thread->stack = switches->next_stack;
		thread->state = switches->next_stack->state;
	}
	if (!arrives)
		switches->timeslice_ns = switches->since_ns - PI_MIN(began_ns, switches->since_ns);
	if (!arrives && !table->recording->plan.kernel_mode)
		set_aside_if_short(thread);
	switches->timeslice_sampled_ns = 0;
	switches->next_stack = NULL;
}

void pi_wall_switches_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
			       const struct pi_thread_delta *delta)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_switches *switches = &thread->switches;
	uint64_t drained_ns = PI_MAX(PI_MIN(table->recording->round_ns, delta->time_ns),
				     switches->spent_until_ns);

	if (!delta->may_take_stack)
		return;
	if (switches->may_have_missed && delta->changed) {
		skip_to(table, entry, drained_ns);
		change_to(thread, PI_NO_SWITCH_YET, drained_ns);
		switches->poll.from_ns = 0;
	}
	switches->may_have_missed = false;
	if (switches->poll.from_ns && switches->poll.to_ns <= drained_ns)
		take_poll(table, entry);
	/* Any switch that explains the thread's running time would have come by now. */
	if (switches->activity == PI_NO_SWITCH_YET && switches->ran_without_switch)
		switches->activity = PI_ON_CPU;
	switches->ran_without_switch =
		switches->activity == PI_NO_SWITCH_YET && delta->grown.running_ns > 0;
	if (switches->activity == PI_ON_CPU)
		count_running(thread, drained_ns);
	if (!table->recording->plan.kernel_mode && thread->memory.sites[0].sp &&
	    thread->running_owed_ns > 2 * (int64_t)table->cpu_period_ns)
		pi_thread_table_want_detail(table, 0);

	if (thread->is_idle || (table->recording->plan.kernel_mode &&
				switches->activity == PI_ON_CPU && delta->grown.timeslices == 0))
		return;
	if (table->recording->plan.kernel_mode && switches->activity != PI_NO_SWITCH_YET &&
	    drained_ns - switches->since_ns < DISTURBED_WAIT_NS &&
	    !pi_thread_table_draw_busy(table))
		return;
	if (!pi_wall_poll(table, entry, &switches->poll))
		switches->poll.from_ns = 0;
	/* A poll runs ahead of the records of mappings, so a partial stack must be seen twice. */
	thread->is_idle = switches->poll.from_ns && switches->poll.is_blocked &&
			  (switches->poll.stack->status == PI_STACK_WHOLE ||
			   switches->poll.stack == thread->stack);
}

/* Longer ones come first, since a wait that our poll has disturbed is the one that we see. */
static const struct class *nearest_seen(const struct class classes[CLASSES], size_t index)
{
	static const int steps[] = { 1, -1, 2, 3, 4, 5 };

	for (size_t i = 0; i < PI_COUNT(steps); i++) {
		size_t other = index + (size_t)steps[i];
		bool is_in_reach = other < CLASSES &&
				   (abs(steps[i]) == 1 || SHORTEST_CLASS_NS << other < PI_MS);

		if (is_in_reach && classes[other].stack &&
		    classes[other].seen_ns + STAND_IN_NS > classes[index].unsampled_until_ns)
			return &classes[other];
	}
	return NULL;
}

/* Waits of a class that was never seen borrow from one nearby, and else stay unknown. */
static void spend_unsampled(struct pi_thread_table *table, struct pi_thread_entry *entry,
			    struct class classes[CLASSES], bool preempted)
{
	for (size_t i = 0; i < CLASSES; i++) {
		struct class *class = &classes[i];
		const struct class *near = nearest_seen(classes, i);

		spend(table, entry,
		      near	  ? near->stack
		      : preempted ? &in_own_code
				  : &pi_unknown_stack,
		      preempted ? PI_STATE_RUNNABLE
		      : near	? near->state
				: PI_STATE_SLEEPING,
		      class->unsampled_ns, PI_AT(class->unsampled_until_ns - 1));
		class->unsampled_ns = 0;
	}
}

void pi_wall_switches_write(struct pi_thread_table *table, struct pi_thread_entry *entry,
			    bool last_time)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_wall_switches *switches = &thread->switches;
	uint64_t until_ns = last_time ? PI_MIN(entry->polled_ns, table->recording->round_ns)
				      : table->recording->round_ns;

	until_ns = PI_MAX(until_ns, switches->spent_until_ns);
	/* Nothing will confirm a last poll, but the thread was blocked before it and is still. */
	if (switches->poll.from_ns && !switches->may_have_missed &&
	    (switches->poll.to_ns <= until_ns ||
	     (last_time && switches->poll.is_blocked && switches->activity != PI_ON_CPU)))
		take_poll(table, entry);
	if (switches->activity == PI_ON_CPU) {
		count_running(thread, until_ns);
	} else if (last_time && switches->activity == PI_NO_SWITCH_YET) {
		skip_to(table, entry, until_ns);
	} else if (last_time) {
		end_wait(table, entry, until_ns, false);
	} else if (thread->stack && switches->activity == PI_BLOCKED &&
		   !switches->may_have_missed &&
		   (!table->depth.is_on || until_ns - switches->since_ns > WAKER_PATIENCE_NS)) {
		spend(table, entry, thread->stack, thread->state,
		      until_ns - switches->spent_until_ns, PI_UNTIL(until_ns));
		switches->spent_until_ns = until_ns;
	}
	if (switches->classes) {
		spend_unsampled(table, entry, switches->classes->blocked, false);
		spend_unsampled(table, entry, switches->classes->preempted, true);
	}
	thread->running_owed_ns += last_time ? switches->short_owed_ns : 0;
	spend_kernel_time(table, entry, until_ns);

	/* What the thread did a while ago says less about its calls than what it does now. */
	switches->on_cpu_ns /= 2;
	switches->sampled_ns /= 2;
	switches->polls /= 2;
	switches->polls_in_calls /= 2;
	switches->polls_in_own_code /= 2;
}
