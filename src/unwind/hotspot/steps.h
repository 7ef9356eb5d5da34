/* steps.h: ways out of compiled methods and stubs that are the same on each CPU. */
#ifndef PI_UNWIND_HOTSPOT_STEPS_H
#define PI_UNWIND_HOTSPOT_STEPS_H

#include "unwind/hotspot/callers.h"

/* What a slow path may push: all registers, the widest vector registers included. */
#define PI_LARGEST_SPILL 4096

/* Leaves a frame of `size` bytes at a call that the compiler has described, and caches the step. */
bool pi_leave_described(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc, uint32_t size,
			struct pi_walk *walk);

/* Leaves the stub through which native code has called Java. */
enum pi_step pi_step_entry_frame(struct pi_hotspot *jvm, struct pi_site *site,
				 struct pi_walk *walk);

/* Slow paths, such as a collector's barriers, push registers below the method's frame. */
enum pi_step pi_step_above_spills(struct pi_hotspot *jvm, const struct pi_blob *blob,
				  struct pi_walk *walk);

/* The guess that the frame pointer is set, less than `largest` above the stack pointer. */
bool pi_try_frame_pointer(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t largest);

/* Callers of a stub's own frame that no test of Java frames passes: the JVM's code, and the
 * interpreter, to which frames return that deoptimisation has not filled yet. */
bool pi_try_other_callers(struct pi_hotspot *jvm, struct pi_walk *walk);

/* Whether the slot holds an address in generated code, which `pc` then gets. */
bool pi_holds_generated(struct pi_hotspot *jvm, const struct pi_walk *walk, uint64_t slot,
			uint64_t *pc);

bool pi_returns_to_native(struct pi_hotspot *jvm, uint64_t pc);

#endif
