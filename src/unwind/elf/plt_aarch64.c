#include "unwind/elf/plt.h"

#define INSTRUCTION UINT64_C(4)
#define LONGEST_ENTRY (6 * INSTRUCTION)

static bool is_adrp_x16(uint64_t instruction)
{
	return (instruction & 0x9f00001f) == 0x90000010;
}

static bool is_ldr_x17_from_x16(uint64_t instruction)
{
	return (instruction & 0xffc003ff) == 0xf9400211;
}

static uint64_t adrp_page(uint64_t instruction, uint64_t address)
{
	uint64_t pages = (instruction >> 5 & 0x7ffff) << 2 | (instruction >> 29 & 3);
	uint64_t sign = 1 << 20;

	return ((address >> 12) + (pages ^ sign) - sign) << 12;
}

/* An entry is: [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716;] br x17. */
bool pi_plt_decode(struct pi_elf_layout *layout, const struct pi_elf_part *table, uint64_t offset,
		   struct pi_plt_entry *entry)
{
	const uint64_t bti_c = 0xd503245f;

	offset -= offset % INSTRUCTION;
	for (uint64_t back = 0; back < LONGEST_ENTRY && back <= offset; back += INSTRUCTION) {
		uint64_t start = offset - back;
		struct pi_cursor code = pi_elf_part_cursor(layout, table, start, 3 * INSTRUCTION);
		uint64_t adrp = pi_cursor_fixed(&code, INSTRUCTION);
		if (adrp == bti_c) {
			adrp = pi_cursor_fixed(&code, INSTRUCTION);
			start += INSTRUCTION;
		}
		uint64_t ldr = pi_cursor_fixed(&code, INSTRUCTION);
		if (!is_adrp_x16(adrp) || !is_ldr_x17_from_x16(ldr))
			continue;
		entry->address = table->address + offset - back;
		entry->size = PI_MAX(4 * INSTRUCTION, back + INSTRUCTION);
		entry->slot = adrp_page(adrp, table->address + start) + (ldr >> 10 & 0xfff) * 8;
		return true;
	}
	return false;
}
