#include "record/launch/supervisor.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

void pi_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int pi_signals_take_over(struct pi_inherited_signals *inherited, struct pi_err *err)
{
	static const int left_alone[] = { SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT, SIGTRAP,
					  SIGSYS,  SIGTSTP, SIGTTIN, SIGTTOU, SIGURG };
	sigset_t set;

	sigfillset(&set);
	for (size_t i = 0; i < PI_COUNT(left_alone); i++)
		sigdelset(&set, left_alone[i]);
	sigprocmask(SIG_BLOCK, &set, &inherited->mask);
	/* If SIGCHLD were ignored, the kernel would throw the command's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited->child_action);
	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? pi_fail(err, errno, "signalfd: %m") : fd;
}

/* Under nohup, a hang-up is ignored. */
static bool asks_to_end(int signal)
{
	struct sigaction action;

	return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT ||
	       (signal == SIGHUP && sigaction(signal, NULL, &action) == 0 &&
		action.sa_handler != SIG_IGN);
}

bool pi_signals_handle(int fd, struct pi_child *child)
{
	struct signalfd_siginfo signals[8];
	ssize_t size = read(fd, signals, sizeof(signals));
	bool must_end = false;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*signals); i++) {
		const struct signalfd_siginfo *info = &signals[i];
		/* A terminal's signals go to the whole group, so the command has had them. */
		bool sent = info->ssi_code <= 0 && (pid_t)info->ssi_pid != getpid();
		/* A hang-up is the exception: it goes to the session's leader alone. */
		bool hung_up = info->ssi_signo == SIGHUP && getsid(0) == getpid();
		if (!child)
			must_end |= asks_to_end((int)info->ssi_signo);
		else if (info->ssi_signo == SIGCHLD)
			pi_child_reap(child);
		else if ((sent || hung_up) && !child->ended && (pid_t)info->ssi_pid != child->pid)
			kill(child->pid, (int)info->ssi_signo);
	}
	return must_end;
}
