/* session.h: carries out async-profiler's commands with a recorder of our own. Thread-safe. */
#ifndef PI_AGENT_ASPROF_SESSION_H
#define PI_AGENT_ASPROF_SESSION_H

#include "base/buffer.h"
#include "protocol/asprof.h"

/* Appends what async-profiler would answer. That is "OK" if it went to a file. Fails with -EINVAL,
 * -ENOTSUP or -E2BIG for a bad command, and with -EIO for a file. */
PI_MUST_CHECK int pi_asprof_execute(const char *command, struct pi_buffer *answer,
				    struct pi_err *err);

/* Prints a failure, or writes it to the command's log. */
void pi_asprof_complain(const char *command, const struct pi_err *err);

uint64_t pi_asprof_samples(void);

/* At the program's end: stops, and writes the file that `start` has named. */
void pi_asprof_shut_down(void);

#endif
