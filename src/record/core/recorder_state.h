/* recorder_state.h: the recorder's own state, for this folder alone. */
#ifndef PI_RECORD_CORE_RECORDER_STATE_H
#define PI_RECORD_CORE_RECORDER_STATE_H

#include "record/core/recorder.h"
#include "record/sources/cpu/sampler.h"
#include "record/sources/cpu/unsampled.h"
#include "unwind/batch.h"

/* A sample or a side-band record of the current round. */
struct pi_pending {
	struct pi_target *target; /* of an agent's sample; NULL for the kernel's record */
	size_t walk;		  /* its place in the batch, from 1; or 0 */
	union {
		struct pi_agent_sample agent;
		struct pi_perf_record kernel;
	};
};

struct pi_sort_key {
	uint64_t time_ns;
	size_t index;
};

struct pi_recorder {
	struct pi_recording recording;
	struct pi_sampler sampler;
	struct pi_unsampled unsampled;
	int socket; /* -1 without agents */

	PI_VECTOR(struct pi_pending) pending;
	PI_VECTOR(struct pi_sort_key) sort_keys, merged_keys;
	size_t pending_samples;
	struct pi_walk_batch walks;
	pid_t before_exec;	     /* or 0 */
	uint64_t missed_sideband_ns; /* when the kernel last lost side-band records, or 0 */
	bool polls_fast;	     /* a process is about to lose names that its samples need */
	bool lags;		     /* the last round left records for the next one */

	uint64_t renewed_ns;	 /* when the table of names was last replaced */
	uint64_t own_cpu_ns;	 /* written */
	uint64_t unknown_cpu_ns; /* what the kernel counted beyond all known processes; written */
	char *command;
	uint64_t run; /* as in a session record */
	uint32_t part;
};

/* In order of time. */
static inline struct pi_pending *pi_pending_at(const struct pi_recorder *recorder, size_t place)
{
	return &recorder->pending.items[recorder->sort_keys.items[place].index];
}

/* Unwinds a batch of samples from that place on. Returns the place after its last record. */
size_t pi_round_unwind(struct pi_recorder *recorder, size_t place);

enum pi_round_kind {
	PI_ROUND_USUAL, /* under load, it may leave the latest records for the next one */
	PI_ROUND_DRAIN, /* it is repeated until it has all earlier records, as is a flush */
	PI_ROUND_FLUSH,
};

void pi_recorder_do_round(struct pi_recorder *recorder, enum pi_round_kind kind);

#endif
