/* itrace.h: for the queries, whether the ITrace calls can work here. */
#ifndef PI_AGENT_PERFUTIL_ITRACE_H
#define PI_AGENT_PERFUTIL_ITRACE_H

#include "base/error.h"

/* Returns 0 or -errno, and says why in either case. */
int pi_itrace_check_support(struct pi_err *why);

#endif
