/* short_lives SCENARIO: threads and processes that an inherited perf event would miss. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

/* So that the work does not keep step with the sampling period. */
static double around(double ms)
{
	return ms * (0.75 + drand48() / 2);
}

FRAME void *brief(void *total)
{
	*(double *)total += burn(around(0.4));
	return NULL;
}

FRAME double lasting(double ms)
{
	return burn(ms);
}

/* Half of the time goes to threads of 0.4 ms. */
static void threads(void)
{
	double in_brief = 0, in_lasting = 0;

	for (int turn = 0; turn < 20; turn++) {
		for (int i = 0; i < 100; i++) {
			pthread_t thread;
			CHECK(pthread_create(&thread, NULL, brief, &in_brief) == 0);
			CHECK(pthread_join(thread, NULL) == 0);
		}
		in_lasting += lasting(40);
	}
	print_truth("brief", in_brief);
	print_truth("lasting", in_lasting);
}

static void *trifle(void *unused)
{
	compute(10000);
	return unused;
}

/* 40,000 threads of some microseconds, eight at a time. */
static void churn(void)
{
	pthread_t some[8];

	for (int turn = 0; turn < 5000; turn++) {
		for (int i = 0; i < 8; i++)
			CHECK(pthread_create(&some[i], NULL, trifle, NULL) == 0);
		for (int i = 0; i < 8; i++)
			CHECK(pthread_join(some[i], NULL) == 0);
	}
}

/* Like a server that forks for each request. The kernel reaps them, so no rusage has their time. */
static void server(void)
{
	double ms = 0;

	signal(SIGCHLD, SIG_IGN);
	for (int i = 0; i < 600; i++) {
		int answer[2];
		double used = 0;
		CHECK(pipe(answer) == 0);
		srand48(i);
		if (fork() == 0) {
			brief(&used);
			_exit(write(answer[1], &used, sizeof(used)) < 0);
		}
		CHECK(read(answer[0], &used, sizeof(used)) == sizeof(used));
		close(answer[0]);
		close(answer[1]);
		ms += used;
	}
	print_truth("brief", ms);
}

static void stop_or_continue_recorder(int signal)
{
	CHECK(kill(getppid(), signal) == 0);
}

/* Forks while its parent, the recorder, is stopped. The workers are busy only after that. */
static void late_workers(void)
{
	int gate[2];
	char byte;

	CHECK(pipe(gate) == 0);
	stop_or_continue_recorder(SIGSTOP);
	for (int i = 0; i < 40; i++) {
		if (fork() == 0) {
			close(gate[1]);
			CHECK(read(gate[0], &byte, 1) == 0);
			lasting(15);
			_exit(0);
		}
	}
	usleep(600000);
	stop_or_continue_recorder(SIGCONT);
	usleep(300000);
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
	print_truth("lasting", 40 * 15);
}

FRAME double unheard(double ms)
{
	return burn(ms);
}

/* Overflows the rings while its parent, the recorder, is stopped. */
static void starve(void)
{
	double in_lasting = lasting(200);

	stop_or_continue_recorder(SIGSTOP);
	print_truth("unheard", unheard(900));
	stop_or_continue_recorder(SIGCONT);
	usleep(300000);
	print_truth("lasting", in_lasting + lasting(200));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "threads", threads },		  { "churn", churn },	{ "server", server },
		{ "late_workers", late_workers }, { "starve", starve }, { 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
