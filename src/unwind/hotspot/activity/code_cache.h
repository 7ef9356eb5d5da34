/* code_cache.h: how full a JVM's code cache is, and which methods have come into it.
 *
 * Its segment maps show where blocks begin. A new one mostly begins at a new place, so the others
 * are read only if the JVM has counted more compilations than that. */
#ifndef PI_UNWIND_HOTSPOT_ACTIVITY_CODE_CACHE_H
#define PI_UNWIND_HOTSPOT_ACTIVITY_CODE_CACHE_H

#include "unwind/hotspot/blobs.h"

/* A zeroed struct has seen nothing. */
struct pi_compilations {
	struct pi_map ids;	 /* of compilations, by the address of their blobs */
	struct pi_map optimized; /* by method and entry: a hash of its name, or 1 */
	uint64_t counted;	 /* by the JVM, as last read */
	int64_t missing;
	uint64_t next_full_scan_ns;
	bool was_read;
};

struct pi_compilation {
	struct pi_frame frame;
	bool replaces_optimized; /* the JVM has thrown away code of its top tier */
};

struct pi_compilation_sink {
	void (*take)(void *context, const struct pi_compilation *compilation); /* may be NULL */
	void *context;
};

/* Gives those since the last call. `counted` is the JVM's total, read just before. */
void pi_compilations_scan(struct pi_compilations *seen, struct pi_hotspot *jvm, uint64_t counted,
			  bool is_last, struct pi_compilation_sink sink);
void pi_compilations_clear(struct pi_compilations *seen);

/* From 0 to 1. */
double pi_code_cache_use(struct pi_hotspot *jvm);

#endif
