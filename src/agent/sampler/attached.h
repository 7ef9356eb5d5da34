/* attached.h: the sampler in a JVM that was running before we were loaded. None of our wrappers is
 * in place there, so this is the one case in which we keep a thread and a descriptor. Both go when
 * the recorder does, and so do the timers, the pool and the signal handler. */
#ifndef PI_AGENT_SAMPLER_ATTACHED_H
#define PI_AGENT_SAMPLER_ATTACHED_H

#include <stdbool.h>

#include "protocol/attach_options.h"

/* Takes what follows PI_SAMPLER_OPTION. Unless it gives PI_ATTACH_STARTED, nothing has changed. */
enum pi_attach_answer pi_attached_start(const char *options);

/* Keeps the pool and the settings in place. Leave only if entering succeeded. Async-signal-safe. */
bool pi_attached_enter(void);
void pi_attached_leave(void);

#endif
