/*
 * check_inference FILE STRIDE: at every STRIDE-th instruction of a library, compares what we infer
 * from the code with the compiler's own call frame information. Prints the counts as JSON.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "../programs/work.h"
#include "unwind/dwarf/cfi_aarch64.h"
#include "unwind/dwarf/inference_aarch64.h"

static uint32_t fetch(void *elf, uint64_t address)
{
	uint32_t instruction;

	return pi_elf_read(elf, address, &instruction, sizeof(instruction)) ? instruction : 0;
}

/* A register may be both saved and still intact, so only what both rows state is compared. */
static bool agrees(const struct pi_cfi_row *stated, struct pi_cfi_row *inferred)
{
	inferred->columns[PI_LR] = inferred->columns[PI_PC];
	for (int i = 0; i <= PI_LR; i++) {
		const struct pi_cfi_column *ours = &inferred->columns[i],
					   *theirs = &stated->columns[i];
		if (ours->how == PI_CFI_AT_OFFSET && theirs->how == PI_CFI_AT_OFFSET &&
		    ours->number != theirs->number)
			return false;
	}
	return stated->cfa_register != inferred->cfa_register ||
	       stated->cfa_offset == inferred->cfa_offset;
}

int main(int argc, char **argv)
{
	unsigned tried = 0, inferred = 0, wrong = 0;
	struct pi_elf *elf;
	struct pi_err err;

	CHECK(argc == 3 && pi_elf_open(open(argv[1], O_RDONLY), "", argv[1], &elf, &err) == 0);
	uint64_t stride = strtoul(argv[2], NULL, 10) * PI_INSTRUCTION;
	for (uint64_t pc = stride, word; pi_elf_read(elf, pc, &word, sizeof(word)); pc += stride) {
		struct pi_cfi_row stated, ours;
		struct pi_fde fde;
		bool after_call = pi_is_call(fetch(elf, pc - PI_INSTRUCTION));
		if (!pi_elf_fde_at(elf, pc - after_call, &fde) ||
		    !pi_cfi_row_at(&fde, pc - after_call, &stated))
			continue;
		tried++;
		if (!pi_infer_row(fetch, elf, pc, after_call, &ours))
			continue;
		inferred++;
		if (!agrees(&stated, &ours)) {
			wrong++;
			fprintf(stderr, "differs at %#" PRIx64 "\n", pc);
		}
	}
	printf("{ \"tried\": %u, \"inferred\": %u, \"wrong\": %u }\n", tried, inferred, wrong);
	return 0;
}
