/* Does its work where the recorder cannot watch it begin. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define WORKERS 40

FRAME void work(void)
{
	double start = cpu_ms();
	compute(40000000); /* several ticks, of which the timer engine needs one */
	print_truth("work", cpu_ms() - start);
}

/* Forks them on SIGUSR1, and lets them work when its input ends. */
static void workers(void)
{
	sigset_t go;
	int gate[2], status;
	char byte;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	CHECK(sigprocmask(SIG_BLOCK, &go, NULL) == 0 && pipe(gate) == 0);
	printf("ready %d\n", getpid());
	fflush(stdout);
	CHECK(sigwaitinfo(&go, NULL) == SIGUSR1);
	for (int i = 0; i < WORKERS; i++) {
		if (fork() == 0) {
			CHECK(close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0);
			work();
			exit(0);
		}
	}
	CHECK(read(STDIN_FILENO, &byte, 1) == 0 && close(gate[1]) == 0);
	while (wait(&status) > 0)
		CHECK(status == 0);
}

static void *load_and_work(void *first)
{
	CHECK(pthread_join(*(pthread_t *)first, NULL) == 0);
	double (*function)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
	CHECK(function);
	for (double start = cpu_ms(); cpu_ms() - start < 200;)
		for (int i = 1; i < 10000; i++)
			CHECK(function(i) > 0);
	return NULL;
}

static void main_thread_ends(void)
{
	static pthread_t first;
	pthread_t second;
	first = pthread_self();
	CHECK(pthread_create(&second, NULL, load_and_work, &first) == 0);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "workers", workers },
		{ "main-thread-ends", main_thread_ends },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
