/* result.h: what every PerfUtil call that may fail does before and after its work. */
#ifndef PI_AGENT_PERFUTIL_RESULT_H
#define PI_AGENT_PERFUTIL_RESULT_H

#include "agent/perfutil/large_stack.h"
#include "base/error.h"

/* The PERFUTIL_ constant for 0 or -errno. Async-signal-safe. */
int pi_perfutil_result(int rc);

/* Returns the PERFUTIL_ constant, and keeps the message of a failure for PerfUtilLastError(). */
int pi_perfutil_call(struct pi_work work);

/* Returns what the work gave, and keeps no message. */
int pi_perfutil_ask(struct pi_work work);

/* These call function(..., err), which takes integers and pointers, gives 0 or -errno, and explains
 * a failure in `err`. It has a large stack, is not cancelled, and its failed writes raise no
 * signal. */
#define PI_PERFUTIL_CALL(...) pi_perfutil_call(PI_WORK(__VA_ARGS__))
#define PI_PERFUTIL_ASK(...) pi_perfutil_ask(PI_WORK(__VA_ARGS__))

/* For work that fits any stack, and whose failure is not reported. */
void pi_perfutil_try_in_place(int (*work)(struct pi_err *err));

#endif
