/* samples.h: every selected sample with its time and thread, and a tree of their stacks. */
#ifndef PI_READ_QUERY_SAMPLES_H
#define PI_READ_QUERY_SAMPLES_H

#include "read/query/threads.h"
#include "read/query/tree.h"

/* In a tree by frame, this bit marks a label: a thread, a process or [broken]. */
#define PI_KEY_LABEL (1u << 31)

struct pi_sample {
	uint64_t time_ns; /* since the start; of its last interval */
	uint64_t value;	  /* in the query's metric */
	uint32_t node;
	uint32_t leaf; /* the last frame, or 0 */
	uint32_t thread;
	uint8_t state;
};

/* Set the first four in a zeroed struct to begin. */
struct pi_samples {
	struct pi_threads *threads;
	bool by_frame;		 /* nodes hold frames, and so lines and tiers, in place of labels */
	bool classes_have_lines; /* a last frame that is a class gives way to its caller as `leaf`
				  */
	size_t limit;		 /* of `all`, or 0: see pi_samples_thin() */

	PI_VECTOR(uint8_t) modes;	/* by frame */
	struct pi_samples_batch *batch; /* of pi_samples_add() */

	/* Another thread writes what follows, so it has cache lines of its own. */
	_Alignas(64) struct pi_tree tree; /* its votes are filled if it is set `with_modes` */
	PI_VECTOR(struct pi_sample) all;
	uint64_t merged; /* up to so many samples were merged into one; 0 if none were */

	PI_VECTOR(struct pi_samples_thread) thread_states;
	PI_VECTOR(struct pi_samples_run) runs;
	uint64_t draws;
};

/* For each path that the scan gives, in turn: adds it to the tree, and keeps no sample. */
PI_MUST_CHECK int pi_samples_add(struct pi_samples *samples, const struct pi_scan *scan,
				 const struct pi_path *path, uint32_t *node, struct pi_err *err);

/* Takes every path of a new scan. Samples are then in order of thread, then of time. */
PI_MUST_CHECK int pi_samples_build(struct pi_samples *samples, struct pi_scan *scan,
				   struct pi_err *err);

/* Merges a thread's neighbouring samples until about `limit` are left. One of them is drawn, with
 * odds by its value, and stands for all. So each thread's total stays exact, and no share is
 * biased. */
void pi_samples_thin(struct pi_samples *samples, size_t limit);

/* The label of a node in a tree by frame. The scan has labelled every frame in it. */
static inline const struct pi_label *pi_key_label(const struct pi_labels *labels, uint32_t key)
{
	return pi_label(labels,
			key & PI_KEY_LABEL ? key & ~PI_KEY_LABEL : labels->by_frame.items[key]);
}

void pi_samples_clear(struct pi_samples *samples);

#endif
