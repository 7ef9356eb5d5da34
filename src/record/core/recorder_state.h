/* recorder_state.h: the recorder's own state, for recorder.c, round.c and loop.c alone. */
#ifndef PI_RECORD_CORE_RECORDER_STATE_H
#define PI_RECORD_CORE_RECORDER_STATE_H

#include "record/core/recorder.h"
#include "record/sources/cpu/sampler.h"
#include "record/sources/cpu/unsampled.h"

/* A sample or a side-band record of the current round. */
struct pi_pending {
	struct pi_target *target; /* of an agent's sample; NULL for the kernel's record */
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
	PI_VECTOR(struct pi_sort_key) sort_keys;
	pid_t before_exec;	     /* or 0 */
	uint64_t missed_sideband_ns; /* when the kernel last lost side-band records, or 0 */
	bool polls_fast;	     /* a process is about to lose names that its samples need */

	uint64_t renewed_ns;	 /* when the table of names was last replaced */
	uint64_t own_cpu_ns;	 /* written */
	uint64_t unknown_cpu_ns; /* what the kernel counted beyond all known processes; written */
	char *command;
	uint64_t run; /* as in a session record */
	uint32_t part;
};

/* What a pending sample's walk starts from. */
struct pi_pending_stack {
	struct pi_process *process; /* NULL for any other record */
	const struct pi_regs *regs;
	const struct pi_stack *stack;
};

/* Accepts NULL. */
static inline struct pi_pending_stack pi_pending_stack(const struct pi_recorder *recorder,
						       const struct pi_pending *pending)
{
	if (pending && pending->target && pending->agent.regs)
		return (struct pi_pending_stack){ pending->target->process, pending->agent.regs,
						  &pending->agent.stack };

	const struct pi_perf_record *record = pending && !pending->target ? &pending->kernel : NULL;
	const struct pi_target *target =
		record && record->type == PI_PERF_SAMPLE
			? pi_map_get(&recorder->recording.targets, record->pid)
			: NULL;
	return target ? (struct pi_pending_stack){ target->process, &record->sample.regs,
						   &record->sample.stack }
		      : (struct pi_pending_stack){ 0 };
}

void pi_recorder_do_round(struct pi_recorder *recorder, bool flushes);

#endif
