/* command_line.h: the commands of processes, as they go into a recording. */
#ifndef PI_RECORD_CORE_COMMAND_LINE_H
#define PI_RECORD_CORE_COMMAND_LINE_H

#include <stdio.h>

#include "record/core/plan.h"

#define PI_COMMAND_LINE_SIZE 4096

/* That of a running process, which is ours for pid 0. False, and empty, if it has none or has
 * ended. */
bool pi_command_line_of(pid_t pid, enum pi_command_policy policy, char text[PI_COMMAND_LINE_SIZE]);

static inline bool pi_command_line_read(const struct pi_plan *plan, pid_t pid,
					char text[PI_COMMAND_LINE_SIZE])
{
	return pi_command_line_of(pid, plan->commands, text);
}

/* That of the command that is recorded. */
void pi_command_line_print(const struct pi_plan *plan, char *const words[], FILE *to);

#endif
