/* instructions_aarch64.h: the instructions with which HotSpot builds and drops frames. */
#ifndef PI_UNWIND_HOTSPOT_CPU_INSTRUCTIONS_AARCH64_H
#define PI_UNWIND_HOTSPOT_CPU_INSTRUCTIONS_AARCH64_H

#include "unwind/dwarf/inference_aarch64.h"
#include "unwind/hotspot/callers.h"

#define PUSH_RECORD 0xa9bf7bfd	 /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfd	 /* ldp x29, x30, [sp], #16 */
#define MOVE_FP_TO_SP 0x910003bf /* mov sp, x29 */
#define RETURN 0xd65f03c0

#define SP_FIELD 31

/* How many instructions pi_site_code() has on either side of the pc. */
#define WINDOW ((int)(PI_CODE_WINDOW / PI_INSTRUCTION))

static inline uint32_t instruction_at(const uint8_t *code, int index)
{
	uint32_t instruction;

	memcpy(&instruction, code + index * (ptrdiff_t)PI_INSTRUCTION, sizeof(instruction));
	return instruction;
}

static inline unsigned target_of(uint32_t instruction)
{
	return instruction & 31;
}

static inline unsigned base_of(uint32_t instruction)
{
	return instruction >> 5 & 31;
}

/* The constant of an add or a sub, without its sign. */
static inline uint32_t amount_of(uint32_t instruction)
{
	return (instruction >> 10 & 0xfff) << 12 * (instruction >> 22 & 1);
}

/* Of an ldp or stp of two general registers. */
static inline int32_t pair_offset_of(uint32_t instruction)
{
	return (((int32_t)(instruction >> 15 & 0x7f) ^ 0x40) - 0x40) * 8;
}

static inline unsigned second_of(uint32_t instruction)
{
	return instruction >> 10 & 31;
}

/* Whether the next instruction does not run after this one. */
static inline bool is_jump(uint32_t instruction)
{
	return !pi_is_call(instruction) &&
	       ((instruction & 0xfc000000) == 0x14000000 ||	      /* b */
		(instruction & 0xfe000000) == 0xd6000000 ||	      /* br, ret */
		instruction >> 24 == 0xd4 || instruction >> 16 == 0); /* brk, dcps, udf */
}

/* The guess that the return address is still in the link register, and the frame pointer as the
 * caller left it. */
static inline bool try_link(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t caller_sp)
{
	const uint64_t *r = walk->regs.r;

	return walk->interrupted && (walk->regs.known >> PI_LR & 1) &&
	       pi_try_caller(jvm, walk,
			     (struct pi_caller){ pi_plain_return_address(r[PI_LR]),
						 PI_MAX(caller_sp, r[PI_SP]), r[PI_FP] });
}

#endif
