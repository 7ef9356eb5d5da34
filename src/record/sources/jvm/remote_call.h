/*
 * remote_call.h: makes a blocked thread of another process call a function, as a signal would.
 *
 * The thread is traced for some microseconds, to put a signal frame on its stack. The function
 * returns through that, and the thread blocks again by itself, so nothing depends on our staying
 * alive.
 */
#ifndef PI_RECORD_SOURCES_JVM_REMOTE_CALL_H
#define PI_RECORD_SOURCES_JVM_REMOTE_CALL_H

#include "unwind/process.h"

struct pi_remote_call {
	pid_t tid;
	uint64_t sp;	   /* of its futex wait, which must have no time limit */
	uint64_t restorer; /* from pi_remote_find_restorer() */
	uint64_t function;
	const char *text; /* the first argument */
	uint64_t number;  /* the second */
};

/* The address of the code that returns from a signal handler, or 0. */
uint64_t pi_remote_find_restorer(struct pi_process *process, const struct pi_mapping *libc);

/* Does not wait for the function. Returns -EAGAIN if the thread has moved, or another -errno. */
PI_MUST_CHECK int pi_remote_call(struct pi_memory *memory, const struct pi_remote_call *call);

/* With these flags, sigreturn leaves the thread's signal stack as it is. */
#define PI_BAD_STACK_FLAGS 0x7f

/* The CPU's part of the call, made while the thread is stopped. */
PI_MUST_CHECK int pi_remote_redirect(struct pi_memory *memory, const struct pi_remote_call *call);

#endif
