#include "agent/sampler/interpose/threads.h"

#include <errno.h>
#include <sys/resource.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/interpose/process.h"
#include "agent/sampler/interpose/signal_stack.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/shared_signal.h"
#include "agent/sampler/snapshot.h"
#include "agent/sampler/trigger.h"
#include "base/util.h"

/* Covers the frames of libc above a thread's start routine, or the alignment at a process's. */
#define ABOVE_START_ROUTINE 1024
#define ABOVE_FIRST_FRAME 16

/* glibc keeps the thread's descriptor at the top of its stack, in less than this. */
#define DESCRIPTOR_ROOM 8192

#define LARGEST_MAIN_STACK ((rlim_t)128 << 20)

extern void *__libc_stack_end;

/* Not from malloc(): a free() in the new thread would give it an arena that it may never need. */
static struct start {
	_Atomic bool taken;
	void *routine;
	void *argument;
	size_t stack_size;
} starts[1024];

static pthread_key_t exit_key;
static _Atomic bool following;

static void leave_thread(void *unused __attribute__((unused)))
{
	if (!pi_agent.sandboxed && pi_syscall(SYS_getpid) == pi_agent.pid) {
		pi_triggers_stop();
		pi_signal_stack_close();
	}
}

static void start_timers(bool is_new)
{
	if (pi_signal_stack_open())
		pi_triggers_enter_thread(is_new);
	else
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
}

static void enter_thread(bool is_new)
{
	/* Any value but NULL makes the key's destructor run, however the thread ends. */
	if (pthread_setspecific(exit_key, &exit_key) != 0)
		return;
	if (!pi_agent.sandboxed)
		start_timers(is_new);
	pi_shared_signal_enter_thread();
}

void pi_threads_start(void)
{
	struct rlimit limit = { 0 };
	uintptr_t high = (uintptr_t)__libc_stack_end + ABOVE_FIRST_FRAME;

	if (pthread_key_create(&exit_key, leave_thread) != 0)
		return;
	/* The kernel leaves room for the stack to grow this far, so nothing else is in there. */
	getrlimit(RLIMIT_STACK, &limit);
	if (pi_syscall(SYS_gettid) == pi_agent.pid)
		pi_snapshot_set_stack(high - PI_MIN(limit.rlim_cur, LARGEST_MAIN_STACK), high);
	enter_thread(false);
	following = true;
}

void pi_threads_after_fork(void)
{
	if (following) {
		pi_signal_stack_after_fork();
		start_timers(false);
	}
}

static size_t stack_size_of(const pthread_attr_t *attr)
{
	pthread_attr_t defaults;
	size_t size = 0;

	pthread_attr_init(&defaults);
	pthread_attr_getstacksize(attr ? attr : &defaults, &size);
	pthread_attr_destroy(&defaults);
	return size;
}

/* NULL if the thread is not to be sampled. */
static struct start *prepare_start(const pthread_attr_t *attr, void *routine, void *argument)
{
	static _Atomic unsigned next;

	pi_agent_start();
	if (!pi_agent_is_recording())
		return NULL;
	pi_jvm_notice(routine);
	if (!following)
		return NULL;
	for (size_t tries = 0; tries < PI_COUNT(starts); tries++) {
		struct start *start = &starts[next++ % PI_COUNT(starts)];
		if (!atomic_exchange(&start->taken, true)) {
			start->routine = routine;
			start->argument = argument;
			start->stack_size = stack_size_of(attr);
			return start;
		}
	}
	pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
	return NULL;
}

struct call {
	void *routine, *argument;
};

static __attribute__((noinline)) struct call begin(struct start *start)
{
	struct call call = { start->routine, start->argument };
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	uintptr_t descriptor = (uintptr_t)pthread_self();

	if (descriptor > frame && descriptor - frame < start->stack_size)
		pi_snapshot_set_stack(descriptor + DESCRIPTOR_ROOM - start->stack_size,
				      PI_MIN(frame + ABOVE_START_ROUTINE, descriptor));
	start->taken = false;
	pi_reserved_signal_settle();
	enter_thread(true);
	return call;
}

/* These end in a tail call, so they leave no frame of ours in the program's stacks. */
static void *run_pthread(void *start)
{
	struct call call = begin(start);

	return ((void *(*)(void *))call.routine)(call.argument);
}

static int run_thrd(void *start)
{
	struct call call = begin(start);

	return ((thrd_start_t)call.routine)(call.argument);
}

/* True if the creator's timers will have to follow the signal. */
static bool before_create(void)
{
	pi_shared_signal_pause_pretence();
	if (!pi_reserved_signal_may_move())
		return false;
	pi_triggers_stop();
	return true;
}

static void after_create(bool moves)
{
	pi_shared_signal_resume_pretence();
	if (moves) {
		pi_reserved_signal_settle();
		pi_triggers_start();
	}
}

PI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
			     void *(*routine)(void *), void *argument)
{
	struct start *start = prepare_start(attr, (void *)routine, argument);

	if (!start)
		return pi_libc()->pthread_create(thread, attr, routine, argument);
	bool moves = before_create();
	int result = pi_libc()->pthread_create(thread, attr, run_pthread, start);
	after_create(moves);
	if (result != 0)
		start->taken = false;
	return result;
}

PI_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
	struct start *start = prepare_start(NULL, (void *)routine, argument);

	if (!start)
		return pi_libc()->thrd_create(thread, routine, argument);
	bool moves = before_create();
	int result = pi_libc()->thrd_create(thread, run_thrd, start);
	after_create(moves);
	if (result != thrd_success)
		start->taken = false;
	return result;
}

/* Some coroutine libraries cut their stacks out of the thread's, with guard pages between. */
PI_EXPORT int mprotect(void *address, size_t size, int protection)
{
	if (!(protection & PROT_READ))
		pi_snapshot_avoid((uintptr_t)address, (uintptr_t)address + size);
	if (!pi_libc_is_found())
		return (int)pi_libc_result(pi_syscall(SYS_mprotect, address, size, protection));
	return pi_libc()->mprotect(address, size, protection);
}

PI_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	int result = pi_libc()->pthread_setname_np(thread, name);

	pi_snapshot_names_changed();
	return result;
}
