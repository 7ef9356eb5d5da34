/* syscalls.h: the program's system calls, of which a few concern the translator. */
#ifndef PI_AGENT_ITRACE_SYSCALLS_H
#define PI_AGENT_ITRACE_SYSCALLS_H

#include "agent/itrace/thread.h"

/* Either sends the thread to a gate that makes the call, or makes it here and gives false. */
bool pi_syscall_begin(struct pi_translated_thread *thread);

/* Moves the thread back to before the call. */
void pi_syscall_undo(struct pi_translated_thread *thread);

/* For addresses that the program gave. Returns the number of bytes that could be read. */
size_t pi_copy_safely(void *to, const void *from, size_t size);

#endif
