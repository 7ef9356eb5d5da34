#include "measure/rmss/run.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "sys/perf/thread_metrics.h"

/* The kernel counts input in these. */
#define BLOCK_SIZE 512

/* Looking for files takes at most one part in so many of a CPU. */
#define LOOK_SHARE 10
#define SHORTEST_LOOK_NS PI_MS

/* From the keeper. A path is sent alone, and is shorter. */
union message {
	char path[PATH_MAX];
	struct {
		char longer_than_a_path[PATH_MAX];
		int rc;
		struct pi_rmss_result result;
		struct pi_err err;
	} end;
};

struct keeper {
	const struct pi_rmss_request *request;
	int caller;
	struct pi_cgroup cgroup;
	pid_t command;
	pi_pid_list pids;
};

int pi_rmss_check_size(uint64_t size, struct pi_err *err)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

	if (size < PI_RMSS_LEAST_SIZE)
		return pi_fail(err, EINVAL,
			       "%" PRIu64 " bytes are too few to run in; the least is 1 MB", size);
	if (size > memory)
		return pi_fail(err, EINVAL,
			       "%" PRIu64 " MB is more than this machine's %" PRIu64 " MB",
			       size >> 20, memory >> 20);
	return 0;
}

struct start_failure {
	int code;
	bool in_exec;
};

static _Noreturn void become_command(const struct keeper *keeper, pid_t group, int failures)
{
	struct start_failure failure = { -pi_cgroup_enter(&keeper->cgroup), false };

	if (failure.code == 0) {
		/* A signal that is pending must not run one of the caller's handlers here. */
		for (int number = 1; number < NSIG; number++) {
			struct sigaction action;
			if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
				signal(number, SIG_DFL);
		}
		setpgid(0, group);
		sigprocmask(SIG_SETMASK, keeper->request->child_mask, NULL);
		execvp(keeper->request->argv[0], keeper->request->argv);
		failure = (struct start_failure){ errno, true };
	}
	_exit(write(failures, &failure, sizeof(failure)) < 0 ? 126 : 127);
}

static int start_command(struct keeper *keeper, pid_t group, struct pi_rmss_result *result,
			 struct pi_err *err)
{
	struct start_failure failure;
	int failures[2];

	if (pipe2(failures, O_CLOEXEC) < 0 || (keeper->command = fork()) < 0)
		return pi_fail(err, errno, "cannot start a process: %m");
	if (keeper->command == 0)
		become_command(keeper, group, failures[1]);
	close(failures[1]);
	if (read(failures[0], &failure, sizeof(failure)) != sizeof(failure))
		return 0;
	if (!failure.in_exec)
		return pi_fail(err, failure.code, "enter the cgroup: %s", strerror(failure.code));
	result->exec_error = failure.code;
	return pi_fail(err, failure.code, "cannot run %s: %s", keeper->request->argv[0],
		       strerror(failure.code));
}

/* A pipe, socket or lock that the caller closes meanwhile must not stay open in us. */
static void close_inherited(const struct keeper *keeper)
{
	const struct pi_cgroup *cgroup = &keeper->cgroup;
	DIR *folder = opendir("/proc/self/fd");

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		if (fd > STDERR_FILENO && fd != dirfd(folder) && fd != keeper->caller &&
		    fd != cgroup->parent && fd != cgroup->dir && fd != cgroup->aside)
			close(fd);
	}
	closedir(folder);
}

/* Returns the time until the next poll. */
static uint64_t collect_files(struct keeper *keeper)
{
	struct pi_files *files = keeper->request->learnt;
	uint64_t start_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t sent = files->paths.count;

	pi_cgroup_list(&keeper->cgroup, &keeper->pids);
	for (size_t i = 0; i < keeper->pids.count; i++)
		pi_files_add_process(files, keeper->pids.items[i]);
	for (; sent < files->paths.count; sent++)
		send(keeper->caller, files->paths.items[sent], strlen(files->paths.items[sent]) + 1,
		     MSG_NOSIGNAL);
	return PI_MAX(SHORTEST_LOOK_NS,
		      (pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * LOOK_SHARE);
}

static int wait_for_command(struct keeper *keeper, int *wait_status, struct pi_err *err)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);

	struct pollfd waits[] = { { keeper->caller, POLLIN, 0 },
				  { signalfd(-1, &set, SFD_NONBLOCK), POLLIN, 0 } };
	if (waits[1].fd < 0)
		return pi_fail(err, errno, "signalfd: %m");
	while (!waits[0].revents) {
		struct signalfd_siginfo info;
		while (read(waits[1].fd, &info, sizeof(info)) > 0)
			;
		for (pid_t pid; (pid = waitpid(-1, wait_status, WNOHANG)) > 0;)
			if (pid == keeper->command)
				return 0;

		bool looks = keeper->request->learnt != NULL;
		struct timespec pause = pi_timespec(looks ? collect_files(keeper) : 0);
		ppoll(waits, PI_COUNT(waits), looks ? &pause : NULL, NULL);
	}
	return pi_fail(err, ECANCELED, "interrupted");
}

static void take_figures(const struct keeper *keeper, struct pi_rmss_result *result)
{
	struct rusage usage;

	/* All that we killed are our children by now; one that left the cgroup is not waited
	 * for. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	getrusage(RUSAGE_CHILDREN, &usage);
	result->cpu_ns = pi_usage_of(&usage, PI_USAGE_TIME);
	result->major_faults = (uint64_t)usage.ru_majflt;
	result->read_bytes = (uint64_t)usage.ru_inblock * BLOCK_SIZE;
	result->cgroup = pi_cgroup_figures(&keeper->cgroup);
}

static _Noreturn void keep(const struct pi_rmss_request *request,
			   const struct pi_cgroup_place *place, int caller)
{
	struct keeper keeper = { .request = request, .caller = caller };
	union message message = { 0 };
	struct pi_rmss_result *result = &message.end.result;
	struct pi_err *err = &message.end.err;
	pid_t group = getpgrp();

	/* A signal for the caller's whole group, SIGKILL too, must leave us to tidy up. */
	setpgid(0, 0);
	/* A signal for all processes of the caller's name must miss the keeper too. */
	prctl(PR_SET_NAME, "rmss-keeper", 0, 0, 0);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

	int rc = pi_cgroup_make(&keeper.cgroup, place, request->size, err);
	if (rc == 0) {
		uint64_t start_ns = pi_now();
		rc = start_command(&keeper, group, result, err);
		close_inherited(&keeper);
		if (rc == 0)
			rc = wait_for_command(&keeper, &result->wait_status, err);
		result->elapsed_ns = pi_now() - start_ns;
		pi_cgroup_kill(&keeper.cgroup);
		take_figures(&keeper, result);
	}
	pi_cgroup_remove(&keeper.cgroup);
	message.end.rc = rc;
	send(caller, &message, sizeof(message), MSG_NOSIGNAL);
	_exit(0);
}

static int listen_to_keeper(const struct pi_rmss_request *request, int keeper,
			    struct pi_rmss_result *result, struct pi_err *err)
{
	struct pollfd waits[] = { { keeper, POLLIN, 0 }, { request->cancel, POLLIN, 0 } };
	union message message;

	for (;;) {
		if (poll(waits, PI_COUNT(waits), -1) < 0)
			continue;
		if (waits[1].revents) {
			shutdown(keeper, SHUT_WR);
			waits[1].fd = -1;
			continue;
		}

		ssize_t size = recv(keeper, &message, sizeof(message), 0);
		if (size == sizeof(message))
			break;
		if (size <= 0)
			return pi_fail(err, EIO, "the process that keeps the cgroup was killed");
		pi_files_add(request->learnt, message.path);
	}
	*result = message.end.result;
	*err = message.end.err;
	return message.end.rc;
}

int pi_rmss_run(const struct pi_rmss_request *request, struct pi_rmss_result *result,
		struct pi_err *err)
{
	struct pi_cgroup_place place;
	sigset_t all, before;
	int ends[2];

	*result = (struct pi_rmss_result){ 0 };
	int rc = pi_cgroup_find_place(&place, err);
	if (rc < 0)
		return rc;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pi_fail(err, errno, "socketpair: %m");

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t keeper = fork();
	if (keeper == 0) {
		close(ends[0]);
		keep(request, &place, ends[1]);
	}
	rc = keeper < 0 ? pi_fail(err, errno, "cannot start a process: %m") : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (rc == 0)
		rc = listen_to_keeper(request, ends[0], result, err);
	close(ends[0]);
	while (keeper > 0 && waitpid(keeper, NULL, 0) < 0 && errno == EINTR)
		;
	if (rc == -EIO)
		pi_cgroup_remove_orphan(&place, keeper);
	return rc;
}
