#include "unwind/moved_code.h"

#define PROBES 8
#define PROBE_SIZE 64

bool pi_is_moved_code(struct pi_process *process, const struct pi_mapping *mapping,
		      const struct pi_mapping *file)
{
	struct pi_elf *elf = file->module ? file->module->elf : NULL;
	uint64_t start, end;
	unsigned same = 0, different = 0;

	if (!elf || !pi_elf_code_range(elf, &start, &end))
		return false;
	start = PI_MAX(start + file->bias, mapping->start);
	end = PI_MIN(end + file->bias, mapping->end);
	if (start + PROBE_SIZE > end)
		return false;
	for (uint64_t i = 0; i < PROBES; i++) {
		uint64_t address = start + (end - start - PROBE_SIZE) / (PROBES - 1) * i;
		uint8_t ours[PROBE_SIZE], theirs[PROBE_SIZE];
		if (!pi_memory_gather(&process->memory,
				      &(struct iovec){ (void *)address, PROBE_SIZE }, 1, theirs,
				      PROBE_SIZE))
			return pi_elf_is_program(elf);
		if (!pi_elf_read(elf, address - file->bias, ours, PROBE_SIZE))
			continue;
		/* Zeros say nothing, since the copy may still be under way. */
		for (size_t at = 0; at < PROBE_SIZE; at++) {
			same += theirs[at] && theirs[at] == ours[at];
			different += theirs[at] && theirs[at] != ours[at];
		}
	}
	/* A debugger or a tracer may have patched a few places. */
	return same + different == 0 ? pi_elf_is_program(elf) : same > 8 * different;
}
