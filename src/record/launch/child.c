#include "record/launch/child.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"

static _Noreturn void wait_and_exec(int gate, char *const argv[],
				    const struct pi_inherited_signals *signals)
{
	char go;

	if (read(gate, &go, 1) == 1) {
		sigaction(SIGCHLD, &signals->child_action, NULL);
		sigprocmask(SIG_SETMASK, &signals->mask, NULL);
		execvp(argv[0], argv);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(127);
}

static pid_t fork_into(struct pi_command_cgroup *cgroup)
{
	pid_t pid = pi_command_cgroup_exists(cgroup) ? pi_command_cgroup_fork(cgroup) : -1;

	if (pid >= 0)
		return pid;
	pi_command_cgroup_remove(cgroup);
	return fork();
}

int pi_child_fork(struct pi_child *child, char *const argv[],
		  const struct pi_inherited_signals *signals, struct pi_err *err)
{
	return pi_child_fork_into(child, &(struct pi_command_cgroup){ 0 }, argv, signals, err);
}

int pi_child_fork_into(struct pi_child *child, struct pi_command_cgroup *cgroup, char *const argv[],
		       const struct pi_inherited_signals *signals, struct pi_err *err)
{
	int gate[2];

	/* Orphans then stay our descendants, which Yama requires of a process that we read. */
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return pi_fail(err, errno, "socketpair: %m");
	*child = (struct pi_child){ .pid = fork_into(cgroup), .gate = gate[0] };
	if (child->pid == 0) {
		close(gate[0]);
		wait_and_exec(gate[1], argv, signals);
	}
	int rc = child->pid < 0 ? pi_fail(err, errno, "cannot start a process: %m") : 0;
	close(gate[1]);
	if (rc < 0)
		close(gate[0]);
	return rc;
}

void pi_child_cancel(struct pi_child *child)
{
	close(child->gate);
	waitpid(child->pid, NULL, 0);
}

int pi_child_release(struct pi_child *child)
{
	int error = 0;

	send(child->gate, "", 1, MSG_NOSIGNAL);
	if (read(child->gate, &error, sizeof(error)) == sizeof(error))
		pi_child_cancel(child);
	else
		close(child->gate);
	return -error;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * PI_SECOND + (uint64_t)time.tv_usec * PI_US;
}

void pi_child_reap(struct pi_child *child)
{
	struct rusage usage;
	int status;

	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
		/* Only a JVM's thread that we trace for a moment is reported as stopped. */
		if (WIFSTOPPED(status))
			continue;
		child->reaped_cpu_ns += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
		if (pid == child->pid) {
			child->ended = true;
			child->wait_status = status;
		}
	}
}
