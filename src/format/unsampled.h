/* unsampled.h: CPU time that the kernel counted and no sample caught. It is recorded as samples
 * that have a cause, no thread, and two frames: the program's name in brackets, and one of those
 * below. */
#ifndef PI_FORMAT_UNSAMPLED_H
#define PI_FORMAT_UNSAMPLED_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* These values are stored in files. */
enum pi_unsampled_cause {
	PI_SEEN, /* a real sample */
	PI_UNSAMPLED_OTHER,
	PI_UNSAMPLED_KERNEL,	 /* the event samples user mode only */
	PI_UNSAMPLED_SHORT,	 /* what threads ran after their last full period */
	PI_UNSAMPLED_LOST,	 /* the recorder fell behind */
	PI_UNSAMPLED_THROTTLED,	 /* by the kernel's limit on the sample rate */
	PI_UNSAMPLED_NO_SAMPLER, /* the timer engine could not be loaded into the program */
	PI_UNSAMPLED_CAUSES
};

#define PI_UNSAMPLED_FRAME "[not sampled]"
#define PI_UNSAMPLED_KERNEL_FRAME "[kernel, not sampled]"

/* Both frames are stubs of this module. */
#define PI_UNSAMPLED_MODULE PI_UNSAMPLED_FRAME

/* For where only the frames are at hand, as in an export that is read again. */
static inline bool pi_is_unsampled_leaf(const char *name)
{
	return strcmp(name, PI_UNSAMPLED_FRAME) == 0 ||
	       strcmp(name, PI_UNSAMPLED_KERNEL_FRAME) == 0;
}

/* A later release may know more. */
static inline enum pi_unsampled_cause pi_unsampled_known_cause(unsigned cause)
{
	return cause < PI_UNSAMPLED_CAUSES ? (enum pi_unsampled_cause)cause : PI_UNSAMPLED_OTHER;
}

/* The samples of an event, by cause. */
struct pi_coverage {
	uint64_t samples[PI_UNSAMPLED_CAUSES];
};

static inline void pi_coverage_add(struct pi_coverage *coverage, unsigned cause, uint64_t weight)
{
	coverage->samples[pi_unsampled_known_cause(cause)] += weight;
}

static inline uint64_t pi_coverage_unsampled(const struct pi_coverage *coverage)
{
	uint64_t unsampled = 0;

	for (unsigned cause = PI_SEEN + 1; cause < PI_UNSAMPLED_CAUSES; cause++)
		unsampled += coverage->samples[cause];
	return unsampled;
}

#endif
