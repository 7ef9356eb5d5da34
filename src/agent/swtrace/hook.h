/* hook.h: writing hooks. Async-signal-safe; nothing here waits, or changes errno. */
#ifndef PI_AGENT_SWTRACE_HOOK_H
#define PI_AGENT_SWTRACE_HOOK_H

#include "protocol/swtrace/page.h"

/* These give 0 if the hook was written or is not wanted, or -errno: -EINVAL, -PI_NOT_INITIALIZED,
 * -PI_BUFFER_FULL if it was dropped and counted, or why the facility cannot be reached. */
int pi_swtrace_hook(int major, int minor, int value);
int pi_swtrace_hook_data(int major, int minor, int size, const void *data);

/* Does now what this process's next hook would: maps the current pool, and drops an old one. */
void pi_swtrace_prepare_hooks(void);

#endif
