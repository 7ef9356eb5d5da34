#include "sys/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "sys/procfs.h"

#define KERNEL_THREAD_FLAG 0x200000 /* PF_KTHREAD */

int pi_task_open_times(pid_t pid, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool pi_task_times(int fd, struct pi_task_times *times)
{
	char text[80], *at = text;
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	if (length <= 0)
		return false;
	text[length] = '\0';
	times->running_ns = strtoull(at, &at, 10);
	times->runnable_ns = strtoull(at, &at, 10);
	times->timeslices = strtoull(at, &at, 10);
	return true;
}

bool pi_task_times_exist(void)
{
	PI_CLEANUP(pi_close) int fd = pi_task_open_times(getpid(), getpid());
	struct pi_task_times times;

	return fd >= 0 && pi_task_times(fd, &times) && times.timeslices > 0;
}

bool pi_task_status(pid_t pid, pid_t tid, struct pi_task_status *status)
{
	struct pi_procfs_stat stat;

	if (!pi_procfs_stat(pid, tid, &stat))
		return false;
	snprintf(status->name, sizeof(status->name), "%s", stat.name);
	status->state = stat.state;
	status->of_kernel = stat.fields[PI_STAT_FLAGS] & KERNEL_THREAD_FLAG;
	return true;
}

uint64_t pi_task_own_cpu_ns(pid_t tid)
{
	/* The kernel's id of that clock; the C library gives it only for a pthread_t. */
	clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
	struct timespec used;

	return tid > 0 && clock_gettime(clock, &used) == 0 ? pi_timespec_ns(used) : 0;
}

int pi_task_blocked_regs(pid_t pid, pid_t tid, struct pi_regs *regs)
{
	uint64_t ignored;

	return pi_task_blocked_regs_since(pid, tid, regs, &ignored);
}

int pi_task_blocked_regs_since(pid_t pid, pid_t tid, struct pi_regs *regs, uint64_t *time_ns)
{
	char text[256];

	snprintf(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, tid);
	PI_CLEANUP(pi_close) int fd = open(text, O_RDONLY | O_CLOEXEC);
	*time_ns = pi_now();
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	if (length < 0)
		return errno == EACCES ? -EPERM : -errno;
	text[length] = '\0';
	/* The text is "running", or ends with the stack pointer and the pc. */
	char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
	if (!sp)
		return -EAGAIN;
	*regs = (struct pi_regs){ .known = UINT64_C(1) << PI_PC | UINT64_C(1) << PI_SP };
	regs->r[PI_SP] = strtoull(sp, NULL, 16);
	regs->r[PI_PC] = strtoull(pc, NULL, 16);

	char *rest;
	if (strtol(text, &rest, 10) == SYS_futex) {
		regs->r[PI_ARGUMENT_1] = strtoull(rest, &rest, 16);
		regs->r[PI_ARGUMENT_2] = strtoull(rest, &rest, 16);
		regs->r[PI_ARGUMENT_3] = strtoull(rest, &rest, 16);
	}
	return 0;
}

uint64_t pi_task_birth(pid_t pid, pid_t tid)
{
	struct pi_procfs_stat stat;

	if (!pi_procfs_stat(pid, tid, &stat))
		return 0;

	uint64_t tick_ns = PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK), now = pi_now();
	uint64_t since_boot_ns = (uint64_t)stat.fields[PI_STAT_START_TIME] * tick_ns + tick_ns / 2;
	int64_t age_ns = (int64_t)(pi_clock_ns(CLOCK_BOOTTIME) - since_boot_ns);
	return now - PI_MIN((uint64_t)PI_MAX(age_ns, 0), now - 1);
}

pid_t pi_task_parent(pid_t pid)
{
	char status[1024];

	pi_procfs_read(status, sizeof(status), "/proc/%d/status", pid);
	return (pid_t)pi_procfs_innermost(status, "PPid");
}

pid_t pi_task_inner_id(pid_t pid, pid_t tid)
{
	char status[8192];

	pi_procfs_read(status, sizeof(status), "/proc/%d/task/%d/status", pid, tid);
	/* A kernel without PID namespaces has only the second. */
	return (pid_t)(pi_procfs_innermost(status, "NSpid") ?: pi_procfs_innermost(status, "Pid"));
}

pid_t pi_live_thread(pid_t pid)
{
	pi_pid_list tids = { 0 };
	struct pi_task_status status;
	pid_t tid = pid;

	for (size_t i = 0; tid && (!pi_task_status(pid, tid, &status) || status.state == 'Z');
	     i++) {
		if (i == 0)
			pi_procfs_list(pid, &tids);
		tid = i < tids.count ? tids.items[i] : 0;
	}
	free(tids.items);
	return tid;
}
