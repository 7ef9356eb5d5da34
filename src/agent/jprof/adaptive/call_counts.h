/* call_counts.h: each method's calls and time so far, from the trees of running threads. */
#ifndef PI_AGENT_JPROF_ADAPTIVE_CALL_COUNTS_H
#define PI_AGENT_JPROF_ADAPTIVE_CALL_COUNTS_H

#include "agent/jprof/probes/call_state.h"

struct pi_method_use {
	int64_t calls;
	int64_t ns; /* its own, and that of its brief callees, which it gets once they are not timed
		     */
};

/* By method number. */
typedef PI_VECTOR(struct pi_method_use) pi_method_uses;

/* A callee is brief if its calls take less than `brief_ns` each. False when memory is out. */
bool pi_count_method_uses(pi_method_uses *uses, uint64_t brief_ns);

#endif
