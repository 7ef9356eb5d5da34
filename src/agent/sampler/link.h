/* link.h: the agent's side of the pool. Async-signal-safe, and errno is left alone. */
#ifndef PI_AGENT_SAMPLER_LINK_H
#define PI_AGENT_SAMPLER_LINK_H

#include "protocol/journal.h"
#include "protocol/pool.h"

/* Makes a pool and sends it to the recorder. NULL if there is no recorder. May change errno. */
struct pi_pool *pi_link_open(void);

/* Makes a pool for the recorder to fetch through *fd. It takes the place of `old`, if any. */
struct pi_pool *pi_link_open_in_place(const char *name, struct pi_pool *old, int *fd);

/* Like pi_link_open(), for the ITT collector. */
struct pi_journal *pi_link_open_journal(const struct pi_settings *settings);

/* Room for a sample of `size` bytes in all, or NULL. */
struct pi_pool_sample *pi_link_claim(size_t size, unsigned *ring);

/* True if the pool is filling up. */
bool pi_link_publish(struct pi_pool_sample *sample, unsigned ring);

/* Asks the recorder to drain now. Returns the time that this took. */
uint64_t pi_link_ring_bell(void);

/* Returns when the recorder has done a round from now on, or is gone; after 1 s at most. */
void pi_link_wait_for_round(void);

/* Like pi_link_wait_for_round(), but returns at once if the pool has no samples. */
void pi_link_wait_for_drain(void);

/* False once the recorder has stopped or died. */
bool pi_link_is_up(uint64_t now);

#endif
