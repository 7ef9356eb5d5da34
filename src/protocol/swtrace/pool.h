/*
 * pool.h: the trace buffer, a file of blocks that threads claim. Nobody ever waits for anybody.
 *
 * A claim draws a ticket, and ticket t is for block t % count. All changes of hands go through the
 * block's state word. Its owner marks it busy for the length of one hook; at any other time it may
 * be taken away, and the owner then claims another. So an idle or ended thread holds nothing back,
 * and one that is stopped in mid-hook holds one block, whose earlier hooks can still be read.
 *
 * Nothing in the file is trusted: every index is checked against sizes that the process keeps.
 */
#ifndef PI_PROTOCOL_SWTRACE_POOL_H
#define PI_PROTOCOL_SWTRACE_POOL_H

#include "format/record.h"
#include "protocol/swtrace/page.h"

#define PI_SWTRACE_POOL_PREFIX PI_SWTRACE_FILE_PREFIX "buffer-"

#define PI_BLOCK_SIZE 4096
#define PI_BLOCK_CELLS 250
#define PI_DROP_COUNTERS 32
#define PI_HOOK_NAME_SIZE 16

#define PI_HOOK_METRICS (PI_HOOK_CPU_NS | PI_HOOK_PAGE_FAULTS | PI_HOOK_SWITCHES)

enum pi_block_phase {
	PI_BLOCK_FREE,
	PI_BLOCK_CLAIMED, /* and not yet fit to be read */
	PI_BLOCK_IDLE,
	PI_BLOCK_BUSY,
	PI_BLOCK_OVERFLOW, /* the rest of a large hook that begins in the block before */
};

/* A state word is the sum of a phase and multiples of these. */
#define PI_STATE_CELL (UINT64_C(1) << 4)
#define PI_STATE_HOOK (UINT64_C(1) << 12)
#define PI_STATE_TICKET (UINT64_C(1) << 20)

static inline unsigned pi_state_phase(uint64_t state)
{
	return state % PI_STATE_CELL;
}

static inline unsigned pi_state_cells(uint64_t state)
{
	return state % PI_STATE_HOOK / PI_STATE_CELL;
}

static inline unsigned pi_state_hooks(uint64_t state)
{
	return state % PI_STATE_TICKET / PI_STATE_HOOK;
}

static inline uint64_t pi_state_ticket(uint64_t state)
{
	return state / PI_STATE_TICKET;
}

/* A hook is this cell, then its metrics if it has any, then its data. */
struct pi_cell {
	uint64_t stamp; /* the major, plus multiples of the two below */
	int32_t minor;
	int32_t value; /* or the size of the data */
};

#define PI_STAMP_PARTS (UINT64_C(1) << 8)
#define PI_STAMP_NS (UINT64_C(1) << 12) /* since the block's first_ns */

struct pi_hook_metrics {
	_Alignas(sizeof(struct pi_cell)) uint64_t cpu_ns;
	uint64_t page_faults, switches;
};

static inline size_t pi_hook_cells(unsigned parts, uint32_t data_size)
{
	size_t metrics_size = parts & PI_HOOK_METRICS ? sizeof(struct pi_hook_metrics) : 0;

	return 1 + (metrics_size + data_size + sizeof(struct pi_cell) - 1) / sizeof(struct pi_cell);
}

struct pi_block_owner {
	uint32_t pid, tid, parent;
	uint32_t pid_space; /* the inode of its pid namespace; 0 if unknown */
	char process_name[PI_HOOK_NAME_SIZE], thread_name[PI_HOOK_NAME_SIZE];
};

struct pi_block {
	_Atomic uint64_t state;
	uint64_t first_ns;
	uint64_t anchor_ticks, anchor_ns; /* one moment by both clocks */
	struct pi_block_owner owner;
	uint64_t cells_taken; /* by a stream, which could not free the block */
	_Alignas(sizeof(struct pi_cell)) struct pi_cell cells[PI_BLOCK_CELLS];
};

/* Takes the room of one block. What is often written is kept apart from what is often read. */
struct pi_pool_header {
	_Alignas(64) _Atomic uint64_t floor; /* lower tickets have been discarded */
	_Alignas(64) _Atomic uint64_t head;  /* the next ticket */
	_Atomic uint64_t reusable;	     /* lower tickets need their blocks no more */
	_Atomic uint64_t overwritten;	     /* hooks */
	_Atomic uint64_t streamed_drops;     /* those that a stream has told of */
	struct {
		_Alignas(64) _Atomic uint64_t count;
	} drops[PI_DROP_COUNTERS];
};

/* One process's view. */
struct pi_hook_pool {
	struct pi_pool_header *header;
	struct pi_block *blocks;
	uint32_t count;
	bool wraps;
	uint64_t generation;
	uint64_t tick_scale;
	uint64_t anchor_life; /* the ticks for which an anchor is good; 0 if ticks are of no use */
};

/* Makes the file. Returns 0 or -errno. */
PI_MUST_CHECK int pi_hook_pool_create(int dir, uint64_t generation, uint32_t blocks,
				      struct pi_err *err);

/* Fills in where the pool of `pool->generation` is. Async-signal-safe if `err` is NULL. */
PI_MUST_CHECK int pi_hook_pool_map(struct pi_hook_pool *pool, int dir, struct pi_err *err);

/* Accepts one that was never mapped. */
void pi_hook_pool_unmap(struct pi_hook_pool *pool);
static inline void pi_hook_pool_unmap_cleanup(struct pi_hook_pool *pool)
{
	pi_hook_pool_unmap(pool);
}

static inline size_t pi_hook_pool_bytes(const struct pi_hook_pool *pool)
{
	return ((size_t)pool->count + 1) * PI_BLOCK_SIZE;
}

static inline struct pi_block *pi_ticket_block(const struct pi_hook_pool *pool, uint64_t ticket)
{
	return &pool->blocks[ticket % pool->count];
}

void pi_hook_pool_discard(const struct pi_hook_pool *pool);

uint64_t pi_hook_pool_drops(const struct pi_hook_pool *pool);

/* The hooks that it holds. */
uint64_t pi_hook_pool_hooks(const struct pi_hook_pool *pool);

/* These two are async-signal-safe. */
uint32_t pi_own_pid_space(void);
bool pi_block_owner_is_dead(const struct pi_block *block);

#endif
