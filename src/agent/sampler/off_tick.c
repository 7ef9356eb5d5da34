#include "agent/sampler/off_tick.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/snapshot.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/random.h"
#include "base/util.h"

/* SYS_USER_DISPATCH, which glibc's headers lack. */
#define CODE_OF_DISPATCH 2

#define RESTORER_SIZE 16

/* How many samples in a row must find that the thread has read the clock. */
#define SHORTEST_STREAK 3

/* A delay that a system call ends favours code that makes none, so that must stay rare. */
#define BACK_OFF_BITS 3
#define MAX_BACK_OFFS 6
#define DELAYS_THAT_FORGIVE 64

/* Each call costs a signal. */
#define MAX_CALLS_A_DELAY 100

#define CLOSE_ENOUGH_NS (20 * PI_US)
#define MAX_NAPS 200

PI_THREAD_LOCAL bool pi_thread_read_clock;

static PI_THREAD_LOCAL struct {
	volatile bool traps; /* the kernel reads this at each system call */
	bool is_set_up, is_delaying;
	bool had_read_clock; /* when the handler began, which reads it too */
	uint8_t calls, back_offs, good_delays;
	int timer;
	uint32_t streak;
	uint32_t waits; /* voluntary context switches, as the streak began */
	uint32_t held[PI_MAX_SOURCES];
	uint64_t due_cpu_ns;
} self;

static _Atomic unsigned delaying_threads, suspensions;
static _Atomic bool has_handled_sigsys;
static _Atomic enum {
	UNCHECKED,
	SAFE,
	UNSAFE
} actions;

/* The timer's signal carries this address. */
static const char mark;

static void set_timer(uint64_t ns)
{
	pi_syscall(SYS_timer_settime, self.timer, 0,
		   &(struct itimerspec){ .it_value = pi_timespec(ns) }, NULL);
}

static void end_delay(void)
{
	if (!self.is_delaying)
		return;
	self.traps = self.is_delaying = false;
	set_timer(0);
	delaying_threads--;
}

void pi_off_tick_stop(void)
{
	end_delay();
	if (self.is_set_up) {
		self.is_set_up = false;
		pi_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, 0);
		pi_syscall(SYS_timer_delete, self.timer);
	}
}

/* The weight that is held goes to the next tick's sample. */
static void back_off(void)
{
	pi_off_tick_stop();
	self.streak = self.good_delays = 0;
	self.back_offs = PI_MIN(self.back_offs + 1, MAX_BACK_OFFS);
}

/* True for system calls that never wait, and do the same in a handler as outside it. */
static bool can_run_in_handler(const siginfo_t *info)
{
	static const int calls[] = { SYS_clock_gettime, SYS_gettimeofday, SYS_getrusage,
				     SYS_times,		SYS_getpid,	  SYS_gettid,
				     SYS_getcpu,	SYS_sched_yield };

	if (info->si_arch != (PI_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE))
		return false;
	for (size_t i = 0; i < PI_COUNT(calls); i++)
		if (info->si_syscall == calls[i])
			return true;
	return false;
}

static void handle_call(int number, siginfo_t *info, void *context)
{
	pi_cpu_enter_handler();
	self.traps = false;
	if (info->si_code != CODE_OF_DISPATCH) {
		pi_raise_by_default(number);
	} else if (can_run_in_handler(info) && ++self.calls <= MAX_CALLS_A_DELAY) {
		pi_context_run_syscall(context, info->si_syscall);
		self.traps = true;
	} else {
		back_off();
		pi_context_repeat_syscall(context);
	}
}

/* A handler that makes a system call must be able to take SIGSYS, and have room for it. */
static bool allows_traps(int number)
{
	struct sigaction action;

	if (pi_signal_is_reserved(number))
		return true;
	if (pi_raw_sigaction(number, NULL, &action) < 0)
		return false;
	if (number == SIGSYS)
		return action.sa_handler == SIG_DFL || action.sa_sigaction == handle_call;
	return !pi_action_has_handler(&action) ||
	       !((action.sa_flags & SA_ONSTACK) ||
		 (PI_SIGNAL_BITS(action.sa_mask) & pi_signal_bit(SIGSYS)));
}

static bool handle_sigsys(void)
{
	struct sigaction action = pi_reserved_signal_action(handle_call);

	for (int number = 1; number < NSIG; number++)
		if (!allows_traps(number))
			return false;
	has_handled_sigsys = true;
	return pi_raw_sigaction(SIGSYS, &action, NULL) == 0;
}

static bool set_up_thread(void)
{
	/* The call by which handlers return is in there, and is the only one that goes through. */
	void (*restorer)(void) = pi_reserved_signal_action(NULL).sa_restorer;
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = pi_reserved_signal(),
		.sigev_value.sival_ptr = (void *)&mark,
	};

	event._sigev_un._tid = (pid_t)pi_syscall(SYS_gettid);
	if (!restorer || pi_syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &self.timer) < 0)
		return false;
	self.is_set_up = true;
	return pi_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, restorer,
			  RESTORER_SIZE, &self.traps) == 0;
}

static bool begin_delay(const ucontext_t *context)
{
	struct timespec tick = { 0 };
	uint64_t seed = pi_now();

	/* Counted first: whoever suspends us waits for this delay, or else we see the
	 * suspension. */
	delaying_threads++;
	if (!suspensions && actions == UNCHECKED)
		actions = handle_sigsys() ? SAFE : UNSAFE;
	if (suspensions || actions != SAFE ||
	    (PI_SIGNAL_BITS(context->uc_sigmask) & pi_signal_bit(SIGSYS)) ||
	    (!self.is_set_up && !set_up_thread())) {
		delaying_threads--;
		back_off();
		return false;
	}
	pi_syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
	self.due_cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) +
			  pi_random(&seed) % (pi_timespec_ns(tick) + 1);
	self.calls = 0;
	self.is_delaying = true;
	return true;
}

static uint32_t count_waits(void)
{
	struct rusage usage = { 0 };

	pi_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
	return (uint32_t)usage.ru_nvcsw;
}

static bool may_keep_step(void)
{
	uint32_t needed = SHORTEST_STREAK << self.back_offs * BACK_OFF_BITS;

	if (!self.had_read_clock || !pi_reserved_signal() || actions == UNSAFE) {
		self.streak = 0;
		return false;
	}
	if (self.streak == needed)
		return true;
	if (++self.streak == 1)
		self.waits = count_waits();
	else if (self.streak >= needed)
		self.streak = count_waits() == self.waits ? needed : 0;
	return false;
}

static void sample_held(const ucontext_t *context)
{
	for (int source = 0; source < PI_MAX_SOURCES; source++) {
		if (self.held[source])
			pi_snapshot_sample(source, self.held[source], context);
		self.held[source] = 0;
	}
}

/* The delay counts CPU time, so it goes on if the thread had to give up its CPU meanwhile. */
static void leave(const ucontext_t *context)
{
	int64_t left_ns =
		self.is_delaying ? (int64_t)(self.due_cpu_ns - pi_clock_ns(CLOCK_THREAD_CPUTIME_ID))
				 : 0;

	if (left_ns > (int64_t)CLOSE_ENOUGH_NS) {
		set_timer((uint64_t)left_ns);
		self.traps = true;
	} else {
		if (self.is_delaying && ++self.good_delays == DELAYS_THAT_FORGIVE) {
			self.back_offs = self.good_delays = 0;
			self.streak = SHORTEST_STREAK;
		}
		end_delay();
		sample_held(context);
	}
	pi_thread_read_clock = self.had_read_clock;
}

void pi_off_tick_enter(void)
{
	self.traps = false;
	self.had_read_clock = pi_thread_read_clock;
}

void pi_off_tick_sample(int source, bool leads, uint32_t weight, const ucontext_t *context)
{
	self.held[source] += weight;
	if (leads) {
		if (may_keep_step() && !self.is_delaying)
			begin_delay(context);
		self.had_read_clock = false;
	}
	leave(context);
}

bool pi_off_tick_take(const siginfo_t *info, const ucontext_t *context)
{
	bool is_ours = info->si_code == SI_TIMER && info->si_value.sival_ptr == &mark;

	if (is_ours && self.is_delaying)
		leave(context);
	else
		end_delay();
	return is_ours;
}

void pi_off_tick_forget(void)
{
	memset(&self, 0, sizeof(self));
	delaying_threads = 0;
}

void pi_off_tick_suspend(void)
{
	struct timespec nap = pi_timespec(PI_MS);
	struct sigaction found;

	suspensions++;
	/* The limit is for a child of clone(), which has the count but not the threads. */
	for (int naps = 0; delaying_threads > 0 && naps < MAX_NAPS; naps++)
		pi_syscall(SYS_futex, &(uint32_t){ 0 }, FUTEX_WAIT_PRIVATE, 0, &nap);
	actions = UNCHECKED;
	if (has_handled_sigsys && pi_raw_sigaction(SIGSYS, NULL, &found) == 0 &&
	    found.sa_sigaction == handle_call)
		pi_raw_sigaction(SIGSYS, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}

void pi_off_tick_resume(void)
{
	suspensions--;
}
