/*
 * kernel_copy.h: unwinds the kernel's copy of a user stack. That has 64 KB at most, and stops at
 * the first page that was never touched.
 */
#ifndef PI_KERNEL_COPY_H
#define PI_KERNEL_COPY_H

#include "recorder/subjects.h"

/* Appends the frames to the recorder's list. The sample must be of the current round. */
enum pi_stack_status pi_unwind_kernels_copy(struct pi_recorder *recorder,
					    struct pi_subject *subject,
					    const struct pi_perf_record *sample);

#endif
