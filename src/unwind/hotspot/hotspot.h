/* hotspot.h: unwinds and names the code that a HotSpot JVM generated, by reading its memory. */
#ifndef PI_UNWIND_HOTSPOT_HOTSPOT_H
#define PI_UNWIND_HOTSPOT_HOTSPOT_H

#include "protocol/continuation_offsets.h"
#include "unwind/walk.h"

struct pi_hotspot;

/*
 * NULL while the JVM has no code cache yet. For a JVM that we do not understand it sets the
 * process's note, and gives one that contains no address.
 */
struct pi_hotspot *pi_hotspot_new(struct pi_process *process, struct pi_elf *libjvm, uint64_t bias);

/* Accepts NULL. */
void pi_hotspot_free(struct pi_hotspot *jvm);

/* Decides what has to be looked at again, since the JVM frees and reuses code and metadata. */
void pi_hotspot_begin_round(struct pi_hotspot *jvm);

bool pi_hotspot_is_understood(const struct pi_hotspot *jvm);
bool pi_hotspot_contains(const struct pi_hotspot *jvm, uint64_t address);

/* Adds the frames at the walk's pc, inlined ones included, and moves to their caller. */
enum pi_step pi_hotspot_step(struct pi_hotspot *jvm, struct pi_walk *walk);

/* For virtual threads. NULL while the JVM starts, and for one that does not tell enough. */
const struct pi_continuation_offsets *pi_hotspot_offsets(struct pi_hotspot *jvm);

size_t pi_hotspot_cache_bytes(const struct pi_hotspot *jvm);
void pi_hotspot_drop_cache(struct pi_hotspot *jvm);

#endif
