/* relay.h: stands in front of each handler that has SA_ONSTACK. The program's signal stack may have
 * no room for our signal on top of the handler, so that is blocked until room has been made. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_RELAY_H
#define PI_AGENT_SAMPLER_INTERPOSE_RELAY_H

#include <signal.h>

typedef int pi_action_setter(int number, const struct sigaction *action, struct sigaction *before);

/* As sigaction(), by way of `set`, whose result it gives. */
int pi_relay_change_action(pi_action_setter *set, int number, const struct sigaction *action,
			   struct sigaction *before);

/* The program's own handler, for one that the kernel had. */
sighandler_t pi_relay_see_through(int number, sighandler_t handler);

/* For the handlers that were set before our signal was chosen. */
void pi_relay_start(void);

#endif
