/* actions.h: the calls that set a signal's action. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_ACTIONS_H
#define PI_AGENT_SAMPLER_INTERPOSE_ACTIONS_H

#include "agent/sampler/raw_signals.h"

/* In place of the system call rt_sigaction. Returns 0 or -errno. */
int pi_actions_change_raw(int number, const struct pi_kernel_action *action,
			  struct pi_kernel_action *before);

#endif
