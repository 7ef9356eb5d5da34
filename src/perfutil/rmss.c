/* The RMSS calls of perfutil.h. */
#include <perfutil.h>

#include "capture/rmss/run.h"
#include "perfutil/result.h"

static int evict(const char *path, struct pi_err *err)
{
	struct pi_files files = { 0 };
	int rc = path ? pi_files_add_tree(&files, path, err)
		      : pi_fail(err, EINVAL, "the path is NULL");

	if (rc == 0)
		pi_files_evict(&files);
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
	pi_files_evict(&files);
	pi_files_clear(&files);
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
	return PI_PERFUTIL_CALL(evict(path, err));
}

int RmssRun(const char *const argv[], uint64_t size, RmssResult *result)
{
	return PI_PERFUTIL_CALL(run((char *const *)argv, size, &call.mask, result, err));
}
