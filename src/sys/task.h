/* task.h: what /proc tells of one thread. Nothing here wakes, signals or stops it. */
#ifndef PI_SYS_TASK_H
#define PI_SYS_TASK_H

#include <sys/types.h>

#include "sys/thread_state.h"

#define PI_TASK_NAME_SIZE 16

/* A thread's schedstat. Exact while it is blocked; otherwise the current time slice or wait may
 * lack. */
struct pi_task_times {
	uint64_t running_ns, runnable_ns;
	uint64_t timeslices; /* on a CPU */
};

/* A descriptor for pi_task_times(), which stays with this thread if its id is reused; or -errno. */
int pi_task_open_times(pid_t pid, pid_t tid);

/* False once the thread has ended. */
bool pi_task_times(int fd, struct pi_task_times *times);

/* False if this kernel keeps no such times. */
bool pi_task_times_exist(void);

static inline bool pi_task_times_equal(const struct pi_task_times *a, const struct pi_task_times *b)
{
	return a->running_ns == b->running_ns && a->timeslices == b->timeslices;
}

struct pi_task_status {
	char name[PI_TASK_NAME_SIZE];
	char state; /* the letter that ps shows */
	bool of_kernel;
};

bool pi_task_status(pid_t pid, pid_t tid, struct pi_task_status *status);

/* Once the first thread has ended, a process can be read only through another. 0 if it has none. */
pid_t pi_live_thread(pid_t pid);

/* The pc and stack pointer of a blocked thread, and the arguments of a futex call. Returns -EAGAIN
 * if it is running, and -EPERM if we may not trace it. */
int pi_task_blocked_regs(pid_t pid, pid_t tid, struct pi_regs *regs);

/* Also sets the time just before the kernel read the registers. */
int pi_task_blocked_regs_since(pid_t pid, pid_t tid, struct pi_regs *regs, uint64_t *time_ns);

/* The CPU time of a thread of this process, or 0. */
uint64_t pi_task_own_cpu_ns(pid_t tid);

/* When it started, on our clock and to within 5 ms; 0 if it has ended. */
uint64_t pi_task_birth(pid_t pid, pid_t tid);

/* The pid of its parent, or 0. */
pid_t pi_task_parent(pid_t pid);

/* The id that the thread has in its own PID namespace, or 0. */
pid_t pi_task_inner_id(pid_t pid, pid_t tid);

#endif
