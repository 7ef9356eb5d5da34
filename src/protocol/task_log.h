/* task_log.h: the payloads in which a JVM's probes send their tasks.
 *
 * A payload whose sample has an `object` is the text of the name of that number, after that of its
 * domain. Any other is two moments, between which its stamps lie, and then entries. */
#ifndef PI_PROTOCOL_TASK_LOG_H
#define PI_PROTOCOL_TASK_LOG_H

#include "protocol/journal.h"

#define PI_MOST_TASK_NAMES 65536

enum pi_task_op {
	/* These are a bare step of the sample's thread. The same with PI_TASK_DETAILED are not. */
	PI_TASK_PUSH = 1,
	PI_TASK_POP,
	PI_TASK_POP_FAILED,

	/* These are always detailed. */
	PI_TASK_OPEN, /* overlapped; its serial number is in place of the depth */
	PI_TASK_CLOSE,
	PI_TASK_CLOSE_FAILED,
	PI_TASK_MOUNT,

	PI_TASK_DETAILED = 0x80,
	PI_TASK_HANDED_OVER = 0x40, /* with a push: `values` is its parent, and not its id */
};

struct pi_task_entry {
	uint64_t when; /* the low bits of the stamp, above the op */
	uint32_t name, depth;
};

/* Follows a detailed entry. */
struct pi_task_detail {
	uint64_t fiber, tid;
	struct pi_instance values;
};

struct pi_task_log_header {
	struct pi_moment from, to;
};

#define PI_PARKED_SLOTS 256
#define PI_BLOCKED_FRAME "[blocked on a monitor]"

/* The payload of PI_SOURCE_PARKED. Frames may follow as text. */
struct pi_parked {
	uint64_t sampled_ns; /* the last of the moments that the sample stands for */
	uint32_t fiber;
	uint32_t key : 31;	/* of waits that are alike */
	uint32_t has_stack : 1; /* else it has the latest one of its key */
};

#endif
