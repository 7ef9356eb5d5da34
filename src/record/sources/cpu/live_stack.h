/* live_stack.h: finishes a stack that the kernel has cut. The kernel's copy has 64 KB at most,
 * stops at the first page that was never touched, and is of one stack only.
 *
 * The rest is read from the running thread, once a round. Such a snapshot counts for a sample only
 * if the thread was never seen above the cut between the two, and the end of the kernel's copy is
 * still there. Where the snapshots before and after a sample both count, they must give the same
 * callers; a process that has failed that is not trusted for a while. */
#ifndef PI_RECORD_SOURCES_CPU_LIVE_STACK_H
#define PI_RECORD_SOURCES_CPU_LIVE_STACK_H

#include "record/sources/cpu/tentative.h"
#include "sys/perf/rings.h"

struct pi_recording;
struct pi_target;

/* Set `recording` in a zeroed struct. */
struct pi_live_stacks {
	struct pi_recording *recording;
	struct pi_map threads; /* by tid */
	size_t bytes;	       /* of all snapshots */
	pi_frame_list callers[2];
	struct pi_map probations; /* by pid: the rounds that must still agree */
	struct pi_tentative tentative;
};

enum pi_callers {
	PI_CALLERS_UNKNOWN, /* the list of frames is unchanged */
	PI_CALLERS_FOUND,
	PI_CALLERS_TENTATIVE,
};

/* Completes the recording's list of frames with the callers beyond the cut. */
enum pi_callers pi_live_stack_finish(struct pi_live_stacks *stacks, struct pi_target *target,
				     const struct pi_perf_record *sample,
				     const struct pi_unwound *unwound);

/* Puts a process on probation, because one of its threads has changed callers between two
 * samples. */
void pi_live_stacks_distrust(struct pi_live_stacks *stacks, uint32_t pid);

void pi_live_stacks_end_round(struct pi_live_stacks *stacks);
void pi_live_stacks_release(struct pi_live_stacks *stacks);

#endif
