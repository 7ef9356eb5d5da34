/* modules.h: the ELF files that the recorded processes run. Each is opened once, and what is learnt
 * of an address in it serves every process that maps it. */
#ifndef PI_UNWIND_MODULES_H
#define PI_UNWIND_MODULES_H

#include "base/map.h"
#include "base/vector.h"
#include "format/names.h"
#include "sys/mapping.h"
#include "sys/memory.h"
#include "unwind/dwarf/cfi.h"

/* What is known of one instruction. */
struct pi_native_site {
	const struct pi_cfi_rule *rule; /* or NULL */
	uint32_t frame;
	bool named; /* a symbol covers it */
	bool signal_frame;
};

struct pi_loaded_module {
	struct pi_elf *elf; /* NULL if the file cannot be read */
	char *path;
	uint64_t device, inode, version;
	unsigned users;
	uint32_t id; /* in the names, 0 until needed */
	struct pi_map sites;
	struct pi_arena arena;
};

/* Set `names` in a zeroed struct. */
struct pi_modules {
	struct pi_names *names;
	PI_VECTOR(struct pi_loaded_module *) all;
	bool have_debug_info; /* a file that was in a stack, and whose lines are of interest */
};

void pi_modules_release(struct pi_modules *modules);

/* Returns the file behind a mapping, with one more user. NULL for anonymous memory, or when memory
 * is out. */
struct pi_loaded_module *pi_modules_open(struct pi_modules *modules, struct pi_memory *memory,
					 const struct pi_mapping_info *mapping);

/* Returns a descriptor of that file itself, or -1. */
int pi_open_mapped_file(struct pi_memory *memory, const struct pi_mapping_info *mapping);

/* `address` is as the file states it. NULL when memory is out. */
const struct pi_native_site *pi_modules_site(struct pi_modules *modules,
					     struct pi_loaded_module *module, uint64_t address);

/* Keeps memory and descriptors bounded. Sites are invalid afterwards. */
void pi_modules_tidy(struct pi_modules *modules);

/* Forgets all that refers to the old table of names. */
void pi_modules_switch_names(struct pi_modules *modules, struct pi_names *names);

#endif
