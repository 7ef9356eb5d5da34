/* With it, <setjmp.h> gives all the jumps that we stand in front of one name. */
#undef _FORTIFY_SOURCE

#include "agent/sampler/interpose/signal_stack.h"

#include <sys/auxv.h>

#include "agent/sampler/interpose/stack_pool.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/raw_signals.h"
#include "agent/sampler/snapshot.h"
#include "agent/sampler/trigger.h"
#include "base/util.h"

/* What our handler needs, without the kernel's frame. */
#define HANDLER_ROOM 4096

/* Where the kernel does not tell the size of its frame. */
#define USUAL_FRAME 3584

#define KERNEL_SS_AUTODISARM (1u << 31)

static PI_THREAD_LOCAL uint32_t our_number;
static PI_THREAD_LOCAL stack_t ours;
static PI_THREAD_LOCAL stack_t programs; /* as it set it, whichever the kernel knows */

static bool is_roomy(const stack_t *stack)
{
	return !(stack->ss_flags & SS_DISABLE) &&
	       stack->ss_size >= PI_MAX(getauxval(AT_MINSIGSTKSZ), USUAL_FRAME) + HANDLER_ROOM;
}

static bool runs_on(const stack_t *stack)
{
	return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* One sigaltstack() is enough for a thread without a signal stack, such as a new one. */
static bool step_in(void)
{
	if (pi_syscall(SYS_sigaltstack, &ours, &programs) < 0)
		return false;
	if (is_roomy(&programs))
		pi_syscall(SYS_sigaltstack, &programs, NULL);
	return true;
}

bool pi_signal_stack_open(void)
{
	if (our_number)
		return true;
	our_number = pi_stack_pool_take(&ours);
	if (our_number && !step_in()) {
		pi_stack_pool_give_back(our_number);
		our_number = 0;
	}
	pi_snapshot_set_signal_stack(&programs);
	return our_number != 0;
}

void pi_signal_stack_close(void)
{
	stack_t current = { 0 };

	/* This fails on a stack that is in use, as when a handler ends its thread. */
	if (!our_number || pi_syscall(SYS_sigaltstack, &programs, &current) < 0)
		return;
	/* Somebody has set another by a system call of their own. */
	if (current.ss_sp != ours.ss_sp && current.ss_sp != programs.ss_sp)
		pi_syscall(SYS_sigaltstack, &current, NULL);
	pi_stack_pool_give_back(our_number);
	our_number = 0;
}

bool pi_signal_stack_make_room(void)
{
	if (!our_number || runs_on(&ours))
		return true;
	if (!runs_on(&programs))
		return false;

	uint64_t mask = pi_raw_sigmask(SIG_SETMASK, UINT64_MAX);
	long rc = pi_cpu_switch_signal_stack(&ours);
	pi_raw_sigmask(SIG_SETMASK, mask);
	return rc == 0;
}

void pi_signal_stack_after_fork(void)
{
	pi_stack_pool_after_fork(our_number);
}

PI_EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
	if (!our_number)
		return pi_libc()->sigaltstack(stack, before);

	bool in_use = runs_on(&programs) && !((unsigned)programs.ss_flags & KERNEL_SS_AUTODISARM);
	if (stack && in_use)
		return (int)pi_libc_result(-EPERM);

	/* The kernel judges the request, but no sample may come while a small stack is in place. */
	bool changes = stack && !pi_agent.sandboxed;
	uint64_t mask = changes ? pi_raw_sigmask(SIG_SETMASK, UINT64_MAX) : 0;
	int result = pi_libc()->sigaltstack(stack, before);
	if (result == 0 && before && before->ss_sp == ours.ss_sp) {
		in_use |= before->ss_flags & SS_ONSTACK;
		*before = programs;
		if (in_use && !(programs.ss_flags & SS_DISABLE))
			before->ss_flags |= SS_ONSTACK;
	}
	if (changes) {
		if (result == 0)
			step_in();
		pi_raw_sigmask(SIG_SETMASK, mask);
	}
	return result;
}

/* A handler that leaves by a jump never returns to the kernel, which would have done this. */
static void before_jump(void)
{
	if (our_number && runs_on(&programs) && !pi_agent.sandboxed) {
		pi_triggers_postpone();
		pi_syscall(SYS_sigaltstack, &programs, NULL);
	}
}

#define DEFINE_JUMP(name)                                          \
	PI_EXPORT void name(struct __jmp_buf_tag to[1], int value) \
	{                                                          \
		before_jump();                                     \
		pi_libc()->name(to, value);                        \
		__builtin_unreachable();                           \
	}

DEFINE_JUMP(longjmp)
DEFINE_JUMP(_longjmp)
DEFINE_JUMP(siglongjmp)
DEFINE_JUMP(__longjmp_chk)
