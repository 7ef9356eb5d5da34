#include "agent/perfutil/session_lock.h"

#include <pthread.h>
#include <unistd.h>

#include "protocol/swtrace/page.h"
#include "sys/session_locks.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

void pi_session_unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

static void watch_forks(void)
{
	pi_session_locks_watch_forks();
	pthread_atfork(lock, pi_session_unlock, pi_session_unlock);
}

void pi_session_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	lock();
}

int pi_check_initialized(pid_t owner, const char *facility, struct pi_err *err)
{
	return owner == getpid() ? 0
				 : pi_fail(err, PI_NOT_INITIALIZED,
					   "this process has not initialised %s", facility);
}
