/* process.h: one program in one process: what is mapped where, and the VM or JIT inside it. */
#ifndef PI_UNWIND_PROCESS_H
#define PI_UNWIND_PROCESS_H

#include "unwind/modules.h"
#include "unwind/step_cache.h"
#include "unwind/symbols/jit_names.h"

/* An executable mapping. */
struct pi_mapping {
	uint64_t start, end;
	uint64_t offset, inode;
	uint64_t bias;			 /* run-time address minus the file's */
	struct pi_loaded_module *module; /* NULL for generated code */
};

struct pi_process {
	struct pi_memory memory;
	struct pi_modules *modules;
	PI_VECTOR(struct pi_mapping) mappings; /* sorted */
	size_t last_hit;
	bool may_read_maps; /* when an address is in none of them */
	uint64_t now_ns;
	bool is_seen_at_calls; /* it is never interrupted, so all inlining is described */
	bool may_set_flags;    /* in a JVM, since we have launched it */
	bool lacks_flag;       /* the note is about DebugNonSafepoints */
	unsigned flag_checks;
	bool with_descriptors; /* after the names of Java methods */

	const struct pi_runtime *runtime; /* or NULL */
	void *runtime_state;
	uint64_t runtime_start, runtime_end; /* around its generated code */
	bool has_tried_runtimes;	     /* in this round */
	bool has_run_generated_code;
	uint64_t fast_polling_until_ns; /* until then, names may soon be gone */
	struct pi_step_cache steps;

	struct pi_perf_map *perf_map;
	bool perf_map_fresh, jitdump_fresh;
	struct pi_jit_names jit_names;
	int jitdump; /* a descriptor, or -1 */
	uint64_t jitdump_offset;

	char note[256]; /* something that the user should be told; the recorder empties it */
};

/* The process starts with no mappings. Returns NULL when memory is out. */
struct pi_process *pi_process_new(pid_t pid, struct pi_modules *modules);

/* Accepts NULL. */
void pi_process_free(struct pi_process *process);

/* Adds a mapping, which replaces whatever was in its range. */
void pi_process_map(struct pi_process *process, const struct pi_mapping_info *info);

void pi_process_inherit(struct pi_process *child, const struct pi_process *parent);

/* Reads /proc. Mappings that have gone are kept, for samples that still wait, unless `prune`. */
void pi_process_read_maps(struct pi_process *process, bool prune);

/* Starts a round of samples, all of which were taken before `now_ns`. */
void pi_process_begin_round(struct pi_process *process, uint64_t now_ns);

/* Valid until the mappings change. NULL if no code is known there. */
const struct pi_mapping *pi_process_mapping_at(struct pi_process *process, uint64_t address);

/* The first mapping of an ELF file whose name, with the slash before it, has this prefix; or
 * NULL. */
const struct pi_mapping *pi_process_find_module(const struct pi_process *process, const char *name);

/* Sets `runtime` if one is among the known mappings, and is ready. */
void pi_process_find_runtime(struct pi_process *process);

/* Whether a runtime generated the code at this address. It may find the runtime first. */
bool pi_process_is_runtime_code(struct pi_process *process, uint64_t address);

/* What iJIT or a perf map calls the generated code at this address. */
bool pi_process_jit_symbol(struct pi_process *process, uint64_t address, struct pi_symbol *symbol);

/* Takes what iJIT calls a piece of code. */
void pi_process_name_code(struct pi_process *process, uint64_t address, uint64_t size,
			  const char *name);

/* Whether there is code at this address, with a call instruction before it. */
bool pi_process_is_return_address(struct pi_process *process, uint64_t address);

/* The size of what is cached about a runtime's code, and a way to drop that and its names. */
size_t pi_process_cache_bytes(const struct pi_process *process);
void pi_process_drop_cache(struct pi_process *process);

#endif
