/* stream.h: single events, for RECORD and CALLTRACE. A thread adds them to its call state's block,
 * and moves full blocks to one buffer. Whoever finds that full empties it, while the others
 * wait. */
#ifndef PI_AGENT_JPROF_PROBES_STREAM_H
#define PI_AGENT_JPROF_PROBES_STREAM_H

#include "agent/jprof/probes/call_state.h"
#include "format/columns.h"

#define PI_LONGEST_EVENT ((1 + PI_SOURCES) * PI_MAX_VARINT)
#define PI_LARGEST_BLOCK (64u << 10)

/* Opens log-trace and log-gen, as the options say, and closes them. */
PI_MUST_CHECK int pi_stream_open(struct pi_err *err);
PI_MUST_CHECK int pi_stream_close(struct pi_err *err);

/* Writes out all events so far, and then marks the action. After a flush or an end, `write` gets
 * the trees, if they are built. */
PI_MUST_CHECK int pi_stream_mark(enum pi_call_action action,
				 int (*write)(const struct pi_call_profile *, struct pi_err *),
				 struct pi_err *err);

/* Writes out all events so far. */
void pi_stream_drain(void);

/* Gives the call state its first block. False if there is no room. */
bool pi_stream_equip(struct pi_call_state *state);
void pi_stream_spill(struct pi_call_state *state);
void pi_stream_deepen(struct pi_call_state *state, uint32_t depth);

/* If not, there is room for an event and a skip. */
static inline bool pi_stream_is_full(const struct pi_call_state *state)
{
	return atomic_load_explicit(&state->used, memory_order_relaxed) + 2 * PI_LONGEST_EVENT >
	       state->block_size;
}

static inline void pi_stream_add(struct pi_call_state *state, enum pi_call_event_kind kind,
				 uint32_t operand, const uint64_t *amounts)
{
	uint8_t *block = (uint8_t *)pi_collection.space.base + state->block;
	size_t used = atomic_load_explicit(&state->used, memory_order_relaxed);

	used += pi_store_varint(block + used, (uint64_t)operand << PI_CALL_KIND_BITS | kind);
	for (unsigned left = pi_collection.setup.sources; left; left &= left - 1)
		used += pi_store_varint(block + used, *amounts++);
	/* Release: another thread may take the events up to here. */
	atomic_store_explicit(&state->used, (uint32_t)used, memory_order_release);
}

/* The method at each depth is kept for when a constructor throws. */
static inline void pi_stream_remember(struct pi_call_state *state, uint32_t depth, uint32_t method)
{
	if (depth >= state->stack_size)
		pi_stream_deepen(state, depth);
	if (depth < state->stack_size)
		((uint32_t *)(pi_collection.space.base + state->stack))[depth] = method;
}

static inline uint32_t pi_stream_recall(const struct pi_call_state *state, uint32_t depth)
{
	return depth < state->stack_size
		       ? ((const uint32_t *)(pi_collection.space.base + state->stack))[depth]
		       : 0;
}

#endif
