/* manager.h: what lies behind the handles of em.h. */
#ifndef PI_EM_CORE_MANAGER_H
#define PI_EM_CORE_MANAGER_H

#include <pthread.h>

#include "base/map.h"
#include "em/core/chunks.h"
#include "em/core/emconf.h"
#include "em/core/filter.h"

enum pi_em_update {
	PI_EM_LOCKED,
	PI_EM_LOCKED_INSERT,
	PI_EM_FLAGGED_ALL,
	PI_EM_FLAGGED_INSERT,
	PI_EM_UNSAFE,
};

struct pi_em_collector {
	struct pi_em *em;
	const char *name;
	EM_PCTYPE type;
	struct pi_em_jit *generator;
	bool is_polled;
	uint32_t entry_threshold, backedge_threshold;
	uint32_t period, first_check; /* in ticks */
	enum pi_em_update update;
	uint32_t steady_size, clear_size, clear_interval; /* no clear part for TNV_FIRST_N */
	struct pi_map profiles;				  /* by Method_Handle */
};

typedef PI_VECTOR(struct pi_em_collector *) pi_em_collectors;

struct pi_em_jit {
	const char *name;
	EM_Jit calls;
	void *library;
	bool started;
	pi_em_collectors uses;
};

struct pi_em_chain {
	const char *name;
	PI_VECTOR(struct pi_em_jit *) jits;
	PI_VECTOR(struct pi_em_filter) filters;
};

struct pi_em_profile {
	struct pi_em_collector *collector;
	struct pi_em_method *method;
	struct pi_em_profile *next; /* of that method */
	_Atomic bool ready;	    /* it is never reported twice */
	bool handled;
	uint32_t checksum, count;
	uint32_t *keys; /* sorted */
	uint64_t entries;
	uint64_t *counters; /* by key; the one of an entry-backedge profile is for backedges */
	struct pi_em_values *values;
};

struct pi_em_method {
	Method_Handle handle;
	EM_MethodInfo info;
	uint64_t ordinal;
	const struct pi_em_chain *chain; /* NULL until it has code */
	size_t position;
	bool busy; /* `worker` is compiling it, and may drop the lock */
	pthread_t worker;
	const struct pi_em_jit *compiler; /* the one at work */
	struct pi_em_profile *profiles;
	PI_VECTOR(uintptr_t) chunks;
	char *story;
	char names[];
};

/* A thread that waits for a first compilation. It is on that thread's stack. */
struct pi_em_waiter {
	pthread_t thread;
	Method_Handle method;
	struct pi_em_waiter *next;
};

/* Tells profilers what happens. */
struct pi_em_listener {
	void (*compiling)(const EM_MethodInfo *method, const char *jit, const char *reason);
	void (*compiled)(JIT_Result result);
	void (*loaded)(const EM_MethodInfo *method, const char *jit, void *address, size_t size);
};

struct pi_em {
	/* The next fields are constant once the manager is made. */
	EM_Options host;
	const struct pi_em_listener *listener;
	struct pi_emconf conf;
	PI_VECTOR(struct pi_em_chain) chains;
	PI_VECTOR(struct pi_em_jit *) jits;
	pi_em_collectors collectors;

	pthread_mutex_t lock;
	pthread_cond_t changed; /* a method has code or is no longer busy, or `stopping` is set */
	struct pi_map methods;	/* by Method_Handle */
	struct pi_em_waiter *waiters;
	uint64_t requests, ticks;
	struct pi_em_chunks chunks;
	bool has_ticker, stopping;
	pthread_t ticker;
};

/* em_new(), with a listener or NULL. */
PI_MUST_CHECK int pi_em_new(const EM_Options *options, const struct pi_em_listener *listener,
			    EM_Handle *out, struct pi_err *err);

/* Makes the chains, compilers and collectors that em->conf describes. */
PI_MUST_CHECK int pi_em_configure(struct pi_em *em, struct pi_err *err);

/* Finds the compiler that `file` names, and starts it. */
PI_MUST_CHECK int pi_em_jit_start(struct pi_em *em, struct pi_em_jit *jit, const char *file,
				  struct pi_err *err);
void pi_em_jit_stop(struct pi_em_jit *jit);

void pi_em_warn(const struct pi_em *em, const char *message);

/* Takes the lock, and gives the method's record, which may be new. NULL when memory is out. */
struct pi_em_method *pi_em_lock_method(struct pi_em *em, Method_Handle handle);

/* With the lock, which it drops meanwhile: recompiles the method for its profiles that are
 * ready. */
void pi_em_promote(struct pi_em *em, struct pi_em_method *method);

/* With the lock. */
void pi_em_method_free(struct pi_em *em, struct pi_em_method *method);

#endif
