/* hotspot.h: unwinds and symbolizes the code that a HotSpot JVM generated, by reading its
 * memory. */
#ifndef PI_UNWIND_HOTSPOT_HOTSPOT_H
#define PI_UNWIND_HOTSPOT_HOTSPOT_H

#include "protocol/continuation_offsets.h"
#include "unwind/runtime.h"

struct pi_hotspot;

extern const struct pi_runtime pi_hotspot_runtime;

/* The process's JVM, or NULL. */
static inline struct pi_hotspot *pi_hotspot_of(const struct pi_process *process)
{
	return process->runtime == &pi_hotspot_runtime ? process->runtime_state : NULL;
}

bool pi_hotspot_is_understood(const struct pi_hotspot *jvm);

/* Where the JVM keeps virtual threads. NULL while it starts, and for one that exports too
 * little. */
const struct pi_continuation_offsets *pi_hotspot_offsets(struct pi_hotspot *jvm);

#endif
