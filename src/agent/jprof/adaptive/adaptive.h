/* adaptive.h: ADAPTIVE. The kinds of probe are the compilers of an execution manager's chain. */
#ifndef PI_AGENT_JPROF_ADAPTIVE_ADAPTIVE_H
#define PI_AGENT_JPROF_ADAPTIVE_ADAPTIVE_H

#include "agent/jprof/probes/call_state.h"
#include "classfile/rewrite.h"

/* This part must act before pi_jprof_calls, whose trees its thread reads. */
extern const struct pi_jprof_part pi_jprof_adaptive;

/* Changes a method's timed probes to ones that follow its tier. False if it is to have none. */
bool pi_adaptive_choose(struct pi_probes *probes, size_t bytecode_size);

#endif
