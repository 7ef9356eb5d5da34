/* dispatch.h: decides where a thread goes that has left its translated code. */
#ifndef PI_AGENT_ITRACE_DISPATCH_H
#define PI_AGENT_ITRACE_DISPATCH_H

#include "agent/itrace/thread.h"

/* Runs on its own stack, with the program's state in `thread`. Sets `next`, or does not return. */
void pi_dispatch(struct pi_translated_thread *thread);

#endif
