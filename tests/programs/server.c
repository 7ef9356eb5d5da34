/*
 * server SCENARIO [IDLE_THREADS]: a program to attach to. It prints "ready PID", and works until
 * its input ends. It fails if it gets any signal, or if one of its waits is cut short.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static atomic_bool done;

static void refuse(int signal)
{
	_exit(100 + signal);
}

static void *await_end(void *unused)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	printf("ready %d\n", getpid());
	fflush(stdout);
	CHECK(poll(&input, 1, -1) == 1);
	done = 1;
	return unused;
}

FRAME void *serve(void *unused)
{
	while (!done)
		compute(50000);
	return unused;
}

FRAME void *in_thread(void *unused)
{
	burn(10);
	return unused;
}

FRAME void in_child(void)
{
	burn(10);
}

static void run_steady(void)
{
	serve(NULL);
	KEEP_FRAME();
}

/* Threads and processes come and go in equal shares. */
static void run_spawning(void)
{
	while (!done) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
		pid_t child = fork();
		if (child == 0) {
			in_child();
			_exit(0);
		}
		CHECK(waitpid(child, NULL, 0) == child);
	}
}

static void run_headless(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
	pthread_exit(NULL);
}

FRAME void *idle(void *unused)
{
	pause();
	KEEP_FRAME();
	return unused;
}

static void start_crowd(int size)
{
	pthread_t thread;

	for (int i = 0; i < size; i++)
		CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
}

static void run_resting(void)
{
	while (!done)
		usleep(10000);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { { "steady", run_steady },
						     { "spawning", run_spawning },
						     { "headless", run_headless },
						     { "resting", run_resting },
						     { 0 } };
	pthread_t thread;

	for (int signal = 1; signal <= SIGRTMAX; signal++)
		if (signal != SIGCHLD)
			sigaction(signal, &(struct sigaction){ .sa_handler = refuse }, NULL);
	start_crowd(argc > 2 ? atoi(argv[2]) : 0);
	CHECK(pthread_create(&thread, NULL, await_end, NULL) == 0);
	return run_scenario(scenarios, argc, argv);
}
