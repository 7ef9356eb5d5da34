/*
 * helper.h: what a JVM does for a recorder that samples it through the kernel.
 *
 * It waits at exit until its last names have been read. And it has a signal handler that copies a
 * whole stack, with a virtual thread's frames in the heap. Nothing here raises that signal: the
 * recorder does, by perf events of its own, in the threads for which the kernel's copy falls short.
 */
#ifndef PI_AGENT_SAMPLER_HELPER_H
#define PI_AGENT_SAMPLER_HELPER_H

#include "agent/sampler/agent.h"

/* Takes the text of the settings. Afterwards pi_agent.pool is set, unless the recorder is gone. */
PI_EXPORT void pinspect_help_jvm(const char *settings);

#endif
