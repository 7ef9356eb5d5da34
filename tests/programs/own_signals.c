/* Uses signals in ways that a profiler could disturb, and fails if one does. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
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

static _Atomic int stopping;

static void *keep_busy(void *unused)
{
	while (!stopping)
		compute(10000);
	return unused;
}

/* Linux keeps one SIGURG pending for a thread, so one would be lost beside a sample's. */
static void urgent_sent_often(void)
{
	pthread_t thread;
	CHECK(signal(SIGURG, count_call) == SIG_DFL);
	CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
	for (int sent = 1; sent <= 300; sent++) {
		CHECK(pthread_kill(thread, SIGURG) == 0);
		for (int naps = 0; calls < sent; naps++)
			CHECK(naps < 100000 && usleep(100) == 0);
	}
	stopping = 1;
	CHECK(pthread_join(thread, NULL) == 0);
}

static void ignored_by_default(void)
{
	static const int ignored[] = { SIGURG, SIGWINCH, SIGCHLD, SIGCONT };
	int ends[2];
	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		for (int i = 0; i < 8; i++)
			CHECK(usleep(10000) == 0 && kill(getppid(), ignored[i % 4]) == 0);
		exit(0);
	}
	close(ends[1]);
	CHECK(poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, -1) == 1);
}

/* The kernel's struct, on both CPUs. */
struct raw_action {
	void (*handler)(int);
	unsigned long flags, restorer, mask;
};

static void set_all_raw(struct raw_action action)
{
	struct raw_action seen;
	for (int number = 1; number < NSIG; number++) {
		if (syscall(SYS_rt_sigaction, number, &action, NULL, 8) == 0)
			CHECK(syscall(SYS_rt_sigaction, number, NULL, &seen, 8) == 0 &&
			      seen.handler == action.handler);
	}
	burn(30);
}

/* As the runtime of a language may do. */
static void every_signal(void)
{
	struct sigaction action = { .sa_handler = count_call, .sa_flags = SA_ONSTACK }, seen;
	struct raw_action raw;
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, &action, NULL) == 0)
			CHECK(sigaction(number, NULL, &seen) == 0 &&
			      seen.sa_handler == count_call && !(seen.sa_flags & SA_SIGINFO));
	burn(30);
	CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, &raw, 8) == 0);
	set_all_raw(raw);
	CHECK(calls == 0 && raise(SIGRTMAX) == 0 && calls == 1);
	CHECK(signal(SIGUSR1, SIG_IGN) == count_call);
	set_all_raw((struct raw_action){ .handler = SIG_IGN });
	set_all_raw((struct raw_action){ .handler = SIG_DFL });
	work();
}

static void every_signal_read(void)
{
	struct signalfd_siginfo info;
	sigset_t all;
	memset(&all, 0xff, sizeof(all));
	CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8) == 0);
	int fd = signalfd(-1, &all, SFD_NONBLOCK);
	work();
	CHECK(read(fd, &info, sizeof(info)) < 0 && errno == EAGAIN);
	CHECK(raise(SIGRTMAX) == 0 && read(fd, &info, sizeof(info)) > 0);
	CHECK(info.ssi_signo == (unsigned)SIGRTMAX);
}

static void *sleep_for_ever(void *unused)
{
	for (burn(10);;)
		pause();
	return unused;
}

/* glibc does both by signals of its own. */
static void cancel_and_setuid(void)
{
	pthread_t busy, sleeping;
	void *result;
	burn(10);
	CHECK(pthread_create(&busy, NULL, keep_busy, NULL) == 0);
	CHECK(pthread_create(&sleeping, NULL, sleep_for_ever, NULL) == 0);
	for (int i = 0; i < 20; i++)
		CHECK(usleep(1000) == 0 && setuid(getuid()) == 0);
	CHECK(pthread_cancel(sleeping) == 0 && pthread_join(sleeping, &result) == 0);
	stopping = 1;
	CHECK(result == PTHREAD_CANCELED && pthread_join(busy, NULL) == 0);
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
		{ "sigurg-often", urgent_sent_often },
		{ "ignored", ignored_by_default },
		{ "every-signal", every_signal },
		{ "signalfd", every_signal_read },
		{ "cancel", cancel_and_setuid },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
