/* player.h: turns the records of a call trace into trees and into the lines of log-gen. A live run
 * that streams its events and a playback both go through it. No record is trusted. */
#ifndef PI_CALLTREE_PLAYER_H
#define PI_CALLTREE_PLAYER_H

#include "base/map.h"
#include "calltree/profile.h"

/* The engine of the event in a recording that is a call trace. */
#define PI_TRACE_ENGINE "jprof-trace"

/* An event is a varint of its operand and kind, and then a varint for each source: how much that
 * advanced since the thread's event before. The first counts its ticks from the agent's start. */
enum pi_call_event_kind {
	PI_CALL_ENTER,	/* a method */
	PI_CALL_UNWIND, /* to a depth */
	PI_CALL_SKIP,	/* what passed belongs to no method */
};

#define PI_CALL_KIND_BITS 2

/* The values are stored in files. */
enum pi_call_trace {
	PI_TRACE_NONE,
	PI_TRACE_RAW,
	PI_TRACE_CALIBRATED,
};

struct pi_player {
	/* The caller sets these, and zeroes the rest. */
	struct pi_call_style style;
	bool builds_trees;
	size_t tree_bytes;
	FILE *gen; /* or NULL */
	/* Optional: is told of each entry and exit. */
	void (*on_step)(const struct pi_call_thread *thread, const struct pi_call_method *method,
			uint64_t ticks, bool enters);
	enum pi_call_trace trace;
	struct pi_call_metrics metrics; /* in place of the recorded ones, unless it has none */
	uint64_t from_ticks, to_ticks;	/* 0: no bound */

	struct pi_call_setup setup;
	struct pi_call_space space;
	struct pi_call_methods methods;
	struct pi_map method_ids; /* ours, by the recorded one */
	pi_call_threads threads;
	PI_VECTOR(struct pi_played_thread) states; /* in step with the threads */
	struct pi_map state_indexes;
	struct pi_map names; /* by tid + 1 */
	struct pi_arena arena;
	uint32_t pid;
	uint64_t begin_ticks, latest_ticks;
	bool has_met_range; /* an event was within the bounds */
};

/* Takes any record. A `begin` clears the trees. */
PI_MUST_CHECK int pi_player_play(struct pi_player *player, const struct pi_record *record,
				 struct pi_err *err);

/* Valid until the next record. */
struct pi_call_profile pi_player_profile(const struct pi_player *player);

void pi_player_clear(struct pi_player *player);

/* If `fd` is a file that holds a call trace, gives a new descriptor of a recording of its trees.
 * Returns -ENOMSG for anything else, and leaves its position alone. */
PI_MUST_CHECK int pi_call_trace_replay(int fd, struct pi_err *err);

#endif
