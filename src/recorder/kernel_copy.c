#include "recorder/kernel_copy.h"

#include "capture/perf_decode.h"

/* Two samples further apart than this may share a frame and yet have other callers. */
#define NEIGHBOUR_NS (50 * PI_MS)

#define SMALLEST_PAGE 4096

/* The agent's sample of the same thread that is nearest in this round and has the missing part. */
static const struct pi_stack *find_rest_of_stack(const struct pi_recorder *recorder,
						 const struct pi_subject *subject,
						 const struct pi_perf_record *sample,
						 const struct pi_unwound *unwound)
{
	const struct pi_stack *best = NULL;
	uint64_t best_distance = NEIGHBOUR_NS;

	for (size_t i = 0; i < recorder->pending.count; i++) {
		const struct pi_agent_sample *other = &recorder->pending.items[i].agent;
		if (recorder->pending.items[i].subject != subject || other->tid != sample->tid)
			continue;
		uint64_t distance = (uint64_t)llabs((int64_t)(other->time_ns - sample->time_ns));
		if (distance < best_distance &&
		    pi_unwound_goes_on_in(unwound, &sample->sample.stack, &other->stack)) {
			best = &other->stack;
			best_distance = distance;
		}
	}
	return best;
}

/*
 * Reading a page that was never touched maps the shared page of zeros there, which takes no memory
 * and lets the kernel's later copies pass. What we read is not used: the thread has moved on.
 */
static void clear_the_way(pid_t pid, const struct pi_stack_piece *copy)
{
	struct iovec pages[PI_PERF_STACK_SIZE / SMALLEST_PAGE + 1];
	uint8_t bytes[PI_COUNT(pages)];
	size_t count = 0;

	for (uint64_t at = copy->size; at < PI_PERF_STACK_SIZE; at += SMALLEST_PAGE)
		pages[count++] = (struct iovec){ (void *)(copy->address + at), 1 };
	if (count > 0)
		pi_memory_gather(&(struct pi_memory){ .pid = pid }, pages, count, bytes, count);
}

enum pi_stack_status pi_unwind_kernels_copy(struct pi_recorder *recorder,
					    struct pi_subject *subject,
					    const struct pi_perf_record *sample)
{
	struct pi_stack stack = sample->sample.stack;
	size_t depth = recorder->frames.count;
	struct pi_unwound unwound =
		pi_unwind(subject->process, &sample->sample.regs, &stack, &recorder->frames);

	if (unwound.status != PI_STACK_TRUNCATED)
		return unwound.status;

	const struct pi_stack *rest = find_rest_of_stack(recorder, subject, sample, &unwound);
	if (!rest) {
		clear_the_way(subject->process->memory.pid, &stack.pieces[0]);
		return unwound.status;
	}
	/* A walk that has left a signal stack goes on in the thread's own. */
	const struct pi_stack_piece *own = &rest->pieces[1];
	stack.pieces[1] = unwound.last_sp - own->address < own->size ? *own : rest->pieces[0];
	recorder->frames.count = depth;
	return pi_unwind(subject->process, &sample->sample.regs, &stack, &recorder->frames).status;
}
