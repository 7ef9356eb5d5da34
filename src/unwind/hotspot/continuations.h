/* continuations.h: finds out where this JVM keeps the frames of virtual threads. */
#ifndef PI_UNWIND_HOTSPOT_CONTINUATIONS_H
#define PI_UNWIND_HOTSPOT_CONTINUATIONS_H

#include "unwind/hotspot/vm.h"

/* Looks up the variables, which get their values later. */
void pi_continuations_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias);

/* Whether this code holds the stubs that resume virtual threads, whatever the JVM has named it. */
bool pi_continuations_have_stubs_in(struct pi_hotspot *jvm, uint64_t start, uint64_t end);

/* Where a carrier's entry frame goes on, or 0 if that is not known. */
uint64_t pi_continuations_entry_pc(struct pi_hotspot *jvm);

/* A stack has ended at frames in the heap. Tells the user once if they can never be found. */
void pi_continuations_explain(struct pi_hotspot *jvm);

#endif
