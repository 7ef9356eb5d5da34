/*
 * run.h: one run of a command in so much memory.
 *
 * A keeper process owns the cgroup. When the command ends, the caller gives up, or the caller dies,
 * the keeper kills what is left in the cgroup and removes it.
 */
#ifndef PI_MEASURE_RMSS_RUN_H
#define PI_MEASURE_RMSS_RUN_H

#include <signal.h>

#include "measure/rmss/cgroup.h"
#include "measure/rmss/files.h"

#define PI_RMSS_LEAST_SIZE (UINT64_C(1) << 20)

struct pi_rmss_request {
	char *const *argv;
	uint64_t size;		 /* 0: no limit */
	struct pi_files *learnt; /* if not NULL, gets the files that the command is seen to use */
	const sigset_t *child_mask; /* the command's blocked signals */
	int cancel;		    /* a descriptor that ends the run by becoming readable, or -1 */
};

struct pi_rmss_result {
	uint64_t elapsed_ns, cpu_ns;
	uint64_t major_faults, read_bytes;
	struct pi_cgroup_figures cgroup;
	int wait_status;
	int exec_error; /* the errno if the command could not start */
};

/* Refuses a size that is too small to run in, or more than the machine has. */
PI_MUST_CHECK int pi_rmss_check_size(uint64_t size, struct pi_err *err);

/* Returns -ECANCELED if it was cancelled. How the command ends is a result, not a failure. */
PI_MUST_CHECK int pi_rmss_run(const struct pi_rmss_request *request, struct pi_rmss_result *result,
			      struct pi_err *err);

#endif
