/* `pinspect swtrace --serve`, which the facility runs: it leaves a recorder behind, and ends. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/cli.h"
#include "cli/measure/swtrace.h"
#include "protocol/swtrace/recorder_process.h"
#include "record/itrace/service.h"
#include "record/launch/swtrace_job.h"

#define TIMEOUT_MS 30000

/* We were started by some program, and must hold on to nothing of it. */
static void shed_inheritance(void)
{
	struct rlimit limit;
	sigset_t none;

	closefrom(PI_SWTRACE_SERVE_DIR + 1);
	for (int fd = STDIN_FILENO, nothing = open("/dev/null", O_RDWR); fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);
	closefrom(PI_SWTRACE_SERVE_DIR + 1);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGXFSZ || number == SIGPIPE ? SIG_IGN : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* We get no environment, yet the recorder keeps a cache in the runtime folder. */
static void name_runtime_folder(int dir)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/.", dir);
	setenv("PINSPECT_DIR", path, 1);
}

/* The cause of a failure is in place before the lock is let go, or `ready` is closed. */
static int record(int dir, int ready)
{
	struct pi_err err;
	int rc = setsid() < 0 || chdir("/") < 0 ? pi_fail(&err, errno, "detach: %m")
						: pi_swtrace_become_recorder(dir, &err);
	PI_CLEANUP(pi_close) int lock = rc;

	if (lock >= 0)
		rc = pi_swtrace_do_job(dir, ready, &err);
	if (rc < 0)
		pi_swtrace_report_error(dir, err.msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}

static int trace_instructions(int dir, int ready)
{
	if (setsid() < 0 || chdir("/") < 0)
		return PI_EXIT_FAILURE;
	pi_itrace_serve(dir, ready);
	return PI_EXIT_OK;
}

int pi_swtrace_serve(const char *role)
{
	int ready[2];

	if (faccessat(PI_SWTRACE_SERVE_DIR, PI_SWTRACE_CONTROL_FILE, R_OK, 0) < 0)
		pi_usage_error("%s is for the facility's own use", role);
	shed_inheritance();
	name_runtime_folder(PI_SWTRACE_SERVE_DIR);

	pid_t child = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
	if (child == 0 && strcmp(role, PI_SWTRACE_SERVE) != 0)
		return trace_instructions(PI_SWTRACE_SERVE_DIR, ready[1]);
	if (child == 0)
		return record(PI_SWTRACE_SERVE_DIR, ready[1]);
	if (child < 0) {
		pi_swtrace_report_error(PI_SWTRACE_SERVE_DIR, "it could not fork");
		return PI_EXIT_FAILURE;
	}
	close(ready[1]);
	poll(&(struct pollfd){ ready[0], POLLIN, 0 }, 1, TIMEOUT_MS);
	return PI_EXIT_OK;
}
