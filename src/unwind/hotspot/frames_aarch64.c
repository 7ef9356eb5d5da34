#include "unwind/hotspot/frames.h"

#include "unwind/hotspot/hotspot.h"

/* None of this is reached: an unsupported JVM contains no address, and has no recipe. */
bool pi_frames_entry_offset(struct pi_memory *memory __attribute__((unused)),
			    uint64_t barrier __attribute__((unused)), uint32_t *offset)
{
	*offset = 0;
	return false;
}

enum pi_step pi_hotspot_step(struct pi_hotspot *jvm __attribute__((unused)),
			     struct pi_walk *walk __attribute__((unused)))
{
	return PI_STEP_FAILED;
}

bool pi_frames_has_return_barrier(const uint8_t *code __attribute__((unused)),
				  size_t size __attribute__((unused)))
{
	return false;
}
