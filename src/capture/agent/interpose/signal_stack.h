/*
 * signal_stack.h: a stack of our own for each thread's signals. The kernel writes 3 KB or more for
 * one, and a coroutine or a nearly full stack does not have them. The program does not see it.
 */
#ifndef PI_AGENT_SIGNAL_STACK_H
#define PI_AGENT_SIGNAL_STACK_H

/* For the calling thread, before its first sample. If this fails, the thread goes without. */
void pi_signal_stack_open(void);

/* After its last. */
void pi_signal_stack_close(void);

#endif
