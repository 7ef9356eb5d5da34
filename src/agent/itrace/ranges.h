/* ranges.h: which memory a thread may take code from. */
#ifndef PI_AGENT_ITRACE_RANGES_H
#define PI_AGENT_ITRACE_RANGES_H

#include "agent/itrace/thread.h"

/* The readable, executable mapping at an address, or NULL. Valid until the next call. */
const struct pi_mapped_range *pi_range_at(struct pi_translated_thread *thread, uint64_t address);

/* Whether the thread knows of code in this memory. */
bool pi_ranges_overlap(const struct pi_translated_thread *thread, uint64_t start, uint64_t size);

#endif
