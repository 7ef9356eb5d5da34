/* signal_stack.h: room for each thread's signals. The kernel writes 3 KB or more for one, and a
 * coroutine or a nearly full stack does not have them. So the kernel knows our signal stack
 * whenever the program has none, has a small one, or is running on it. The program does not see
 * it. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_SIGNAL_STACK_H
#define PI_AGENT_SAMPLER_INTERPOSE_SIGNAL_STACK_H

#include <stdbool.h>

/* For the calling thread, before its first sample. If this fails, it must not be sampled. */
bool pi_signal_stack_open(void);

/* After its last. */
void pi_signal_stack_close(void);

/* Before a handler with SA_ONSTACK, while our signal is blocked. False if that must stay so. The
 * kernel undoes this when the handler returns. */
bool pi_signal_stack_make_room(void);

void pi_signal_stack_after_fork(void);

#endif
