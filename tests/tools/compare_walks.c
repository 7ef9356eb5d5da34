/* Linked with --wrap into a copy of pinspect, which then walks each stack a second time, without
 * the step cache, and says at its exit how many walks differed. */
#include <stdio.h>

#include "unwind/batch.h"

static size_t walks, different;

static void print_frames(const struct pi_process *process, const uint32_t *frames, size_t count)
{
	const struct pi_names *names = process->modules->names;

	for (size_t i = 0; i < count; i++) {
		const struct pi_frame *frame = pi_names_frame(names, frames[i]);

		fprintf(stderr, "%s#%u;",
			pi_names_string(names, pi_names_function(names, frame->function)->name),
			frames[i]);
	}
	fputc('\n', stderr);
}

static void compare(const struct pi_batched_walk *fast, const struct pi_walk *start)
{
	struct pi_process *process = fast->process;
	pi_frame_list frames = { 0 };

	process->steps.is_off = true;
	struct pi_unwound slow = pi_unwind(process, &start->regs, start->stack, &frames);
	process->steps.is_off = false;

	bool is_same = slow.status == fast->result.status && frames.count == fast->frames.count;
	for (size_t i = 0; is_same && i < frames.count; i++)
		is_same = frames.items[i] == fast->frames.items[i];
	walks++;
	if (!is_same && different++ < 5) {
		print_frames(process, fast->frames.items, fast->frames.count);
		print_frames(process, frames.items, frames.count);
	}
	free(frames.items);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
typeof(pi_walk_batch_run) __real_pi_walk_batch_run;

void __wrap_pi_walk_batch_run(struct pi_walk_batch *batch, size_t threads)
{
	PI_CLEANUP(free) struct pi_walk *starts = calloc(batch->count + 1, sizeof(*starts));

	for (size_t i = 0; i < batch->count; i++)
		starts[i] = batch->walks.items[i].walk;
	__real_pi_walk_batch_run(batch, threads);
	for (size_t i = 0; i < batch->count; i++)
		compare(&batch->walks.items[i], &starts[i]);
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((destructor)) static void tell(void)
{
	fprintf(stderr, "%zu of %zu walks differ\n", different, walks);
}
