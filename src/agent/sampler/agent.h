/* agent.h: the sampler inside a profiled program. It keeps no descriptor, starts no thread, calls
 * no malloc, prints nothing, and on any failure leaves the program to itself. */
#ifndef PI_AGENT_SAMPLER_AGENT_H
#define PI_AGENT_SAMPLER_AGENT_H

#include <sys/syscall.h>

#include "agent/cpu.h"
#include "base/util.h"
#include "protocol/pool.h"

/* The other TLS models may allocate at first use, which a signal handler must not. */
#define PI_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct pi_agent {
	/* The sampler's constructor, for another library's that runs before it; or NULL. */
	void (*start)(void);
	struct pi_settings settings;
	struct pi_pool *_Atomic pool;	    /* NULL unless this process is being recorded */
	struct pi_journal *_Atomic journal; /* the ITT collector's, or NULL */
	pid_t pid;
	bool attached;	       /* loaded into a running JVM: see attached.h */
	bool forked;	       /* and has not called exec since */
	_Atomic int unloading; /* dlclose() calls under way */
	/* A seccomp filter may kill for our system calls, so we make no more. */
	_Atomic bool sandboxed;
	bool is_helping;	       /* see helper.h */
	bool wraps_malloc;	       /* libpinspect-malloc.so is preloaded */
	_Atomic uint32_t name_version; /* goes up when a thread is renamed */
	/* How much of each ring has memory behind it. Only the ring's holder touches its entry. */
	size_t populated[PI_RINGS];
};

#define PI_AGENT_NAME(protocol) PI_AGENT_NAME_OF(protocol)
#define PI_AGENT_NAME_OF(protocol) "pinspect_agent_" #protocol

/* libpinspect.so and libpinspect-sampler.so both export this, so a process that has both uses the
 * one that was preloaded. Change the protocol's number along with the struct. */
PI_EXPORT extern struct pi_agent pi_agent __asm__(PI_AGENT_NAME(PI_POOL_PROTOCOL));

/* The recorder reads code and names from the live process, so it must catch up before we go. */
void pi_agent_before_exit(void);

/* False in the children of vfork() and clone(), which share or copy our state but are not ours. */
bool pi_agent_is_recording(void);

#endif
