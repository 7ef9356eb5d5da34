/* The RMSS calls of perfutil.h. */
#include <perfutil.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/perfutil/result.h"
#include "measure/rmss/run.h"

#define HELPER_STACK_SIZE (128 << 10)

static int evict_files(void *files)
{
	pi_files_evict(files);
	return 0;
}

/* Closing any descriptor of a file drops the process's fcntl() locks on it, such as a database's.
 * So a process of its own opens them, which borrows our memory and ends without a signal. */
static int evict_apart(struct pi_files *files, struct pi_err *err)
{
	PI_CLEANUP(free) char *stack = malloc(HELPER_STACK_SIZE);
	sigset_t all, before;

	if (!stack)
		return pi_fail(err, ENOMEM, "out of memory");
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t helper = clone(evict_files, stack + HELPER_STACK_SIZE, CLONE_VM | CLONE_VFORK, files);
	int rc = helper < 0 ? pi_fail(err, errno, "cannot start a process: %m") : 0;
	if (rc == 0)
		waitpid(helper, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc;
}

static int evict(const char *path, struct pi_err *err)
{
	struct pi_files files = { 0 };
	int rc = path ? pi_files_add_tree(&files, path, err)
		      : pi_fail(err, EINVAL, "the path is NULL");

	if (rc == 0)
		rc = evict_apart(&files, err);
	pi_files_clear(&files);
	return rc == -ENOENT ? -EINVAL : rc;
}

static int run(char *const argv[], uint64_t size, const sigset_t *mask, RmssResult *out,
	       struct pi_err *err)
{
	struct pi_rmss_request request = {
		.argv = argv, .size = size, .child_mask = mask, .cancel = -1
	};
	struct pi_rmss_result result;
	struct pi_files files = { 0 };

	if (!argv || !argv[0] || !out)
		return pi_fail(err, EINVAL,
			       out ? "there is no command" : "there is no place for the result");

	int rc = (size ? pi_rmss_check_size(size, err) : 0) ?: pi_cgroup_probe(err);
	if (rc < 0)
		return rc;
	pi_files_add_command(&files, argv);
	rc = evict_apart(&files, err);
	pi_files_clear(&files);
	if (rc < 0)
		return rc;
	rc = pi_rmss_run(&request, &result, err);
	if (rc < 0)
		return result.exec_error == ENOENT ? -EINVAL : rc;
	*out = (RmssResult){ .elapsed_ns = result.elapsed_ns,
			     .cpu_ns = result.cpu_ns,
			     .major_faults = result.major_faults,
			     .read_bytes = result.read_bytes,
			     .refaults = result.cgroup.refaults,
			     .oom_kills = result.cgroup.oom_kills,
			     .peak_bytes = result.cgroup.peak_bytes,
			     .wait_status = result.wait_status };
	return 0;
}

int RmssEvict(const char *path)
{
	return PI_PERFUTIL_CALL(evict, path);
}

int RmssRun(const char *const argv[], uint64_t size, RmssResult *result)
{
	sigset_t mask;

	/* The call blocks some signals, which the command must not inherit. */
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return PI_PERFUTIL_CALL(run, (char *const *)argv, size, &mask, result);
}
