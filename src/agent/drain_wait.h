/* drain_wait.h: the program's side of protocol/drains.h. Async-signal-safe. */
#ifndef PI_AGENT_DRAIN_WAIT_H
#define PI_AGENT_DRAIN_WAIT_H

#include <stdbool.h>

#include "agent/cpu.h"
#include "base/clock.h"
#include "protocol/drains.h"

/* Calls `wake_recorder` before each nap, and gives up when that returns false. */
static inline void pi_drain_and_wait(struct pi_drains *drains, bool (*wake_recorder)(void *context),
				     void *context)
{
	uint32_t ticket = ++drains->wanted;
	struct timespec nap = pi_timespec(20 * PI_MS);

	for (uint32_t done;
	     (int32_t)(ticket - (done = drains->done)) > 0 && wake_recorder(context);)
		pi_syscall(SYS_futex, &drains->done, FUTEX_WAIT, done, &nap);
}

#endif
