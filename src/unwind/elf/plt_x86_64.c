#include "unwind/elf/plt.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOV_TO_R11D "\x41\xbb"
#define BND_PREFIX "\xf2"
#define JMP_RIP_RELATIVE "\xff\x25"
#define NOP "\x90"
#define TWO_BYTE_NOP "\x66\x90"

static bool skip(struct pi_cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && memcmp(code->at, bytes, size) == 0 &&
	       pi_cursor_take(code, size);
}

static bool decode(struct pi_elf_layout *layout, const struct pi_elf_part *table, uint64_t offset,
		   uint64_t size, struct pi_plt_entry *entry)
{
	offset -= offset % size;
	struct pi_cursor code = pi_elf_part_cursor(layout, table, offset, size);

	skip(&code, ENDBR64);
	if (skip(&code, MOV_TO_R11D)) /* the mold linker passes the entry's number so */
		pi_cursor_take(&code, 4);
	skip(&code, BND_PREFIX);
	if (!skip(&code, JMP_RIP_RELATIVE))
		return false;

	int64_t distance = (int32_t)pi_cursor_fixed(&code, 4);
	entry->address = table->address + offset;
	entry->size = size;
	entry->slot = entry->address + size - code.left + (uint64_t)distance;
	/* The padding tells a short entry from the first half of a long one. */
	return !code.failed && (size == 16 || skip(&code, TWO_BYTE_NOP) || skip(&code, NOP));
}

/* The code must tell an entry's size, as not every linker sets sh_entsize. */
bool pi_plt_decode(struct pi_elf_layout *layout, const struct pi_elf_part *table, uint64_t offset,
		   struct pi_plt_entry *entry)
{
	return decode(layout, table, offset, 8, entry) || decode(layout, table, offset, 16, entry);
}
