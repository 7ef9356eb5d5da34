/* worker.h: one piece of work at a time on a second CPU. A zeroed worker is idle. */
#ifndef PI_BASE_WORKER_H
#define PI_BASE_WORKER_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

struct pi_worker {
	pthread_t thread;
	bool is_running;
	_Atomic bool is_done;
	void *(*work)(void *);
	void *context;
};

static inline void *pi_worker_run(void *context)
{
	struct pi_worker *worker = context;

	worker->work(worker->context);
	worker->is_done = true;
	return NULL;
}

/* The worker is idle, and stays in place until the work has ended. If there can be no thread, the
 * work is done at once. */
static inline void pi_worker_start(struct pi_worker *worker, void *(*work)(void *), void *context)
{
	sigset_t all, before;

	worker->work = work;
	worker->context = context;
	worker->is_done = false;
	/* Signals are for the thread that expects them. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	worker->is_running = pthread_create(&worker->thread, NULL, pi_worker_run, worker) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!worker->is_running)
		work(context);
}

/* After this, or a yes from the next, what the work wrote may be read. */
static inline void pi_worker_finish(struct pi_worker *worker)
{
	if (worker->is_running)
		pthread_join(worker->thread, NULL);
	worker->is_running = false;
}

static inline bool pi_worker_is_idle(struct pi_worker *worker)
{
	if (worker->is_done)
		pi_worker_finish(worker);
	return !worker->is_running;
}

#endif
