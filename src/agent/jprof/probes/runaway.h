/* runaway.h: ends an endless recursion about where it would end without probes. The enlarged stack
 * of `record -e calls` has room for millions of compiled frames, and unwinding those would take
 * seconds. */
#ifndef PI_AGENT_JPROF_PROBES_RUNAWAY_H
#define PI_AGENT_JPROF_PROBES_RUNAWAY_H

#include "agent/jprof/probes/call_state.h"

/* Call on the call state's thread, before a node is added. Takes constant time on average. */
bool pi_is_runaway(struct pi_call_state *state, uint32_t parent, uint32_t method);

/* Throws StackOverflowError. */
void pi_end_runaway(JNIEnv *jni);

#endif
