/* thread.h: a named background thread that takes no signals. A zeroed handle has none. */
#ifndef PI_BASE_THREAD_H
#define PI_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

struct pi_thread_handle {
	pthread_t id;
	bool runs;
};

PI_MUST_CHECK int pi_thread_start(struct pi_thread_handle *thread, const char *name,
				  void *(*run)(void *), void *context, struct pi_err *err);

/* For a calling thread that does little, but must not be kept waiting by busy ones. */
void pi_thread_wake_promptly(void);

/* Also lowers the nice value, for a thread that does so little that no program will miss it. */
void pi_thread_take_precedence(void);

/* Waits for its end, if it was started. */
void pi_thread_join(struct pi_thread_handle *thread);

#endif
