/* ptt.h: what the rest of the library needs to know of PTT. */
#ifndef PI_AGENT_PERFUTIL_PTT_H
#define PI_AGENT_PERFUTIL_PTT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool pi_ptt_is_on(void);

/* PttGetThreadMetrics() into an array with room for `room` values. Sets how many there are. */
int pi_ptt_get_metrics(uint64_t *values, size_t room, size_t *count);

#endif
