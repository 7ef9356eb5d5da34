/* watchdog.h: a tiny process that tidies up and says so if the recorder is killed. The recorder
 * cannot, and the program's stderr is not ours to write to. */
#ifndef PI_RECORD_LAUNCH_WATCHDOG_H
#define PI_RECORD_LAUNCH_WATCHDOG_H

#include <sys/types.h>

/* A zeroed struct has no process. */
struct pi_watchdog {
	pid_t pid;
	int line; /* closes when we die */
};

/* The watchdog calls `act(context)` if we die before pi_watchdog_dismiss(), with our memory as it
 * is now, and no descriptor but stderr. */
struct pi_watchdog pi_watchdog_start(void (*act)(void *), void *context);
void pi_watchdog_dismiss(struct pi_watchdog *watchdog);

#endif
