/* sandbox.h: ends sampling before the program installs a seccomp filter that could kill it. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_SANDBOX_H
#define PI_AGENT_SAMPLER_INTERPOSE_SANDBOX_H

#include <linux/filter.h>
#include <stdbool.h>

void pi_sandbox_before_filter(bool strict, const struct sock_fprog *filter);

#endif
