/* runtime.h: a language runtime whose generated code has frames of its own layout. To add one,
 * define a pi_runtime in a folder of its own, and list it in runtimes.c. */
#ifndef PI_UNWIND_RUNTIME_H
#define PI_UNWIND_RUNTIME_H

#include "unwind/walk.h"

#define PI_PREPARED_WALKS 32

struct pi_runtime {
	const char *library; /* how the name of its file begins, with the slash before it */

	/* Returns the runtime's state, or NULL while it is still starting. Sets the range of its
	 * generated code, which stays empty if it is not understood; the process's note says
	 * why. */
	void *(*open)(struct pi_process *process, const struct pi_mapping *library);
	void (*close)(void *state);

	/* Decides what must be read again, since runtimes free and reuse code and metadata. */
	void (*begin_round)(void *state);
	/* Reads ahead for the next step of at most PI_PREPARED_WALKS walks in its code. */
	void (*prepare)(void *state, struct pi_walk *const *walks, size_t count);

	/* Adds the frames at the walk's pc, inlined ones included, and moves to their caller. */
	enum pi_step (*step)(void *state, struct pi_walk *walk);

	size_t (*cache_bytes)(const void *state);
	void (*drop_cache)(void *state);

	/* Tells compilations apart, also those that had the same address. 0 in an interpreter. */
	uint64_t (*code_identity)(void *state, uint64_t pc);
	/* The instructions of the method or stub at `pc`. False if they are not fit to be
	 * copied. */
	bool (*code_range)(void *state, uint64_t pc, uint64_t *start, uint64_t *size);
	/* Whether that code is still at `pc`, by reading it again. */
	bool (*code_remains)(void *state, uint64_t pc, uint64_t identity);
};

/* Ends with NULL. */
extern const struct pi_runtime *const pi_runtimes[];

#endif
