/* blocks.h: the blocks of a trace, each named once while its process lives. */
#ifndef PI_RECORD_ITRACE_BLOCKS_H
#define PI_RECORD_ITRACE_BLOCKS_H

#include "format/block_calls.h"
#include "format/branch_trace.h"
#include "format/writer.h"
#include "protocol/itrace/instruction.h"
#include "unwind/walk.h"

struct pi_named_block {
	struct pi_code_block block; /* its number is 0 until it is in the recording */
	const uint32_t *frames;
	uint16_t first_frame[PI_BLOCK_INSTRUCTIONS + 1]; /* of each instruction, outermost first */
	bool opens_window;
};

/* Set the names and, if there is one, the window's function; zero the rest. */
struct pi_blocks {
	struct pi_names *names;
	const char *window;
	struct pi_map by_hash;
	struct pi_arena arena;
	struct pi_branch_codec codec;
	pi_frame_list frames;
	uint32_t numbered;
};

/* NULL when memory is out, or the bytes are too many for a block. */
struct pi_named_block *pi_blocks_add(struct pi_blocks *blocks, struct pi_process *process,
				     uint64_t address, const uint8_t *bytes, size_t size);

/* The first `count` instructions of a block, at least 1. NULL when memory is out. */
struct pi_named_block *pi_blocks_shorten(struct pi_blocks *blocks,
					 const struct pi_named_block *whole, unsigned count);

/* Numbers the block and adds its record. False when memory is out. */
bool pi_blocks_store(struct pi_blocks *blocks, struct pi_named_block *named,
		     struct pi_writer *writer, uint64_t time_ns);

void pi_blocks_clear(struct pi_blocks *blocks);

#endif
