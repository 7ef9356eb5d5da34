/* worker.h: one piece of work at a time on a second CPU. A zeroed errand is idle. */
#ifndef PI_BASE_WORKER_H
#define PI_BASE_WORKER_H

#include <pthread.h>
#include <stdbool.h>

struct pi_errand {
	pthread_t thread;
	bool is_running;
};

/* The errand is idle. If there can be no thread, the work is done at once. */
static inline void pi_errand_start(struct pi_errand *errand, void *(*work)(void *), void *context)
{
	errand->is_running = pthread_create(&errand->thread, NULL, work, context) == 0;
	if (!errand->is_running)
		work(context);
}

/* After this, or a yes from the next, what the work wrote may be read. */
static inline void pi_errand_finish(struct pi_errand *errand)
{
	if (errand->is_running)
		pthread_join(errand->thread, NULL);
	errand->is_running = false;
}

static inline bool pi_errand_is_idle(struct pi_errand *errand)
{
	if (errand->is_running && pthread_tryjoin_np(errand->thread, NULL) == 0)
		errand->is_running = false;
	return !errand->is_running;
}

#endif
