/* control.h: the agent's end of protocol/jprof/link.h, which one thread of its own serves. */
#ifndef PI_AGENT_JPROF_CONTROL_H
#define PI_AGENT_JPROF_CONTROL_H

#include "agent/jprof/agent.h"

/* Makes the sockets. Commands wait until they are served. */
PI_MUST_CHECK int pi_control_open(struct pi_err *err);
PI_MUST_CHECK int pi_control_serve(struct pi_err *err);

/* Removes the sockets' names. The second also ends the thread, and waits for that. */
void pi_control_withdraw(void);
void pi_control_close(void);

/* What commands leave for later. */
struct pi_command_effects {
	uint64_t start_ns; /* when to start, or 0 */
	bool tether;	   /* end when this connection does */
	bool shutdown;
};

/* Runs a line of commands, on the calling thread, which the JVM does not know. */
PI_MUST_CHECK int pi_commands_run(char *line, struct pi_command_effects *effects,
				  struct pi_err *err);

/* Ends the JVM as System.exit(0) does. */
void pi_commands_shut_down(void);

#endif
