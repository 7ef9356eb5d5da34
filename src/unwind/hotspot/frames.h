/* frames.h: the CPU's part of this folder, which also defines pi_hotspot_step(). */
#ifndef PI_UNWIND_HOTSPOT_FRAMES_H
#define PI_UNWIND_HOTSPOT_FRAMES_H

#include "base/error.h"
#include "sys/memory.h"

/* 0, or why Java frames cannot be unwound on this CPU. */
int pi_frames_supported(struct pi_err *err);

/* Where a JavaThread has its ContinuationEntry, by the code of the return barrier. */
bool pi_frames_entry_offset(struct pi_memory *memory, uint64_t barrier, uint32_t *offset);

/* Whether the return barrier is somewhere in this code. */
bool pi_frames_has_return_barrier(const uint8_t *code, size_t size);

#endif
