/* kernel_frames.h: symbolizes the kernel's part of a stack. A zeroed struct has no symbols. */
#ifndef PI_RECORD_SOURCES_CPU_KERNEL_FRAMES_H
#define PI_RECORD_SOURCES_CPU_KERNEL_FRAMES_H

#include "unwind/walk.h"

struct pi_kernel_frames {
	struct pi_kernel_symbols *symbols;
	struct pi_map frames; /* by address; clear it when the names change */
};

void pi_kernel_frames_open(struct pi_kernel_frames *kernel);
void pi_kernel_frames_release(struct pi_kernel_frames *kernel);

/* Returns 0 when memory is out. */
uint32_t pi_kernel_frame_named(struct pi_names *names, const char *name, size_t length);

/* Appends the frames of a call chain, innermost first. Returns whether it is delivering a
 * signal. */
bool pi_kernel_frames_add(struct pi_kernel_frames *kernel, struct pi_names *names,
			  const uint64_t *pcs, size_t depth, pi_frame_list *frames);

/* Whether these frames are within the agent's signal handler, which makes calls of its own. */
bool pi_frames_in_handler(const struct pi_names *names, const pi_frame_list *frames);

#endif
