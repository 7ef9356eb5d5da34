/*
 * call_state.h: a call state is the calls of one Java thread, platform or virtual.
 *
 * Frames hold tokens that name their call state for as long as they run, even after the probes have
 * been removed. So a call state's memory is used again only once its thread has ended.
 */
#ifndef PI_AGENT_JPROF_PROBES_CALL_STATE_H
#define PI_AGENT_JPROF_PROBES_CALL_STATE_H

#include "agent/jprof/probes/clocks.h"

/* The front of the space: 64 bytes for call state and node 0, a cache of call states by thread id,
 * and call states. */
#define PI_STATE_PREFIX ((size_t)256 << 20)

/* Its end has a byte for each method, the enum pi_probe_tier. PinspectProbe.java knows where. */
#define PI_TIERS_AT (PI_STATE_PREFIX - PI_METHOD_PAGES * PI_METHODS_A_PAGE)

/* The thread id of a call state that is nobody's. */
#define PI_NO_THREAD (-1)

struct pi_call_state {
	/* PinspectProbe.java knows these by their offsets. */
	uint32_t at; /* the current node; when streaming, the depth + 1; 0 if nothing is counted */
	uint32_t folded;
	uint64_t ticks; /* of the latest event */
	_Atomic int64_t thread_id;

	struct pi_host *_Atomic host; /* whose clocks it read last */
	_Atomic bool resumes;	      /* what has passed since then does not count */
	bool is_virtual, is_shared;
	bool is_gauge; /* it measures the probes, and its events go nowhere */
	uint32_t number;
	struct pi_call_thread thread;
	jweak object;

	/* For runaway.h. */
	uint32_t nodes_until_check;
	uint64_t runaway; /* the parent and the method of the call that was refused last */

	/* When streaming. The offsets are into the space. */
	uint32_t block, block_size, taken;
	_Atomic uint32_t used;
	uint32_t stack, stack_size; /* of method ids */
};

/* A thread of the system. */
struct pi_host {
	struct pi_call_state *state; /* which its clocks count for */
	struct pi_jprof_clocks clocks;
	struct pi_call_state *own; /* its call state, if it carries no virtual threads */
	int64_t own_id, ended_id;
	struct pi_call_state *leaving; /* that of the virtual thread that ended last */
	uint32_t leaving_in;
	struct pi_call_state *gauge;
	bool carries;
	bool is_ours; /* the agent's own work is not counted */
};

/* What is being collected. It changes only while no thread has a call state. */
struct pi_collection {
	struct pi_call_space space;
	struct pi_call_methods methods;
	struct pi_call_setup setup;
	bool streams, births;
	const char *_Atomic warning;
};

extern struct pi_collection pi_collection;
extern _Thread_local __attribute__((tls_model("initial-exec"))) struct pi_host *pi_host;

static inline struct pi_call_state *pi_call_state_at(uint32_t offset)
{
	return (struct pi_call_state *)(pi_collection.space.base + offset);
}

static inline uint32_t pi_call_state_offset(const struct pi_call_state *state)
{
	return (uint32_t)((const char *)state - pi_collection.space.base);
}

/* Makes pi_host if need be. NULL when memory is out. */
struct pi_host *pi_host_get(void);

/* Maps the space, the first time. */
PI_MUST_CHECK int pi_call_states_open(struct pi_err *err);
PI_MUST_CHECK int pi_call_states_ready(JNIEnv *jni, struct pi_err *err);

/* Threads get call states from now on. Those that have one go on, without the time since they
 * stopped. */
void pi_call_states_start(void);

/* Every call state becomes nobody's, and the trees' memory goes back to the system. */
void pi_call_states_clear(JNIEnv *jni);

/* The offset of the calling thread's call state, or 0. */
uint32_t pi_call_state_of(JNIEnv *jni, jthread thread, int64_t id);

/* Adds each call state that counts, with its thread's present name if `jni` is not NULL. */
typedef PI_VECTOR(struct pi_call_state *) pi_call_state_list;
bool pi_call_states_list(JNIEnv *jni, pi_call_state_list *list);

/* Gives the calling thread a call state for calibration in place of its own, or NULL; and takes it
 * back. */
struct pi_call_state *pi_gauge_begin(JNIEnv *jni);
void pi_gauge_end(struct pi_call_state *gauge);

#endif
