/* blobs.h: the pieces of the code cache: compiled methods, the interpreter and stubs. */
#ifndef PI_UNWIND_HOTSPOT_BLOBS_H
#define PI_UNWIND_HOTSPOT_BLOBS_H

#include "unwind/hotspot/vm.h"

enum pi_blob_kind {
	PI_BLOB_METHOD,
	PI_BLOB_WRAPPER, /* around a native method */
	PI_BLOB_INTERPRETER,
	PI_BLOB_STUB,
};

struct pi_code_range {
	uint64_t start, size;
};

struct pi_blob {
	uint64_t checked_ns;
	uint32_t frame_size; /* in bytes with the return address; 0 if it has no fixed size */
	uint8_t kind;
	uint8_t tier;
	bool osr;
	bool resumes;  /* it holds the stubs that resume virtual threads */
	bool replaced; /* something else is there now */

	uint64_t start, end;
	uint64_t code;
	uint64_t name;
	uint32_t data_offset;	/* from `start`; the instructions end there */
	int32_t frame_complete; /* from `code`; negative if it never says */

	/* Only a method or a wrapper has the rest. */
	int32_t compile_id, entry_bci;
	uint64_t method;
	uint64_t verified_entry;
	uint64_t deopt_handlers[2];
	int32_t original_pc_offset;
	struct pi_code_range pcs, scopes, metadata; /* in the JVM */
	struct pi_debug_info *debug;		    /* our copy, once it is needed */
};

/* Returns false unless a blob in use starts at the address. It is not cached. */
bool pi_blob_read(struct pi_hotspot *jvm, uint64_t address, struct pi_blob *blob);

/* The blob that contains the address, or NULL. `suspect` checks it even if it seems fresh. */
struct pi_blob *pi_blob_at(struct pi_hotspot *jvm, uint64_t address, bool suspect);

static inline bool pi_blob_is_fresh(const struct pi_hotspot *jvm, const struct pi_blob *blob,
				    bool suspect)
{
	/* A guessed caller can show us code that is being built or freed, and has no method. */
	suspect |= blob->kind < PI_BLOB_INTERPRETER && !blob->method;
	return !blob->replaced && blob->checked_ns >= (suspect ? jvm->process->now_ns
							       : jvm->code_freshness.trust_from_ns);
}

/* Reads ahead what pi_blob_at() will need, for at most PI_PREPARED_WALKS addresses. */
void pi_blobs_prefetch(struct pi_hotspot *jvm, const uint64_t *pcs, size_t count);

#endif
