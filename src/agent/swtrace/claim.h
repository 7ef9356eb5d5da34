/* claim.h: how a writer gets blocks of the pool. Async-signal-safe. */
#ifndef PI_AGENT_SWTRACE_CLAIM_H
#define PI_AGENT_SWTRACE_CLAIM_H

#include "protocol/swtrace/pool.h"

/* Claims the blocks of `count` tickets in a row, and gives the first. False if there is no room. */
bool pi_claim_blocks(const struct pi_hook_pool *pool, uint32_t count, uint64_t *first);

#endif
