/*
 * tentative.h: samples whose callers came from the first readings of a live stack (live_stack.h).
 * They wait until a flush, and lose those callers if the thread turns out to change them.
 */
#ifndef PI_RECORD_SOURCES_CPU_TENTATIVE_H
#define PI_RECORD_SOURCES_CPU_TENTATIVE_H

#include "base/clock.h"
#include "format/record.h"
#include "unwind/walk.h"

/* Until a thread has been read for this long, too few readings could have disagreed. */
#define PI_TENTATIVE_NS (300 * PI_MS)

struct pi_recorder;

struct pi_tentative_sample {
	struct pi_record record;
	uint32_t *frames; /* innermost first */
	size_t depth;
	size_t certain, callers; /* of those frames, at the two ends; they overlap in the cut one */
	uint64_t cut_sp;
};

/* Zeroed, it is empty. */
struct pi_tentative {
	PI_VECTOR(struct pi_tentative_sample) samples;
	size_t bytes;
	uint64_t since_ns; /* when it was last empty */
};

/* Takes the recorder's list of frames along. False if there is no room. */
bool pi_tentative_hold(struct pi_recorder *recorder, struct pi_tentative_sample sample);

/* Whether this whole stack of the thread, innermost first, has other callers at the same depth. */
bool pi_tentative_is_refuted(const struct pi_tentative *tentative, const struct pi_record *sample,
			     uint64_t sp, const pi_frame_list *frames);

/* The samples of this process lose their callers. */
void pi_tentative_refute(struct pi_tentative *tentative, uint32_t pid);

/* Whether the oldest has waited long enough. */
bool pi_tentative_is_due(const struct pi_tentative *tentative, uint64_t now_ns);

/* Adds those of a thread to the recording, or with tid 0 all. The list of frames must be empty. */
void pi_tentative_settle(struct pi_recorder *recorder, uint32_t tid);

void pi_tentative_release(struct pi_tentative *tentative);

#endif
