/*
 * Makes the ITrace calls that its arguments name, such as `Init Range=5,9 On work Off`, and prints
 * each one's result. Words in lower case are work to be traced.
 */
#include <errno.h>
#include <perfutil.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static int wake[2];
static pthread_t helper;
static atomic_bool helper_waits;
static volatile long sink;

SEPARATE void unit_of_work(void)
{
	sink = 1;
}

SEPARATE void own_work(void)
{
	for (int i = 0; i < 1000; i++)
		unit_of_work();
}

SEPARATE void helper_work(void)
{
	for (int i = 0; i < 500; i++)
		unit_of_work();
}

/* It blocks every signal and sleeps in a call that any interruption would fail. */
static void *help(void *unused)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	epoll_ctl(poller, EPOLL_CTL_ADD, wake[0], &event);
	helper_waits = 1;
	if (epoll_wait(poller, &event, 1, -1) != 1)
		abort();
	helper_work();
	return unused;
}

static int start_helper(void)
{
	if (pipe(wake) < 0 || pthread_create(&helper, NULL, help, NULL) != 0)
		return errno;
	while (!helper_waits)
		usleep(1000);
	return usleep(10000);
}

/* Prints its pid, and runs helper_work() when `release` comes. */
static int start_child(pid_t *child)
{
	char go;

	if (fflush(stdout) != 0 || (!wake[1] && pipe(wake) < 0) || (*child = fork()) != 0)
		return *child;
	if (read(wake[0], &go, 1) == 1)
		helper_work();
	_exit(7);
}

static int release(const pid_t *children, int count)
{
	int status, wrong = 0;

	if (write(wake[1], "........", (size_t)count) != count)
		return errno;
	for (int i = 0; i < count; i++)
		wrong += waitpid(children[i], &status, 0) < 0 || status != 7 << 8;
	return wrong;
}

SEPARATE int burn(long milliseconds)
{
	for (clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 100; i++)
			own_work();
	return 0;
}

/* The sampler traps the system calls of a thread that does this. */
static int watch_clock(long milliseconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		own_work();
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
		 milliseconds);
	return 0;
}

static void *serve_request(void *failed)
{
	*(int *)failed = ITraceEnableThread() || ITraceOn();
	own_work();
	*(int *)failed |= ITraceOff();
	return NULL;
}

static int serve_in_new_thread(void)
{
	pthread_t thread;
	int failed = 1;

	return pthread_create(&thread, NULL, serve_request, &failed) ||
	       pthread_join(thread, NULL) || failed;
}

static int has_default_actions(void)
{
	struct sigaction action;

	return sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

/* cN is the pid of the Nth child, and `self` our own. */
static int parse_numbers(char *text, const pid_t *children, int *numbers)
{
	int count = 0;

	for (char *item; count < 64 && (item = strsep(&text, ","));)
		numbers[count++] = item[0] == 's'   ? getpid()
				   : item[0] == 'c' ? children[item[1] - '0']
						    : (int)strtol(item, NULL, 10);
	return count;
}

static int call(char *word)
{
	static pid_t children[8];
	static int child_count;
	const char *name = strsep(&word, "=");
	int n[64] = { 0 }, count = parse_numbers(word, children, n);

#define ON(text, result)             \
	if (strcmp(name, text) == 0) \
	return result
	ON("TraceInit", TraceInit(n[0]));
	ON("TraceTerminate", TraceTerminate());
	ON("Discard", TraceDiscard());
	ON("Save", TraceWriteBufferToFile(NULL));
	ON("Init", ITraceInit());
	ON("Terminate", ITraceTerminate());
	ON("All", ITraceEnableAll());
	ON("Current", ITraceEnableCurrent());
	ON("Thread", ITraceEnableThread());
	ON("Pid", ITraceEnablePid(n[0]));
	ON("Greater", ITraceEnableGreater(n[0]));
	ON("Range", ITraceEnableRange(n[0], n[1]));
	ON("List", ITraceEnableList(n, count));
	ON("Disable", ITraceDisable());
	ON("On", ITraceOn());
	ON("Off", ITraceOff());
	ON("Skip", ITraceSetSkipCount(n[0]));
	ON("work", (own_work(), 0));
	ON("burn", burn(n[0]));
	ON("watch", watch_clock(n[0]));
	ON("helper", start_helper());
	ON("join", write(wake[1], "", 1) != 1 || pthread_join(helper, NULL));
	ON("child", start_child(&children[child_count++]));
	ON("release", release(children, child_count));
	ON("request", serve_in_new_thread());
	ON("actions", !has_default_actions());
	abort();
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		printf("%d\n", call(argv[i]));
	return 0;
}
