/* translate.h: copies a block of the program into the thread's cache, behind code that logs it. */
#ifndef PI_AGENT_ITRACE_TRANSLATE_H
#define PI_AGENT_ITRACE_TRANSLATE_H

#include "agent/itrace/thread.h"

/* Empties the cache. */
void pi_cache_forget(struct pi_translated_thread *thread);
bool pi_cache_is_full(const struct pi_translated_thread *thread);

/* The latest translation of an address, or of an offset in the cache; or NULL. */
const struct pi_translation *pi_cache_find(const struct pi_translated_thread *thread,
					   uint64_t address);
const struct pi_translation *pi_cache_holder(const struct pi_translated_thread *thread,
					     uint64_t offset);

/* NULL if the first instruction has to be stepped. */
const struct pi_translation *pi_translate(struct pi_translated_thread *thread, uint64_t address);

/* Points the branch whose distance lies at this offset to a block. */
void pi_cache_link(struct pi_translated_thread *thread, uint32_t link,
		   const struct pi_translation *block);

/* Sends whatever is linked to a block through the table, to find its successor. */
void pi_cache_retire(struct pi_translated_thread *thread, const struct pi_translation *block);

#endif
