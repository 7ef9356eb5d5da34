#include "record/sources/cpu/tentative.h"

#include "record/core/recording.h"

#define BUDGET ((size_t)8 << 20)

/* A stack that is later than this has had time to change for good reasons. */
#define REFUTING_NS (200 * PI_MS)

bool pi_tentative_hold(struct pi_tentative *tentative, struct pi_tentative_sample sample)
{
	size_t size = tentative->recording->frames.count * sizeof(*sample.frames);

	sample.depth = tentative->recording->frames.count;
	sample.frames = tentative->bytes + size <= BUDGET ? malloc(size) : NULL;
	if (!sample.frames || !pi_vector_push(&tentative->samples, sample)) {
		free(sample.frames);
		return false;
	}
	memcpy(sample.frames, tentative->recording->frames.items, size);
	if (tentative->samples.count == 1)
		tentative->since_ns = tentative->recording->round_ns;
	tentative->bytes += size;
	tentative->recording->frames.count = 0;
	return true;
}

bool pi_tentative_is_refuted(const struct pi_tentative *tentative, const struct pi_record *sample,
			     uint64_t sp, const pi_frame_list *frames)
{
	for (size_t i = tentative->samples.count; i-- > 0;) {
		const struct pi_tentative_sample *held = &tentative->samples.items[i];
		if (held->record.tid != sample->tid || held->record.sample.status != PI_STACK_WHOLE)
			continue;
		/* The latest sample stands for all, since they agree. The frame at the cut may have
		 * moved on. */
		size_t count = held->callers - 1;
		return sp <= held->cut_sp && sample->time_ns - held->record.time_ns < REFUTING_NS &&
		       (frames->count < count || memcmp(frames->items + frames->count - count,
							held->frames + held->depth - count,
							count * sizeof(*held->frames)) != 0);
	}
	return false;
}

void pi_tentative_refute(struct pi_tentative *tentative, uint32_t pid)
{
	for (size_t i = 0; i < tentative->samples.count; i++)
		if (tentative->samples.items[i].record.pid == pid)
			tentative->samples.items[i].record.sample.status = PI_STACK_TRUNCATED;
}

bool pi_tentative_is_due(const struct pi_tentative *tentative, uint64_t now_ns)
{
	return tentative->samples.count > 0 && now_ns > tentative->since_ns + PI_TENTATIVE_NS;
}

void pi_tentative_settle(struct pi_tentative *tentative, uint32_t tid)
{
	size_t kept = 0;

	for (size_t i = 0; i < tentative->samples.count; i++) {
		struct pi_tentative_sample *held = &tentative->samples.items[i];
		size_t depth =
			held->record.sample.status == PI_STACK_WHOLE ? held->depth : held->certain;
		if (tid && held->record.tid != tid) {
			tentative->samples.items[kept++] = *held;
			continue;
		}
		/* The list has held these frames before, and never shrinks. */
		memcpy(tentative->recording->frames.items, held->frames,
		       depth * sizeof(*held->frames));
		tentative->recording->frames.count = depth;
		pi_recording_add_unwound(tentative->recording, &held->record);
		tentative->bytes -= held->depth * sizeof(*held->frames);
		free(held->frames);
	}
	tentative->samples.count = kept;
}

void pi_tentative_release(struct pi_tentative *tentative)
{
	for (size_t i = 0; i < tentative->samples.count; i++)
		free(tentative->samples.items[i].frames);
	free(tentative->samples.items);
}
