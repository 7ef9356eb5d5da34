#include "record/sources/offcpu/wall_poll.h"

#include "record/core/targets.h"
#include "record/sources/cpu/unsampled.h"
#include "record/sources/offcpu/thread_table.h"

/* The first copy is short, since it counts only if the thread stays still for it. */
#define FIRST_COPY ((size_t)8 << 10)
#define LARGEST_COPY ((size_t)8 << 20)

/* Places that are further apart than this are on different stacks. */
#define FARTHEST_SITE ((size_t)256 << 10)

static struct pi_stack copy_stack(struct pi_thread_table *table, struct pi_process *process,
				  uint64_t sp, size_t size)
{
	pi_stack_copy *copy = &table->stack_copy;
	size_t copied =
		pi_vector_reserve(copy, size)
			? pi_memory_gather(&process->memory, &(struct iovec){ (void *)sp, size }, 1,
					   copy->items, size)
			: 0;

	return (struct pi_stack){ .pieces = { { sp, copied, copy->items } } };
}

static enum pi_stack_status unwind_from(struct pi_thread_table *table, struct pi_process *process,
					struct pi_wait_site site, const struct pi_stack *stack)
{
	struct pi_regs regs = { .known = UINT64_C(1) << PI_PC | UINT64_C(1) << PI_SP };

	regs.r[PI_SP] = site.sp;
	regs.r[PI_PC] = site.pc;
	table->recording->frames.count = 0;
	return pi_unwind(process, &regs, stack, &table->recording->frames).status;
}

/* We do not know where the stack ends, so we copy more only if the walk needs it. */
static enum pi_stack_status unwind_blocked(struct pi_thread_table *table, struct pi_target *target,
					   struct pi_poll_memory *memory,
					   struct pi_stack_poll *poll)
{
	for (size_t size = PI_MAX(memory->copy_size, FIRST_COPY);; size *= 4) {
		struct pi_stack stack = copy_stack(table, target->process, poll->site.sp, size);
		poll->to_ns = pi_now();

		enum pi_stack_status status = unwind_from(
			table, pi_target_process(table->recording, target), poll->site, &stack);
		if (status == PI_STACK_WHOLE)
			memory->copy_size = (uint32_t)size;
		if (status != PI_STACK_TRUNCATED || stack.pieces[0].size < size ||
		    size >= LARGEST_COPY)
			return status;
	}
}

/* Takes a walk from a place where the thread is no longer. Up to the first frame that differs from
 * the stack that was there, its return addresses are still those of the thread's callers. */
static struct pi_wall_stack *shared_callers(struct pi_thread_table *table,
					    const struct pi_wall_stack *known)
{
	struct pi_names *names = table->recording->modules.names;
	pi_frame_list *frames = &table->recording->frames;
	size_t count = 1;

	while (count < PI_MIN(known->depth, frames->count) &&
	       known->frames[count - 1] == frames->items[frames->count - count])
		count++;
	if (count >= frames->count)
		return NULL;
	memmove(frames->items + 1, frames->items + frames->count - count,
		count * sizeof(*frames->items));
	frames->items[0] = pi_unsampled_frame(names, PI_UNSAMPLED_KERNEL_FRAME);
	frames->count = count + 1;
	return frames->items[0] ? pi_wall_stack_of(table, PI_STACK_WHOLE, true) : NULL;
}

static struct pi_wall_stack *find_known_site(struct pi_thread_table *table,
					     struct pi_target *target,
					     const struct pi_poll_memory *memory,
					     struct pi_stack_poll *poll)
{
	const struct pi_wait_site *sites = memory->sites;
	uint64_t lowest = sites[0].sp, highest = lowest;

	for (size_t i = 1; i < PI_WAIT_SITES; i++) {
		if (sites[i].sp - sites[0].sp + FARTHEST_SITE < 2 * FARTHEST_SITE) {
			lowest = PI_MIN(lowest, sites[i].sp);
			highest = PI_MAX(highest, sites[i].sp);
		}
	}
	poll->from_ns = pi_now();
	struct pi_stack stack = { 0 };
	if (lowest)
		stack = copy_stack(table, target->process, lowest,
				   highest - lowest + memory->copy_size);
	poll->to_ns = pi_now();
	for (size_t i = 0; i < PI_WAIT_SITES && sites[i].sp; i++) {
		enum pi_stack_status status = unwind_from(
			table, pi_target_process(table->recording, target), sites[i], &stack);
		size_t depth = table->recording->frames.count;
		struct pi_wall_stack *known = pi_wall_stack_of(table, status, false);
		if (status != PI_STACK_WHOLE)
			continue;
		if (known && known->confirmed)
			return known;
		table->recording->frames.count = depth;
		struct pi_wall_stack *near =
			sites[i].stack ? shared_callers(table, sites[i].stack) : NULL;
		table->recording->frames.count = 0;
		if (near && (!poll->near || near->depth > poll->near->depth))
			poll->near = near;
	}
	return NULL;
}

/* Returns false for a thread that runs or has ended. */
static bool state_of(char letter, uint8_t *state)
{
	*state = letter == 'D'			  ? PI_STATE_DISK
		 : letter == 'T' || letter == 't' ? PI_STATE_STOPPED
						  : PI_STATE_SLEEPING;
	return !strchr("RZX", letter);
}

bool pi_wall_poll(struct pi_thread_table *table, struct pi_thread_entry *entry,
		  struct pi_stack_poll *poll)
{
	struct pi_target *target = pi_map_get(&table->recording->targets, entry->pid);
	struct pi_poll_memory *memory = &entry->wall.memory;
	enum pi_stack_status walked = PI_STACK_TRUNCATED;
	struct pi_task_status status;
	struct pi_regs regs;

	*poll = (struct pi_stack_poll){ 0 };
	int rc = pi_task_blocked_regs_since((pid_t)entry->pid, (pid_t)entry->tid, &regs,
					    &poll->from_ns);
	if (target && rc == -EAGAIN) {
		poll->stack = find_known_site(table, target, memory, poll);
		return true;
	}
	if (!target || (rc < 0 && rc != -EPERM))
		return false;
	poll->to_ns = pi_now();
	if (rc == -EPERM) {
		target->process->memory.error = EPERM;
	} else if (regs.r[PI_SP]) {
		poll->site = (struct pi_wait_site){ .sp = regs.r[PI_SP], .pc = regs.r[PI_PC] };
		walked = unwind_blocked(table, target, memory, poll);
	}

	/* A short wait is over by now, and then gets the state that was seen at its stack
	 * before. */
	bool exists = pi_task_status((pid_t)entry->pid, (pid_t)entry->tid, &status);
	bool still_blocked = exists && state_of(status.state, &poll->state);
	poll->stack =
		pi_wall_stack_of(table, exists && status.of_kernel ? PI_STACK_WHOLE : walked, true);
	if (!exists || !poll->stack || strchr("ZX", status.state) ||
	    (rc == -EPERM && !still_blocked))
		return false;
	pi_target_thread(target, entry->tid, status.name);
	poll->is_blocked = true;
	if (rc == 0)
		pi_native_lock_seen(table, entry, poll->stack, pi_futex_call_of(&regs),
				    poll->from_ns);
	if (still_blocked && table->depth.is_on &&
	    (poll->kernel = pi_wall_poll_kernel(table, entry)))
		poll->to_ns = pi_now();
	if (!still_blocked)
		poll->state = poll->stack->state;
	return true;
}

void pi_wall_poll_confirm(struct pi_poll_memory *memory, const struct pi_stack_poll *poll)
{
	size_t at = 0;

	if (!poll->is_blocked)
		return;
	poll->stack->confirmed = true;
	if (poll->kernel && poll->stack->depth > 0)
		poll->stack->kernel = poll->kernel;
	if (poll->state != PI_STATE_STOPPED)
		poll->stack->state = poll->state;
	if (poll->stack->status != PI_STACK_WHOLE || !poll->site.sp)
		return;
	while (at + 1 < PI_WAIT_SITES &&
	       (memory->sites[at].sp != poll->site.sp || memory->sites[at].pc != poll->site.pc))
		at++;

	struct pi_wait_site site =
		memory->sites[at].sp == poll->site.sp ? memory->sites[at] : poll->site;
	site.pc = poll->site.pc;
	site.stack = poll->stack;
	memmove(memory->sites + 1, memory->sites, at * sizeof(*memory->sites));
	memory->sites[0] = site;
}

void pi_wall_poll_on_sample(struct pi_poll_memory *memory, const struct pi_wall_stack *sample)
{
	uint32_t deepest = 0;

	for (size_t i = 0; i < PI_WAIT_SITES; i++) {
		const struct pi_wall_stack *known = memory->sites[i].stack;
		uint32_t shared = 0;
		while (known && shared + 1 < PI_MIN(known->depth, sample->depth) &&
		       known->frames[shared] == sample->frames[shared])
			shared++;
		deepest = PI_MAX(deepest, shared);
	}
	if (deepest > 0)
		memory->own_calls[memory->samples++ % PI_OWN_CALLS] = sample->frames[deepest];
}

bool pi_wall_poll_is_in_own_code(const struct pi_poll_memory *memory,
				 const struct pi_stack_poll *poll)
{
	uint32_t call = poll->near->frames[poll->near->depth - 2];

	for (size_t i = 0; i < PI_OWN_CALLS; i++)
		if (memory->own_calls[i] == call)
			return true;
	return false;
}
