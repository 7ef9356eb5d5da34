/* freshness.h: when what we read earlier can be trusted. HotSpot reuses the space of freed code and
 * classes all the time, so a stale entry gives wrong names; but a check for each frame would cost
 * more than all the rest. */
#ifndef PI_UNWIND_HOTSPOT_FRESHNESS_H
#define PI_UNWIND_HOTSPOT_FRESHNESS_H

#include "unwind/hotspot/vm.h"

void pi_freshness_find_counters(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias);
void pi_freshness_begin_round(struct pi_hotspot *jvm);

/* The frame of a method that cannot be read. If classes are being unloaded, asks for fast
 * polling. */
uint32_t pi_freshness_lost_frame(struct pi_hotspot *jvm);

/* The address of one of the counters that jstat reads, or 0. */
uint64_t pi_hotspot_perf_counter(struct pi_hotspot *jvm, const char *wanted);

#endif
