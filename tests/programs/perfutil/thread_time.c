/* thread_time SCENARIO: checks PTT's time against the kernel's, and that it never runs backwards.
 */
#include <dirent.h>
#include <perfutil.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../seccomp.h"

#define RUN_MS 200

static uint64_t kernel_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/*
 * Each round ends with a reading between two of the kernel's. A few may stray, since a hypervisor
 * can stop the kernel's clock without a switch. So the total is judged on the last tenth of the
 * run.
 */
static void compare(void (*disturb)(int round))
{
	uint64_t first = kernel_ns(), latest = 0, after;
	int rounds = 0, strays = 0, late_rounds = 0;
	double late_errors = 0;

	do {
		disturb(rounds++);
		for (int i = 0; i < 200; i++) {
			uint64_t now = PttGetThreadTime();
			CHECK(now >= latest);
			latest = now;
			compute(100);
		}
		uint64_t before = kernel_ns();
		latest = PttGetThreadTime();
		after = kernel_ns();

		uint64_t error = latest < before  ? before - latest
				 : latest > after ? latest - after
						  : 0;
		strays += error > 20000;
		if (after - first > 0.9 * RUN_MS * 1e6) {
			late_rounds++;
			late_errors += (double)error;
		}
	} while (after - first < RUN_MS * 1e6);

	double error = late_errors / late_rounds / (double)(after - first);
	printf("error %.5f %%; %d of %d readings off by 20 us\n", 100 * error, strays, rounds);
	fflush(stdout);
	CHECK(error < 0.001 && strays <= rounds / 10);
}

static void nothing(int round)
{
	(void)round;
}

static void nap(int round)
{
	if (round % 2 == 0)
		usleep(50);
}

static cpu_set_t allowed;

static void move(int round)
{
	static int cpu;
	cpu_set_t one;

	if (round % 64 != 0)
		return;
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static void sleeping(void)
{
	compare(nap);
}

static void migrating(void)
{
	compare(move);
}

static atomic_bool done;

/* Its turns are shorter than the life of an anchor, so only the notice of a switch can tell. */
static void *intrude(void *unused)
{
	while (!done) {
		usleep(100);
		compute(30000);
	}
	return unused;
}

static void preempted(void)
{
	pthread_t rival;

	move(0);
	CHECK(pthread_create(&rival, NULL, intrude, NULL) == 0);
	compare(nothing);
	done = true;
	pthread_join(rival, NULL);
}

static void in_child(pid_t child)
{
	int status;

	if (child == 0) {
		CHECK(PttGetThreadTime() < RUN_MS * 1e6 / 2);
		compare(nap);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void forked(void)
{
	compare(nothing);
	in_child(fork());
	/* This one runs no fork handlers. */
	in_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

/* Where the kernel's clock cannot be read, only a reading without a system call moves on. */
static void no_calls(void)
{
	int moved = 0;

	for (int i = 0; i < 20; i++) {
		pid_t child = fork();
		int status;
		if (child == 0) {
			PttGetThreadTime();
			usleep(100);
			uint64_t first = PttGetThreadTime();
			filter_calls((int[]){ SYS_clock_gettime, -1 }, SECCOMP_RET_ERRNO | EPERM,
				     SECCOMP_RET_ALLOW);
			_exit(PttGetThreadTime() > first);
		}
		CHECK(waitpid(child, &status, 0) == child);
		moved += WEXITSTATUS(status);
	}
	printf("%s\n", moved > 0 ? "without a system call" : "by system calls");
}

static void *read_once(void *unused)
{
	CHECK(PttGetThreadTime() > 0);
	return unused;
}

static void small_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN)) == 0);
	CHECK(pthread_create(&thread, &attributes, read_once, NULL) == 0);
	pthread_join(thread, NULL);
}

static void *read_a_while(void *unused)
{
	uint64_t latest = 0, values[1];

	for (int i = 0; i < 2000; i++) {
		uint64_t now = PttGetThreadTime();
		int result = PttGetThreadMetrics(values);
		CHECK(now >= latest && (result == 0 || result == PERFUTIL_ERROR_NOT_INITIALIZED));
		latest = now;
	}
	return unused;
}

static int resources(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	DIR *fds = opendir("/proc/self/fd");
	int count = 0;

	for (char line[512]; fgets(line, sizeof(line), maps);)
		count += strstr(line, "perf_event") || strstr(line, "/marks");
	while (readdir(fds))
		count++;
	fclose(maps);
	closedir(fds);
	return count;
}

/* PTT goes off and on under threads that read, come and go, and leaves nothing behind. */
static void churn(void)
{
	CHECK(PttTerminate() == 0);
	int before = resources();
	for (int round = 0; round < 30; round++) {
		pthread_t threads[4];
		CHECK(PttInit(1, (const char *[]){ "alignment-faults" }, 0) == 0);
		for (int i = 0; i < 4; i++)
			CHECK(pthread_create(&threads[i], NULL, read_a_while, NULL) == 0);
		usleep(round * 50);
		CHECK(PttTerminate() == 0);
		for (int i = 0; i < 4; i++)
			pthread_join(threads[i], NULL);
	}
	CHECK(resources() == before);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "sleep", sleeping },	    { "preemption", preempted },
		{ "migration", migrating }, { "fork", forked },
		{ "no-calls", no_calls },   { "small-stack", small_stack },
		{ "churn", churn },	    { 0 },
	};

	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	CHECK(PttInit(0, NULL, PERFUTIL_MODE_PERMITTED) == PERFUTIL_SUCCESS);
	return run_scenario(scenarios, argc, argv);
}
