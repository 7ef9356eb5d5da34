#include "agent/sampler/attached.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/link.h"
#include "agent/sampler/signals.h"
#include "agent/sampler/snapshot.h"
#include "agent/sampler/timers.h"
#include "base/clock.h"
#include "base/util.h"

#define LOOK_NS (10 * PI_MS)
/* Where the kernel samples, we have no timers, and only wait for the end. */
#define WATCH_NS (200 * PI_MS)

/* With thousands of threads we look for new ones less often, to stay below 1 % of a CPU. */
#define REST_FOR_EACH_NS 100

/* A JVM that was stuck serves the request of a recorder that has long given up. */
#define RECORDER_TIMEOUT_NS (5 * PI_SECOND)

/* The recording before this one may have ended a moment ago. */
#define PREDECESSOR_TIMEOUT_NS (2 * PI_SECOND)

static struct {
	_Atomic bool busy; /* from the start until all is undone */
	_Atomic bool sampling;
	_Atomic unsigned handlers;
	int fd;
	struct stat file;
	pid_t reader;
} session;

bool pi_attached_enter(void)
{
	/* Counted first: whoever ends the sampling sees us, or else we see that it has ended. */
	session.handlers++;
	if (session.sampling)
		return true;
	session.handlers--;
	return false;
}

void pi_attached_leave(void)
{
	session.handlers--;
}

static bool take_signal(const siginfo_t *info, const ucontext_t *context)
{
	int source = pi_timer_of(info);

	if (source >= 0 && pi_attached_enter()) {
		pi_snapshot_sample(source, pi_timer_weight(source, info), context);
		pi_attached_leave();
	}
	return source >= 0;
}

static void nap(uint64_t ns)
{
	struct timespec time = pi_timespec(ns);

	nanosleep(&time, NULL);
}

/* A program may close all descriptors and use their numbers again. */
static bool holds_descriptor(void)
{
	struct stat file;

	return fstat(session.fd, &file) == 0 && file.st_dev == session.file.st_dev &&
	       file.st_ino == session.file.st_ino;
}

/* Unlike a pid, a lock means the same in every namespace. Unlike a heartbeat, it outlasts
 * Ctrl-Z. */
static bool recorder_is_there(void)
{
	struct flock lock = { .l_type = F_WRLCK };

	return !pi_agent.pool->stopped && holds_descriptor() &&
	       fcntl(session.fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void wait_for_recorder(void)
{
	uint64_t deadline = pi_now() + RECORDER_TIMEOUT_NS;

	while (!pi_agent.pool->heartbeat_ns && pi_now() < deadline)
		nap(PI_MS / 2);
}

static void follow_threads(void)
{
	bool has_timers = pi_agent.settings.source_count > 0;
	uint64_t next_poll_ns = 0;

	for (; recorder_is_there(); nap(has_timers ? LOOK_NS : WATCH_NS)) {
		if (!pi_signals_are_handled()) {
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_HANDLER_REPLACED;
			return;
		}
		if (!has_timers || pi_now() < next_poll_ns)
			continue;
		uint64_t start = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		pi_timers_update();
		uint64_t spent = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
		next_poll_ns = pi_now() + PI_MIN(spent * REST_FOR_EACH_NS, PI_SECOND);
	}
}

/* A thread that is in exit() may still look at the pool, so an empty one takes its place. */
static void give_up_pool(void)
{
	struct pi_pool *empty = mmap(NULL, PI_POOL_SIZE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	pi_agent.pool->stopped = 1;
	if (empty != MAP_FAILED) {
		madvise(empty, PI_POOL_SIZE, MADV_NOHUGEPAGE);
		empty->stopped = 1;
		if (mremap(empty, PI_POOL_SIZE, PI_POOL_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
			   pi_agent.pool) == MAP_FAILED)
			munmap(empty, PI_POOL_SIZE);
	}
	if (holds_descriptor())
		close(session.fd);
}

static void *run(void *unused __attribute__((unused)))
{
	pi_syscall(SYS_prctl, PR_SET_NAME, "pinspect");
	wait_for_recorder();
	session.sampling = true;
	follow_threads();
	session.sampling = false;

	pi_timers_close();
	while (session.handlers > 0)
		nap(PI_MS);
	pi_signals_uninstall();
	give_up_pool();
	if (session.reader)
		pi_syscall(SYS_prctl, PR_SET_PTRACER, 0);
	session.busy = false;
	return NULL;
}

/* Our thread blocks all signals, so that none of the program's is delivered to it. */
static bool start_thread(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pi_libc()->pthread_sigmask(SIG_SETMASK, &all, &before);
	bool started = pi_libc()->pthread_create(&thread, NULL, run, NULL) == 0;
	pi_libc()->pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		pthread_detach(thread);
	return started;
}

static bool make_pool(void)
{
	char name[32];

	snprintf(name, sizeof(name), PI_ATTACHED_POOL_NAME, pi_agent.settings.token);
	struct pi_pool *pool = pi_link_open_in_place(name, pi_agent.pool, &session.fd);
	if (!pool)
		return false;
	fstat(session.fd, &session.file);
	pi_agent.pool = pool;
	return true;
}

/* The JVM's threads have all inherited the mask that this one has. */
static bool signal_is_blocked(void)
{
	sigset_t mask;

	pi_libc()->pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return pi_agent.settings.signal && sigismember(&mask, (int)pi_agent.settings.signal) == 1;
}

static enum pi_attach_answer start_sampling(void)
{
	enum pi_attach_answer answer = PI_ATTACH_NO_POOL;

	if (signal_is_blocked() || !pi_signals_install(take_signal))
		return PI_ATTACH_SIGNAL_TAKEN;
	if (make_pool()) {
		if (session.reader)
			pi_syscall(SYS_prctl, PR_SET_PTRACER, session.reader);
		if (start_thread())
			return PI_ATTACH_STARTED;
		give_up_pool();
		answer = PI_ATTACH_NO_THREAD;
	}
	pi_signals_uninstall();
	return answer;
}

static bool take_turn(void)
{
	uint64_t deadline = pi_now() + PREDECESSOR_TIMEOUT_NS;

	while (atomic_exchange(&session.busy, true)) {
		if (pi_now() > deadline)
			return false;
		nap(PI_MS);
	}
	return true;
}

enum pi_attach_answer pi_attached_start(const char *options)
{
	struct pi_settings settings;
	char *rest;
	long reader = strtol(options, &rest, 10);

	if (*rest != ':' || !pi_settings_parse(rest + 1, &settings))
		return PI_ATTACH_UNKNOWN_OPTIONS;
	if (pi_agent.pool && !pi_agent.attached)
		return PI_ATTACH_PRELOADED;
	if (!pi_timers_can_list_threads())
		return PI_ATTACH_NO_PROC;
	if (!take_turn())
		return PI_ATTACH_BUSY;

	pi_agent.attached = true;
	pi_agent.settings = settings;
	pi_agent.pid = getpid();
	session.reader = (pid_t)reader;
	enum pi_attach_answer answer = start_sampling();
	if (answer != PI_ATTACH_STARTED)
		session.busy = false;
	return answer;
}
