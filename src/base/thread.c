#include "base/thread.h"

#include <signal.h>
#include <string.h>

int pi_thread_start(struct pi_thread_handle *thread, const char *name, void *(*run)(void *),
		    void *context, struct pi_err *err)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&thread->id, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->runs = error == 0;
	if (error)
		return pi_fail(err, error, "cannot start a thread: %s", strerror(error));
	pthread_setname_np(thread->id, name);
	return 0;
}

void pi_thread_join(struct pi_thread_handle *thread)
{
	if (thread->runs)
		pthread_join(thread->id, NULL);
	thread->runs = false;
}
