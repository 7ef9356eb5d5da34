/* Uses signals in ways that a profiler could disturb, and fails if one does. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t calls;

static void count_call(int number)
{
	(void)number;
	calls++;
}

FRAME void work(void)
{
	print_truth("work", burn(400));
}

static void own_profiling_timer(void)
{
	struct itimerval every_20_ms = { { .tv_usec = 20000 }, { .tv_usec = 20000 } };
	CHECK(signal(SIGPROF, count_call) == SIG_DFL);
	CHECK(setitimer(ITIMER_PROF, &every_20_ms, NULL) == 0);
	work();
	/* The timer counts whole ticks, which on a busy machine is far from the true CPU time. */
	while (calls < 10)
		burn(10);
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, &every_20_ms) == 0);
	CHECK(every_20_ms.it_interval.tv_usec == 20000);
	int at_stop = calls;
	burn(100);
	CHECK(calls == at_stop);
}

static void own_urgent_handler(void)
{
	struct sigaction old;
	CHECK(sigaction(SIGURG, &(struct sigaction){ .sa_handler = count_call }, &old) == 0);
	CHECK(old.sa_handler == SIG_DFL);
	work();
	CHECK(calls == 0);
	CHECK(raise(SIGURG) == 0 && calls == 1);
	CHECK(kill(getpid(), SIGURG) == 0 && calls == 2);
	CHECK(signal(SIGURG, SIG_DFL) == count_call);
}

static void all_reset(void)
{
	for (int number = 1; number < 32; number++)
		signal(number, SIG_DFL);
	work();
}

static void *work_in_thread(void *unused)
{
	work();
	sigset_t pending = { 0 };
	CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
	return unused;
}

/* As servers do that take their signals with sigwait(). */
static void all_blocked(void)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, work_in_thread, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	burn(50);
	CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
}

static void *wait_for_urgent(void *signals)
{
	siginfo_t info;
	burn(20);
	CHECK(sigtimedwait(signals, &info, &(struct timespec){ .tv_sec = 20 }) == SIGURG);
	CHECK(info.si_code == SI_USER && info.si_pid == getpid());
	return NULL;
}

static void urgent_awaited(void)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
	work();
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, wait_for_urgent, &all) == 0);
	CHECK(kill(getpid(), SIGURG) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	burn(20);
	CHECK(raise(SIGURG) == 0);
	CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) == SIGURG);
	CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
}

static void *raise_and_take(void *signals)
{
	const struct timespec no_time = { 0 };
	siginfo_t info;
	compute(50000);
	CHECK(raise(SIGURG) == 0);
	CHECK(sigtimedwait(signals, &info, &no_time) == SIGURG && info.si_pid == getpid());
	CHECK(sigtimedwait(signals, &info, &no_time) < 0 && errno == EAGAIN);
	return NULL;
}

/* In some of so many threads, a sample comes due just as the signal arrives. */
static void urgent_awaited_often(void)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
	for (int i = 0; i < 3000; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, raise_and_take, &all) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
}

static void work_in_handler(int number)
{
	(void)number;
	work();
}

static void raise_urgent(int number)
{
	(void)number;
	/* To the process: one for this thread would merge with a sample that is pending. */
	CHECK(kill(getpid(), SIGURG) == 0 && calls == 0);
}

static void handlers_block_all(void)
{
	struct sigaction action = { .sa_handler = work_in_handler }, seen;
	sigfillset(&action.sa_mask);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
	CHECK(sigaction(SIGUSR1, NULL, &seen) == 0 && sigismember(&seen.sa_mask, SIGURG));

	action.sa_handler = raise_urgent;
	CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && signal(SIGURG, count_call) == SIG_DFL);
	CHECK(raise(SIGUSR2) == 0 && calls == 1);
}

static int is_urgent_blocked(void)
{
	sigset_t mask;
	CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
	return sigismember(&mask, SIGURG);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static void old_mask_calls(void)
{
	const int urgent = 1 << (SIGURG - 1);
	sigset_t all;
	sigfillset(&all);
	CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
	CHECK(sigsetmask(0) & urgent && !is_urgent_blocked());
	CHECK(sigblock(urgent) == 0 && is_urgent_blocked() && sigblock(0) == urgent);
	CHECK(sigrelse(SIGURG) == 0 && !is_urgent_blocked());
	CHECK(sighold(SIGURG) == 0 && is_urgent_blocked());
	CHECK(sighold(-1) == -1 && errno == EINVAL);
	work();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "sigprof", own_profiling_timer },
		{ "sigurg", own_urgent_handler },
		{ "reset", all_reset },
		{ "blocked", all_blocked },
		{ "masked-handler", handlers_block_all },
		{ "sigwait", urgent_awaited },
		{ "sigwait-often", urgent_awaited_often },
		{ "old-masks", old_mask_calls },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
