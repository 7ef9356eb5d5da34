/* tentative.h: samples whose callers came from the first snapshots of a live stack (live_stack.h).
 * They wait until the thread is trusted or a flush comes, and lose those callers if the thread
 * turns out to change them. */
#ifndef PI_RECORD_SOURCES_CPU_TENTATIVE_H
#define PI_RECORD_SOURCES_CPU_TENTATIVE_H

#include "base/clock.h"
#include "format/record.h"
#include "unwind/walk.h"

/* Until a thread has been read for this long, too few snapshots could have disagreed. */
#define PI_TENTATIVE_NS (300 * PI_MS)

struct pi_recording;

struct pi_tentative_sample {
	struct pi_record record;
	uint32_t *frames; /* innermost first */
	size_t depth;
	/* The numbers of frames at the inner and outer end; both count the frame at the cut. */
	size_t certain, callers;
	uint64_t cut_sp;
};

/* Set `recording` in a zeroed struct. */
struct pi_tentative {
	struct pi_recording *recording;
	PI_VECTOR(struct pi_tentative_sample) samples;
	size_t bytes;
	uint64_t since_ns; /* when the list was last empty */
};

/* Holds the sample back, and empties the recording's list of frames. Returns false if there is no
 * room. */
bool pi_tentative_hold(struct pi_tentative *tentative, struct pi_tentative_sample sample);

/* Whether this whole stack of the thread, innermost first, has other callers at the same depth. */
bool pi_tentative_is_refuted(const struct pi_tentative *tentative, const struct pi_record *sample,
			     uint64_t sp, const pi_frame_list *frames);

/* Takes the callers away from the held samples of this process. */
void pi_tentative_refute(struct pi_tentative *tentative, uint32_t pid);

/* Whether the oldest sample has waited long enough. */
bool pi_tentative_is_due(const struct pi_tentative *tentative, uint64_t now_ns);

/* Adds a thread's held samples to the recording, or with tid 0 all. The list of frames must be
 * empty. */
void pi_tentative_settle(struct pi_tentative *tentative, uint32_t tid);

void pi_tentative_release(struct pi_tentative *tentative);

#endif
