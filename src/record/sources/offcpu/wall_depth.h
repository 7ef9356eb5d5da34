/* wall_depth.h: what a wait has beyond its stack in user mode: the kernel's frames, and the thread
 * that ended it. A zeroed struct adds neither. */
#ifndef PI_RECORD_SOURCES_OFFCPU_WALL_DEPTH_H
#define PI_RECORD_SOURCES_OFFCPU_WALL_DEPTH_H

#include "record/core/source.h"
#include "record/sources/cpu/kernel_frames.h"
#include "record/sources/offcpu/wall_stacks.h"

struct pi_wall_depth {
	bool is_on;
	struct pi_kernel_frames kernel_frames;
	uint32_t woken_offset, leaving_offset; /* of the ids in the two tracepoints */
	bool in_namespace;
	struct pi_map tids; /* ours, by the id in the first PID namespace, if that is another */
	pi_frame_list frames;
};

void pi_wall_depth_open(struct pi_wall_depth *depth, const struct pi_plan *plan);
void pi_wall_depth_release(struct pi_wall_depth *depth);

/* The source's `find_traced`. Without the tracepoints, wall has no wakers. */
int pi_wall_find_wakeups(struct pi_perf_event events[PI_MAX_TRACED_EVENTS], struct pi_err *err);

void pi_wall_on_tracepoint(struct pi_thread_table *table, const struct pi_target *target,
			   const struct pi_perf_record *hit);

/* These return the kernel's frames as a stack of their own, or NULL. */
const struct pi_wall_stack *pi_wall_kernel_stack_of(struct pi_thread_table *table,
						    const struct pi_perf_record *sample);
const struct pi_wall_stack *pi_wall_poll_kernel(struct pi_thread_table *table,
						const struct pi_thread_entry *entry);

/* Extends the frames of a blocked thread's sample. They last until the next call. */
void pi_wall_deepen(struct pi_thread_table *table, const struct pi_thread_entry *entry,
		    const struct pi_wall_stack *stack, struct pi_sample_record *sample);

#endif
