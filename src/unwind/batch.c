#include "unwind/batch.h"

#include "base/worker.h"
#include "unwind/fast_walk.h"
#include "unwind/last_walk.h"
#include "unwind/runtime.h"

#define PREFETCHED_STACK 4096
/* A longer list is freed after use, so that a few deep stacks do not leave every list large. */
#define LONGEST_KEPT_LIST 1024

bool pi_walk_batch_add(struct pi_walk_batch *batch, struct pi_process *process, uint32_t tid,
		       const struct pi_regs *regs, const struct pi_stack *stack)
{
	if (!pi_vector_extend(&batch->walks, batch->count + 1) ||
	    !pi_vector_reserve(&batch->stuck, batch->count + 1))
		return false;

	struct pi_batched_walk *added = &batch->walks.items[batch->count++];
	added->process = process;
	added->walk = (struct pi_walk){ .stack = stack, .regs = *regs, .interrupted = true };
	added->tid = tid;
	added->frames.count = 0;
	added->steps_left = pi_walk_step_limit(stack);
	return true;
}

static void go_fast(struct pi_batched_walk *walk)
{
	if (pi_walk_fast(walk->process, &walk->walk, &walk->result))
		walk->steps_left = 0;
}

struct share {
	struct pi_batched_walk **begin, **end;
};

/* A walk would wait for memory at each frame. So a stack is loaded two walks ahead, and the steps
 * that its words lead to are loaded one walk ahead. */
static void *begin_walks(void *context)
{
	const struct share *share = context;

	for (struct pi_batched_walk **walk = share->begin; walk < share->end; walk++) {
		const struct pi_stack_piece *later =
			share->end - walk > 2 ? walk[2]->walk.stack->pieces : NULL;

		if (share->end - walk > 1)
			pi_walk_prefetch(walk[1]->process, &walk[1]->walk.regs,
					 walk[1]->walk.stack);
		for (size_t at = 0; later && at < PI_MIN(later->size, PREFETCHED_STACK); at += 64)
			__builtin_prefetch(later->bytes + at);
		go_fast(*walk);
	}
	return NULL;
}

/* Samples that have the same last walk go to the same thread. */
static void begin_on_threads(struct pi_walk_batch *batch, size_t threads)
{
	struct pi_worker workers[PI_MOST_WALKING_THREADS] = { 0 };
	struct share shares[PI_MOST_WALKING_THREADS];
	struct pi_batched_walk **next = batch->stuck.items;

	for (size_t i = threads; i-- > 0;) {
		shares[i].begin = next;
		for (size_t k = 0; k < batch->count; k++)
			if (batch->walks.items[k].tid % PI_LAST_WALKS % threads == i)
				*next++ = &batch->walks.items[k];
		shares[i].end = next;
		if (i > 0)
			pi_worker_start(&workers[i], begin_walks, &shares[i]);
		else
			begin_walks(&shares[i]);
	}
	for (size_t i = 1; i < threads; i++)
		pi_worker_finish(&workers[i]);
}

/* Takes a slow step in each of the first few walks, which are of one process. Returns how many. */
static size_t step_together(struct pi_batched_walk *const *stuck, size_t count)
{
	struct pi_process *process = stuck[0]->process;
	struct pi_walk *in_runtime[PI_PREPARED_WALKS];
	size_t taken = 0, prepared = 0;

	for (; taken < count && stuck[taken]->process == process && prepared < PI_PREPARED_WALKS;
	     taken++) {
		struct pi_batched_walk *walk = stuck[taken];

		/* Another walk may have filled in the step meanwhile. */
		go_fast(walk);
		if (walk->steps_left > 0 &&
		    pi_process_is_runtime_code(process, walk->walk.regs.r[PI_PC]))
			in_runtime[prepared++] = &walk->walk;
	}
	if (prepared > 0)
		process->runtime->prepare(process->runtime_state, in_runtime, prepared);
	for (size_t i = 0; i < taken; i++) {
		struct pi_batched_walk *walk = stuck[i];

		if (walk->steps_left > 0)
			walk->steps_left = pi_walk_slow(process, &walk->walk, &walk->result)
						   ? 0
						   : walk->steps_left - 1;
	}
	return taken;
}

void pi_walk_batch_run(struct pi_walk_batch *batch, size_t threads)
{
	struct pi_batched_walk **stuck = batch->stuck.items;
	size_t count = batch->count;

	for (size_t i = 0; i < count; i++) {
		struct pi_batched_walk *walk = &batch->walks.items[i];

		walk->walk.frames = &walk->frames;
		walk->walk.last = pi_last_walk_of(&walk->process->steps, walk->tid);
	}
	begin_on_threads(batch, PI_MIN(threads, PI_MOST_WALKING_THREADS));
	for (size_t i = 0; i < count; i++)
		stuck[i] = &batch->walks.items[i];
	while (count > 0) {
		size_t left = 0;

		for (size_t i = 0; i < count; i++)
			if (stuck[i]->steps_left > 0)
				stuck[left++] = stuck[i];
		count = left;
		for (size_t done = 0; done < count;)
			done += step_together(stuck + done, count - done);
	}
}

struct pi_unwound pi_walk_batch_take(struct pi_batched_walk *walk, pi_frame_list *frames)
{
	struct pi_unwound result = walk->result;
	size_t count = PI_MIN(walk->frames.count, PI_MAX_DEPTH - frames->count);

	if (!pi_vector_reserve(frames, frames->count + count))
		count = 0;
	if (count > 0)
		memcpy(frames->items + frames->count, walk->frames.items,
		       count * sizeof(*frames->items));
	if (count < walk->frames.count)
		result.status = PI_STACK_TRUNCATED;
	result.depth = frames->count + PI_MIN(result.depth, count);
	frames->count += count;
	if (walk->frames.capacity > LONGEST_KEPT_LIST) {
		free(walk->frames.items);
		walk->frames = (pi_frame_list){ 0 };
	}
	return result;
}

void pi_walk_batch_clear(struct pi_walk_batch *batch)
{
	for (size_t i = 0; i < batch->walks.count; i++)
		free(batch->walks.items[i].frames.items);
	free(batch->walks.items);
	free(batch->stuck.items);
	*batch = (struct pi_walk_batch){ 0 };
}
