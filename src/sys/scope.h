/* scope.h: what "all processes" means: those of a cgroup and of the cgroups in it, or every one. */
#ifndef PI_SYS_SCOPE_H
#define PI_SYS_SCOPE_H

#include <limits.h>

#include "base/error.h"
#include "base/util.h"
#include "sys/procfs.h"

#define PI_SCOPE_VARIABLE "PINSPECT_SCOPE"

/* Of a cgroup to which the kernel cannot limit events on the CPUs. */
#define PI_SCOPE_LACKS_PERF_EVENT "in a hierarchy without the perf_event controller"

struct pi_scope {
	int cgroup; /* a descriptor of its folder, or -1 */
	char path[PATH_MAX];
};

/* `cgroup` is a folder, a name as in /proc/PID/cgroup, or NULL. The scope is the narrower of it and
 * $PINSPECT_SCOPE. */
PI_MUST_CHECK int pi_scope_open(struct pi_scope *scope, const char *cgroup, struct pi_err *err);

/* The cgroup that perf_event sees this process in. False if there is none. */
bool pi_scope_open_around(struct pi_scope *scope, pid_t pid);

void pi_scope_close(struct pi_scope *scope);

/* Appends the processes that are in it now. */
void pi_scope_list(const struct pi_scope *scope, pi_pid_list *pids);

#endif
