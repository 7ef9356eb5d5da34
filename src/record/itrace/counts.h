/* counts.h: how often a thread ran each block on each call path. They go into the recording as
 * samples that weigh one instruction each, so every report on samples is exact for a trace. */
#ifndef PI_RECORD_ITRACE_COUNTS_H
#define PI_RECORD_ITRACE_COUNTS_H

#include "record/itrace/blocks.h"

/* One block on one path. A cell that makes a call is the path of the callee's cells. */
struct pi_path_cell {
	const struct pi_named_block *named;
	uint64_t runs;
	uint32_t parent;
	uint32_t next[2]; /* the cells that came after it last */
	uint32_t depth;
};

/* A zeroed one is empty. Cell 0 is the empty path. */
struct pi_counts_by_path {
	PI_VECTOR(struct pi_path_cell) cells;
	struct pi_map places;
	uint32_t last;
};

uint32_t pi_cell_search(struct pi_counts_by_path *counts, uint32_t parent,
			const struct pi_named_block *named);

/* The cell that comes next, for a block that has a number. 0 when memory is out. */
static inline uint32_t pi_cell_next(struct pi_counts_by_path *counts, uint32_t parent,
				    const struct pi_named_block *named)
{
	const struct pi_path_cell *cells = counts->cells.items;

	if (counts->last) {
		const uint32_t *next = cells[counts->last].next;
		uint32_t guess = next[cells[next[1]].named == named];
		if (cells[guess].named == named && cells[guess].parent == parent)
			return counts->last = guess;
	}
	return pi_cell_search(counts, parent, named);
}

/* Adds samples like `model` for what ran since the last call. False when memory is out. */
bool pi_counts_write(struct pi_counts_by_path *counts, struct pi_writer *writer,
		     const struct pi_record *model);

void pi_counts_clear(struct pi_counts_by_path *counts);

#endif
