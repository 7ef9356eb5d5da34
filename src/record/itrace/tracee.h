/* tracee.h: what is done to a thread that ptrace has stopped, and depends on the CPU. */
#ifndef PI_RECORD_ITRACE_TRACEE_H
#define PI_RECORD_ITRACE_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pi_tracee_state {
	uint64_t pc, sp;
	uint64_t call;		    /* the number that a system call made now would have */
	bool interrupted, restarts; /* its system call fails with EINTR, or has yet to be decided */
};

/* Also clears a trap flag that would outlast the stepping. */
bool pi_tracee_read(pid_t tid, struct pi_tracee_state *state);

/* Has a call that failed with EINTR for our sake alone start again. */
void pi_tracee_hide_interruption(pid_t tid);

/* Takes our trap flag out of the flags that it has just pushed. */
void pi_tracee_hide_trap_flag(pid_t tid, uint64_t sp);

/* In a debug register; 0 removes it. */
bool pi_tracee_set_breakpoint(pid_t tid, uint64_t address);

/* Stops a thread that is not traced, pushes its pc below the red zone, and lets it go on at
 * `entrance`. Returns 0 or -errno. */
int pi_tracee_divert(pid_t tid, uint64_t entrance);

#endif
