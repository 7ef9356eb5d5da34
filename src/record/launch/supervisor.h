/* supervisor.h: the signals and limits of a process that measures others. */
#ifndef PI_RECORD_LAUNCH_SUPERVISOR_H
#define PI_RECORD_LAUNCH_SUPERVISOR_H

#include "record/launch/child.h"

/* We hold a descriptor for each mapped file and each perf event. */
void pi_raise_descriptor_limit(void);

/* Blocks the signals. Returns a descriptor that is readable when one has come, or -errno. */
PI_MUST_CHECK int pi_signals_take_over(struct pi_inherited_signals *inherited, struct pi_err *err);

/* Passes pending signals on to the child, and reaps it. With no child, returns whether they ask us
 * to end. */
bool pi_signals_handle(int fd, struct pi_child *child);

#endif
