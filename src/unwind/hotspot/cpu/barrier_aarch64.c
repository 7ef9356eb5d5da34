/* Recognises the return barrier of virtual threads. It starts with `ldr x8, [x28 + the offset of
 * the thread's entry]; mov sp, x8`. */
#include "unwind/hotspot/cpu/instructions_aarch64.h"
#include "unwind/hotspot/frames.h"

#define BARRIER_SIZE (2 * PI_INSTRUCTION)

static bool is_barrier(const uint8_t *code)
{
	return (instruction_at(code, 0) & 0xffc003ff) == 0xf9400388 &&
	       instruction_at(code, 1) == 0x9100011f;
}

bool pi_frames_entry_offset(struct pi_memory *memory, uint64_t barrier, uint32_t *offset)
{
	uint8_t code[BARRIER_SIZE];

	if (!pi_memory_read(memory, barrier, code, sizeof(code)) || !is_barrier(code))
		return false;
	*offset = (instruction_at(code, 0) >> 10 & 0xfff) * 8;
	return true;
}

bool pi_frames_has_return_barrier(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at + BARRIER_SIZE <= size; at += PI_INSTRUCTION)
		if (is_barrier(code + at))
			return true;
	return false;
}

bool pi_is_return_barrier(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc)
{
	return site->blob->resumes && is_barrier(pi_site_code(jvm, site, pc));
}
