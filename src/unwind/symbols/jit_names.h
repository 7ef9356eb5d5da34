/* jit_names.h: the names that a program gave its generated code by iJIT. A zeroed table is
 * empty. */
#ifndef PI_UNWIND_SYMBOLS_JIT_NAMES_H
#define PI_UNWIND_SYMBOLS_JIT_NAMES_H

#include "base/vector.h"
#include "unwind/elf/elf.h"

/* Further code stays without a name. */
#define PI_MAX_JIT_NAMES (1u << 20)

struct pi_jit_range {
	uint64_t start, end;
	uint64_t entry; /* where the code began that this is left of */
	char *name;
};

struct pi_jit_names {
	PI_VECTOR(struct pi_jit_range) ranges; /* sorted */
};

/* Copies the name. It replaces whatever was in that range. */
void pi_jit_names_add(struct pi_jit_names *names, uint64_t address, uint64_t size,
		      const char *name);

/* The name is valid until the next addition. */
bool pi_jit_names_find(const struct pi_jit_names *names, uint64_t address,
		       struct pi_symbol *symbol);

void pi_jit_names_inherit(struct pi_jit_names *child, const struct pi_jit_names *parent);
void pi_jit_names_clear(struct pi_jit_names *names);

#endif
