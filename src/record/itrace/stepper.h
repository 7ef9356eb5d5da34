/* stepper.h: the engine that steps threads by ptrace. It waits for all children of the process. */
#ifndef PI_RECORD_ITRACE_STEPPER_H
#define PI_RECORD_ITRACE_STEPPER_H

#include "record/itrace/log.h"

/* Set the first group and zero the rest. */
struct pi_stepper {
	struct pi_itrace_log *log;
	bool follows_processes;
	uint32_t skip_count;
	pid_t command; /* or 0 */

	struct pi_map threads; /* by tid */
	bool leaving;
	bool command_ended;
	int wait_status;
};

enum pi_stepped_part {
	PI_STEP_THREAD,	    /* that one alone */
	PI_STEP_PROCESS,    /* with the threads that it starts */
	PI_STEP_AFTER_EXEC, /* the same, for a child of ours that has yet to call exec */
};

/* `tid` is the pid unless one thread is meant. What is being stepped already is left as it is. */
PI_MUST_CHECK int pi_stepper_attach(struct pi_stepper *stepper, pid_t pid, pid_t tid,
				    enum pi_stepped_part part, struct pi_err *err);

/* For PI_STEP_AFTER_EXEC: passes signals on until the child has called exec or has ended. */
void pi_stepper_await_exec(pid_t pid);

/* Steps for a moment. A signal whose handler does not restart calls ends any wait. */
void pi_stepper_round(struct pi_stepper *stepper);

/* Lets every thread run on as if it had never been stepped. */
void pi_stepper_end(struct pi_stepper *stepper);

/* Lets go of the threads for a tracer that is about to die, and logs nothing. Async-signal-safe. */
void pi_stepper_abandon(const struct pi_stepper *stepper);

#endif
