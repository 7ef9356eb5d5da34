/* ring.h: a thread's end of its slot. It waits for room for as long as the trace goes on. */
#ifndef PI_AGENT_ITRACE_RING_H
#define PI_AGENT_ITRACE_RING_H

#include "agent/itrace/thread.h"

/* False if every slot is taken. */
bool pi_ring_open(struct pi_translated_thread *thread, struct pi_itrace_pool *pool, uint64_t image);
void pi_ring_close(struct pi_translated_thread *thread);

/* Makes sure that translated code can write its next word. */
void pi_ring_prepare(struct pi_translated_thread *thread);

void pi_ring_put(struct pi_translated_thread *thread, uint32_t word);
void pi_ring_define(struct pi_translated_thread *thread, uint32_t number, uint64_t address,
		    const uint8_t *bytes, uint32_t size);

/* Waits until the recorder, which takes names from the live process, has read all there is. */
void pi_ring_wait_for_recorder(struct pi_translated_thread *thread);

#endif
