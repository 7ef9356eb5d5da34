/* large_stack.h: lends a stack to a caller that has little left, such as a thread with 16 KB. */
#ifndef PI_AGENT_PERFUTIL_LARGE_STACK_H
#define PI_AGENT_PERFUTIL_LARGE_STACK_H

#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

#define PI_WORK_ARGUMENTS 4

/* A call that is yet to be made. On our CPUs each integer or pointer is passed as one word. */
struct pi_work {
	void (*function)(void);
	size_t count;
	uintptr_t arguments[PI_WORK_ARGUMENTS];
};

/* function(..., err), with the types of its arguments checked. */
#define PI_WORK(function, ...)                                                        \
	((void)sizeof(function(__VA_OPT__(__VA_ARGS__, )(struct pi_err *) NULL)),     \
	 (struct pi_work){ (void (*)(void))(function),                                \
			   PI_WORK_COUNT(__VA_OPT__(__VA_ARGS__, ) 4, 3, 2, 1, 0, 0), \
			   PI_WORK_WORDS(__VA_OPT__(__VA_ARGS__, ) 0, 0, 0, 0, 0) })
#define PI_WORK_COUNT(a, b, c, d, count, ...) count
#define PI_WORK_WORDS(a, b, c, d, ...)                                         \
	{                                                                      \
		(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d) \
	}

/* Runs it in the calling thread, and gives its result. Not async-signal-safe. */
int pi_run_on_large_stack(const struct pi_work *work, struct pi_err *err);

#endif
