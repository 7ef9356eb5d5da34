/* session_lock.h: guards AI and CPI, each of which a process has once. */
#ifndef PI_AGENT_PERFUTIL_SESSION_LOCK_H
#define PI_AGENT_PERFUTIL_SESSION_LOCK_H

#include <sys/types.h>

#include "agent/perfutil/result.h"

/* A child of fork() finds the lock free. */
void pi_session_lock(void);
void pi_session_unlock(void);

/* PI_PERFUTIL_CALL() under the lock. */
#define PI_PERFUTIL_LOCKED_CALL(...)                         \
	({                                                   \
		pi_session_lock();                           \
		int result_ = PI_PERFUTIL_CALL(__VA_ARGS__); \
		pi_session_unlock();                         \
		result_;                                     \
	})

/* `owner` is the process that has initialised the facility, or 0. A child of fork() has not. */
int pi_check_initialized(pid_t owner, const char *facility, struct pi_err *err);

#endif
