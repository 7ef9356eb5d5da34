/* queries.h: PerfUtil's yes-or-no queries that take no argument, for `pinspect doctor`. */
#ifndef PI_AGENT_PERFUTIL_QUERIES_H
#define PI_AGENT_PERFUTIL_QUERIES_H

#include <stdbool.h>

#include "base/error.h"

struct pi_perfutil_query {
	const char *name;
	/* Returns 0 for yes. Either way it leaves the reason in `why`. */
	int (*ask)(struct pi_err *why);
};

/* It ends with a NULL name. */
extern const struct pi_perfutil_query pi_perfutil_queries[];

#endif
