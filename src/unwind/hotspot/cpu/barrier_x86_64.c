/* Recognises the return barrier of virtual threads. */
#include <string.h>

#include "unwind/hotspot/frames.h"
#include "unwind/hotspot/sites.h"

/* The return barrier starts so: `mov rsp, [r15 + the offset of the thread's entry]`. */
#define LOAD_ENTRY "\x49\x8b\xa7"
#define LARGEST_JAVA_THREAD 0x4000

bool pi_frames_entry_offset(struct pi_memory *memory, uint64_t barrier, uint32_t *offset)
{
	uint8_t code[sizeof(LOAD_ENTRY) - 1];

	return pi_memory_read(memory, barrier, code, sizeof(code)) &&
	       memcmp(code, LOAD_ENTRY, sizeof(code)) == 0 &&
	       pi_memory_read(memory, barrier + sizeof(code), offset, sizeof(*offset));
}

bool pi_frames_has_return_barrier(const uint8_t *code, size_t size)
{
	const size_t opcode = sizeof(LOAD_ENTRY) - 1;

	for (size_t at = 0; at + opcode + sizeof(uint32_t) <= size; at++) {
		uint32_t offset;
		memcpy(&offset, code + at + opcode, sizeof(offset));
		if (memcmp(code + at, LOAD_ENTRY, opcode) == 0 && offset < LARGEST_JAVA_THREAD)
			return true;
	}
	return false;
}

bool pi_is_return_barrier(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc)
{
	return site->blob->resumes &&
	       memcmp(pi_site_code(jvm, site, pc), LOAD_ENTRY, sizeof(LOAD_ENTRY) - 1) == 0;
}
