#include "agent/swtrace/claim.h"

/* Blocks are passed over only while they are busy, or if the pool is damaged. */
#define MOST_TRIES 256

static bool take(const struct pi_hook_pool *pool, uint64_t ticket)
{
	struct pi_block *block = pi_ticket_block(pool, ticket);
	uint64_t state = block->state;
	unsigned phase = pi_state_phase(state);
	bool wanted = phase != PI_BLOCK_FREE && pi_state_ticket(state) >= pool->header->floor;

	if (phase == PI_BLOCK_CLAIMED || (wanted && !pool->wraps) ||
	    (phase == PI_BLOCK_BUSY && !pi_block_owner_is_dead(block)))
		return false;
	/* We were held up for a whole lap, and would overwrite the newest hooks. */
	if (wanted && pi_state_ticket(state) > ticket)
		return false;
	if (!atomic_compare_exchange_strong(&block->state, &state,
					    ticket * PI_STATE_TICKET + PI_BLOCK_CLAIMED))
		return false;
	/* A reader that sees any of our writes must also see that the state has changed. */
	atomic_thread_fence(memory_order_release);
	if (wanted)
		pool->header->overwritten += pi_state_hooks(state);
	return true;
}

static bool has_room(const struct pi_hook_pool *pool, uint32_t count)
{
	/* In this order, since both only grow and the head is never the lesser. */
	uint64_t reusable = pool->header->reusable, head = pool->header->head;

	return count <= pool->count && (pool->wraps || head - reusable <= pool->count - count);
}

bool pi_claim_blocks(const struct pi_hook_pool *pool, uint32_t count, uint64_t *first)
{
	for (int tries = 0; tries < MOST_TRIES && has_room(pool, count); tries++) {
		uint32_t taken = 0;

		*first = atomic_fetch_add(&pool->header->head, count);
		while (taken < count && take(pool, *first + taken))
			taken++;
		if (taken == count)
			return true;
		while (taken > 0)
			pi_ticket_block(pool, *first + --taken)->state = PI_BLOCK_FREE;
	}
	return false;
}
