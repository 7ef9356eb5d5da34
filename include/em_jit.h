/* em_jit.h: what the execution manager asks of a compiler, and what it offers one. */
#ifndef EM_JIT_H
#define EM_JIT_H

#include <em.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * All of these are safe from any thread. A profile and its counters stay where they are until the
 * method is unloaded. Making one that exists gives that one. It gives NULL if the keys or checksum
 * differ, if the collector is of another type, or if memory is out. Keys may repeat.
 */
typedef struct EM_ProfileAccessInterface {
	EM_PCTYPE (*get_pc_type)(EM_Handle em, PC_Handle pc);
	Method_Profile_Handle (*get_method_profile)(EM_Handle em, PC_Handle pc,
						    Method_Handle method);
	PC_Handle (*get_pc)(EM_Handle em, EM_PCTYPE type, JIT_Handle jit, EM_JIT_PC_Role role);

	Method_Profile_Handle (*eb_profiler_create_profile)(PC_Handle pc, Method_Handle method);
	uint64_t *(*eb_profiler_get_entry_counter_addr)(Method_Profile_Handle profile);
	uint64_t *(*eb_profiler_get_backedge_counter_addr)(Method_Profile_Handle profile);
	bool (*eb_profiler_is_in_sync_mode)(PC_Handle pc);
	/* The first call recompiles on this thread. Others return at once. */
	void (*eb_profiler_sync_mode_callback)(Method_Profile_Handle profile);
	uint32_t (*eb_profiler_get_entry_threshold)(PC_Handle pc);
	uint32_t (*eb_profiler_get_backedge_threshold)(PC_Handle pc);

	Method_Profile_Handle (*edge_profiler_create_profile)(PC_Handle pc, Method_Handle method,
							      uint32_t count, const uint32_t *keys,
							      uint32_t checksum);
	uint32_t (*edge_profiler_get_num_counters)(Method_Profile_Handle profile);
	uint32_t (*edge_profiler_get_checksum)(Method_Profile_Handle profile);
	/* NULL for an unknown key. */
	uint64_t *(*edge_profiler_get_counter_addr)(Method_Profile_Handle profile, uint32_t key);
	uint64_t *(*edge_profiler_get_entry_counter_addr)(Method_Profile_Handle profile);
	uint32_t (*edge_profiler_get_entry_threshold)(PC_Handle pc);
	uint32_t (*edge_profiler_get_backedge_threshold)(PC_Handle pc);

	Method_Profile_Handle (*value_profiler_create_profile)(PC_Handle pc, Method_Handle method,
							       uint32_t count,
							       const uint32_t *keys);
	void (*value_profiler_add_value)(Method_Profile_Handle profile, uint32_t key,
					 uintptr_t value);
	/* 0 if there is none. */
	uintptr_t (*value_profiler_get_top_value)(Method_Profile_Handle profile, uint32_t key);
	void (*value_profiler_dump_values)(Method_Profile_Handle profile, FILE *out);
	/* The part of the key's values, from 0 to 1, that the top one is known to have. */
	double (*value_profiler_get_top_share)(Method_Profile_Handle profile, uint32_t key);
} EM_ProfileAccessInterface;

/* Gives a function of the runtime by its name, or NULL. */
typedef void *(*EM_Lookup)(const char *name);

/*
 * A compiler. A library exports these functions with JIT_ in front, and must have JIT_init.
 * Any other may be missing, and in a struct any at all.
 */
typedef struct EM_Jit {
	size_t size;	  /* sizeof(EM_Jit) */
	const char *file; /* it serves each JIT whose key `file` has this value */
	void *context;	  /* for em_jit_context() */

	void (*init)(JIT_Handle jit, const char *name, EM_Lookup lookup);
	/* Comes after `init`, and is how it learns its manager. Without it, it cannot profile. */
	void (*set_profile_access_interface)(JIT_Handle jit, EM_Handle em,
					     const EM_ProfileAccessInterface *access);
	/* False if it does not support that. */
	bool (*enable_profiling)(JIT_Handle jit, PC_Handle pc, EM_JIT_PC_Role role);
	/* The profile that it generates is ready, so it may stop counting. */
	void (*profile_notification_callback)(JIT_Handle jit, PC_Handle pc, Method_Handle method);
	/* Compiles and installs. Needed unless the runtime has a `compile` of its own. */
	JIT_Result (*compile_method)(JIT_Handle jit, Method_Handle method);
	void (*deinit)(JIT_Handle jit);
} EM_Jit;

#ifdef __cplusplus
}
#endif

#endif
