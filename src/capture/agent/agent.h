/*
 * agent.h: the sampler inside a profiled program. It is a guest: it keeps no descriptor, starts no
 * thread, calls no malloc, prints nothing, and on any failure leaves the program to itself.
 */
#ifndef PI_AGENT_H
#define PI_AGENT_H

#include <sys/syscall.h>

#include "capture/agent/cpu.h"
#include "capture/pool.h"

#define PI_EXPORT __attribute__((visibility("default")))

/* The other TLS models may allocate at first use, which a signal handler must not. */
#define PI_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct pi_agent {
	struct pi_settings settings;
	struct pi_pool *_Atomic pool;	    /* NULL unless this process is being recorded */
	struct pi_journal *_Atomic journal; /* the ITT collector's, or NULL */
	pid_t pid;
	bool attached;	       /* loaded into a running JVM: see attached.h */
	bool forked;	       /* and has not called exec since */
	_Atomic int unloading; /* dlclose() calls under way */
	/* A seccomp filter may kill for our system calls, so we make no more. */
	_Atomic bool sandboxed;
};

extern struct pi_agent pi_agent;

/* Starts sampling if the environment asks for it. Later calls do nothing. */
void pi_agent_start(void);

/* False in the children of vfork() and clone(), which share or copy our state but are not ours. */
bool pi_agent_is_recording(void);

#endif
