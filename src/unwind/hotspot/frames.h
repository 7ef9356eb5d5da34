/* frames.h: what the files of cpu/ provide for each CPU. */
#ifndef PI_UNWIND_HOTSPOT_FRAMES_H
#define PI_UNWIND_HOTSPOT_FRAMES_H

#include "base/error.h"
#include "unwind/hotspot/hotspot.h"

struct pi_site;

/* Where a JavaThread has its ContinuationEntry, by the code of the return barrier. */
bool pi_frames_entry_offset(struct pi_memory *memory, uint64_t barrier, uint32_t *offset);

/* Whether the return barrier is somewhere in this code. */
bool pi_frames_has_return_barrier(const uint8_t *code, size_t size);

bool pi_is_return_barrier(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc);

/* Sets the slots and registers of interpreted frames. Returns 0, -EAGAIN while the JVM has no
 * interpreter yet, or why its frames are not understood. */
int pi_frames_describe(struct pi_hotspot *jvm, struct pi_err *err);

/* Adds the interpreted frame, which may be half built, and moves to its caller. */
enum pi_step pi_step_any_frame(struct pi_hotspot *jvm, struct pi_walk *walk);

/* Both move to the caller of a site whose frames have been added. */
enum pi_step pi_step_compiled(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			      struct pi_walk *walk);
enum pi_step pi_step_stub(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			  struct pi_walk *walk);

#endif
