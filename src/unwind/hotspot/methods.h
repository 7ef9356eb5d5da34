/* methods.h: the names and line numbers of Java methods, copied while their classes are alive. */
#ifndef PI_UNWIND_HOTSPOT_METHODS_H
#define PI_UNWIND_HOTSPOT_METHODS_H

#include "unwind/hotspot/vm.h"

struct pi_method {
	uint64_t checked_ns;
	uint64_t code;	    /* the address of its bytecodes */
	uint32_t code_size; /* 0 for a native method */
	uint32_t function;
	uint32_t lines_size;
	uint8_t lines[]; /* as HotSpot compresses them */
};

/* The method at the address of a Method, or NULL. `suspect` checks it even if it seems fresh. */
const struct pi_method *pi_method_at(struct pi_hotspot *jvm, uint64_t address, bool suspect);

/* 0 if the class has no line numbers. */
uint32_t pi_method_line(const struct pi_hotspot *jvm, const struct pi_method *method, int64_t bci);

/* The frame of a method that the interpreter runs at this bytecode, or 0 without memory. */
uint32_t pi_method_interpreted(struct pi_hotspot *jvm, const struct pi_method *method,
			       uint64_t bcp);

#define PI_MOST_PREFETCHED_METHODS 64

/* Naming a method is a chain of reads. This takes each level of many chains in one call. */
void pi_methods_prefetch(struct pi_hotspot *jvm, const uint64_t *methods, size_t count);

#endif
