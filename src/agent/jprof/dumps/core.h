/* core.h: an ELF core file of this process, which is stopped meanwhile and then runs on. */
#ifndef PI_AGENT_JPROF_DUMPS_CORE_H
#define PI_AGENT_JPROF_DUMPS_CORE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

PI_MUST_CHECK int pi_core_write(int fd, struct pi_err *err);

struct pi_stopped_thread {
	pid_t tid;
	int signal; /* that it was about to take, or 0 */
};

/* Writes the file, for a tracer that has stopped these threads. It takes no lock, since they may
 * hold any. Returns 0 or -errno. */
PI_MUST_CHECK int pi_core_file_write(int fd, int proc_dir, const struct pi_stopped_thread *threads,
				     size_t count);

#endif
