/* thread_state.h: what unwinding works on: a thread's registers and a copy of its stack. */
#ifndef PI_SYS_THREAD_STATE_H
#define PI_SYS_THREAD_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/machine.h"

#if PI_MACHINE == EM_X86_64
#include "sys/registers_x86_64.h"
#else
#include "sys/registers_aarch64.h"
#endif

struct pi_regs {
	uint64_t r[PI_REGS];
	uint64_t known; /* a bit for each register whose value is right for this frame */
};

struct pi_stack_piece {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

/* The frames that a Java virtual thread had in the heap. The bytes are the size of each chunk in 64
 * bits, and then the frames of each, innermost first. */
struct pi_frozen {
	uint64_t entry; /* the address of the carrier's entry frame; 0 if none is known */
	const uint8_t *bytes;
	uint32_t size, chunks;
	bool whole;
};

/* The second piece is the thread's own stack when it was running on its signal stack. */
struct pi_stack {
	struct pi_stack_piece pieces[2];
	struct pi_frozen frozen;
};

static inline bool pi_piece_has(const struct pi_stack_piece *piece, uint64_t low, uint64_t high)
{
	return low >= piece->address && high >= low && high - piece->address <= piece->size;
}

/* The piece has that word. */
static inline uint64_t pi_piece_word(const struct pi_stack_piece *piece, uint64_t address)
{
	uint64_t word;

	memcpy(&word, piece->bytes + (address - piece->address), sizeof(word));
	return word;
}

static inline bool pi_stack_word(const struct pi_stack *stack, uint64_t address, uint64_t *word)
{
	for (int i = 0; i < 2; i++) {
		const struct pi_stack_piece *piece = &stack->pieces[i];
		uint64_t offset = address - piece->address;
		if (offset < piece->size && piece->size - offset >= sizeof(*word)) {
			memcpy(word, piece->bytes + offset, sizeof(*word));
			return true;
		}
	}
	return false;
}

enum pi_step {
	PI_STEP_OK,
	PI_STEP_END,	  /* this is the thread's first frame */
	PI_STEP_NO_STACK, /* the caller lies outside the copy */
	PI_STEP_FAILED,
};

#endif
