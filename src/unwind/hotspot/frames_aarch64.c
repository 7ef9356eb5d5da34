#include "unwind/hotspot/frames.h"

/* None of this is reached: an unsupported JVM contains no address, and has no virtual threads. */
bool pi_frames_entry_offset(struct pi_memory *memory PI_UNUSED, uint64_t barrier PI_UNUSED,
			    uint32_t *offset)
{
	*offset = 0;
	return false;
}

bool pi_is_return_barrier(struct pi_hotspot *jvm PI_UNUSED, struct pi_site *site PI_UNUSED,
			  uint64_t pc PI_UNUSED)
{
	return false;
}

void pi_frames_describe(struct pi_hotspot *jvm PI_UNUSED)
{
}

enum pi_step pi_step_interpreted(struct pi_hotspot *jvm PI_UNUSED, struct pi_walk *walk PI_UNUSED)
{
	return PI_STEP_FAILED;
}

enum pi_step pi_step_compiled(struct pi_hotspot *jvm PI_UNUSED, struct pi_site *site PI_UNUSED,
			      uint64_t pc PI_UNUSED, struct pi_walk *walk PI_UNUSED)
{
	return PI_STEP_FAILED;
}

enum pi_step pi_step_stub(struct pi_hotspot *jvm PI_UNUSED, struct pi_site *site PI_UNUSED,
			  uint64_t pc PI_UNUSED, struct pi_walk *walk PI_UNUSED)
{
	return PI_STEP_FAILED;
}

bool pi_frames_has_return_barrier(const uint8_t *code PI_UNUSED, size_t size PI_UNUSED)
{
	return false;
}
