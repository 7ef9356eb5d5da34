/* code.h: the piece of generated code that a thread was interrupted in, for disassembling it. */
#ifndef PI_UNWIND_HOTSPOT_CODE_H
#define PI_UNWIND_HOTSPOT_CODE_H

#include "unwind/hotspot/hotspot.h"

/*
 * Tells the compilations of a JVM apart, also those that had the same address. Stubs of one name
 * may share a value. 0 in the interpreter. It is cheap just after a walk from `pc`.
 */
uint64_t pi_hotspot_code_identity(struct pi_hotspot *jvm, uint64_t pc);

/* The instructions of the method or stub at `pc`. False if they are not fit to be copied. */
bool pi_hotspot_code_range(struct pi_hotspot *jvm, uint64_t pc, uint64_t *start, uint64_t *size);

/* Whether the JVM still has that code at `pc`, by looking again. */
bool pi_hotspot_code_remains(struct pi_hotspot *jvm, uint64_t pc, uint64_t identity);

#endif
