/*
 * calls.h: the event `calls`. JProf builds the trees in each JVM, and leaves them in a folder of
 * ours when it ends or is told to. Zeroed, it is closed; without that event all of this does
 * nothing.
 */
#ifndef PI_RECORDER_CALLS_H
#define PI_RECORDER_CALLS_H

#include "state/jprof_link.h"

struct pi_recorder;

struct pi_calls {
	char *folder;
	char *options;		/* for the agent */
	PI_VECTOR(int) tethers; /* an attached agent ends when its connection does */
};

PI_MUST_CHECK int pi_calls_open(struct pi_recorder *recorder, struct pi_err *err);

PI_MUST_CHECK int pi_calls_attach(struct pi_calls *calls, pid_t pid, struct pi_err *err);

/* Ends the agents that still run, and adds all trees to the recording. */
void pi_calls_collect(struct pi_recorder *recorder);

void pi_calls_close(struct pi_calls *calls);

#endif
