/* result.h: what every PerfUtil call that may fail does before and after its work. */
#ifndef PI_PERFUTIL_RESULT_H
#define PI_PERFUTIL_RESULT_H

#include <signal.h>

#include "base/error.h"

/* The PERFUTIL_ constant for 0 or -errno. Async-signal-safe. */
int pi_perfutil_result(int rc);

struct pi_perfutil_call {
	struct pi_err err;
	sigset_t mask;
	int saved_errno, cancel_state;
};

/* Until the end of the call the thread is not cancelled, and a failed write raises no signal. */
void pi_perfutil_begin(struct pi_perfutil_call *call);

/* Keeps the message of a failure for PerfUtilLastError(). Gives the PERFUTIL_ constant. */
int pi_perfutil_end(struct pi_perfutil_call *call, int rc);

/* `work` gives 0 or -errno, and explains a failure in `err`. */
#define PI_PERFUTIL_CALL(work)                  \
	({                                      \
		struct pi_perfutil_call call;   \
		struct pi_err *err = &call.err; \
		pi_perfutil_begin(&call);       \
		pi_perfutil_end(&call, (work)); \
	})

#endif
