/* lttng_hook.h: a tracepoint with the two numbers of a hook. LTTng-UST includes this repeatedly. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_hook.h"

#if !defined(LTTNG_HOOK_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_HOOK_H
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, hook, LTTNG_UST_TP_ARGS(int, minor, int, value),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, minor, minor)
			    lttng_ust_field_integer(int, value, value)))
/* clang-format on */
#endif

#include <lttng/tracepoint-event.h>
