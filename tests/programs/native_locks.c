/* Threads wait for three locks, and print how long. With "deadlock", two never get theirs,
 * and with "turns" four share one. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, optimize("no-optimize-sibling-calls")))

pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, unwanted = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t *on_heap;
static atomic_bool done;
static double waited_ms[3];

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static FUNCTION void compute(double ms)
{
	for (double end = now_ms() + ms; now_ms() < end;)
		continue;
}

static FUNCTION void audit(double ms)
{
	pthread_mutex_lock(&ledger);
	compute(ms);
	pthread_mutex_unlock(&ledger);
}

static FUNCTION void reload(void)
{
	pthread_rwlock_wrlock(&catalog);
	usleep(12000);
	pthread_rwlock_unlock(&catalog);
}

static FUNCTION void save(void)
{
	pthread_mutex_lock(on_heap);
	usleep(3000);
	pthread_mutex_unlock(on_heap);
}

static FUNCTION void post(void)
{
	pthread_mutex_lock(&ledger);
	pthread_mutex_unlock(&ledger);
}

static FUNCTION void browse(void)
{
	pthread_rwlock_rdlock(&catalog);
	pthread_rwlock_unlock(&catalog);
}

static FUNCTION void load(void)
{
	pthread_mutex_lock(on_heap);
	pthread_mutex_unlock(on_heap);
}

static void *visit(void *argument)
{
	static void (*const visits[])(void) = { post, browse, load };
	size_t which = (size_t)argument;

	for (; !done; usleep(500)) {
		double start = now_ms();

		visits[which]();
		waited_ms[which] += now_ms() - start;
		pthread_mutex_lock(&unwanted);
		pthread_mutex_unlock(&unwanted);
	}
	return NULL;
}

static FUNCTION void *take_both(void *is_reversed)
{
	pthread_mutex_lock(is_reversed ? &unwanted : &ledger);
	usleep(200000);
	pthread_mutex_lock(is_reversed ? &ledger : &unwanted);
	return NULL;
}

static void *take_turns(void *unused)
{
	for (int i = 0; i < 300; i++) {
		compute(1);
		audit(1);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[4];

	if (argc > 1 && strcmp(argv[1], "turns") == 0) {
		for (size_t i = 0; i < 4; i++)
			pthread_create(&threads[i], NULL, take_turns, NULL);
		for (size_t i = 0; i < 4; i++)
			pthread_join(threads[i], NULL);
		return 0;
	}
	if (argc > 1) {
		pthread_create(threads, NULL, take_both, NULL);
		pthread_create(threads, NULL, take_both, argv);
		return (int)sleep(5);
	}
	pthread_mutex_init(on_heap = malloc(sizeof(pthread_mutex_t)), NULL);
	for (size_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, visit, (void *)i);
	for (int i = 0; i < 150; i++) {
		audit(6);
		compute(2);
		reload();
		save();
	}
	done = true;
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	printf("%.0f %.0f %.0f\n", waited_ms[0], waited_ms[1], waited_ms[2]);
}
