/* cpu_aarch64.h: system calls and signal contexts on aarch64. */
#ifndef PI_AGENT_CPU_AARCH64_H
#define PI_AGENT_CPU_AARCH64_H

#include <sys/syscall.h>
#include <ucontext.h>

#include "sys/thread_state.h"

static inline long pi_cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

/* Not memcpy(), which AddressSanitizer replaces with one that objects to reading a stack. */
static inline void pi_cpu_copy(void *to, const void *from, size_t size)
{
	size_t words = size / 8;

	for (size_t i = 0; i < words; i++)
		((uint64_t *)to)[i] = ((const volatile uint64_t *)from)[i];
	for (size_t i = words * 8; i < size; i++)
		((uint8_t *)to)[i] = ((const volatile uint8_t *)from)[i];
}

#define pi_context_here(context) getcontext(context)

/* sigaltstack() from a handler that runs on the present signal stack, which the kernel refuses if
 * the stack pointer shows it. All signals must be blocked. */
static inline long pi_cpu_switch_signal_stack(const stack_t *stack)
{
	register long x8 __asm__("x8") = SYS_sigaltstack;
	register long x0 __asm__("x0") = (long)stack;
	register long x1 __asm__("x1") = 0;

	__asm__ volatile("mov x9, sp; mov sp, x1; svc 0; mov sp, x9"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1)
			 : "x9", "memory");
	return x0;
}

/* These two are for the context of a system call that SIGSYS has come in place of. */
static inline void pi_context_run_syscall(ucontext_t *context, long number)
{
	long *r = (long *)context->uc_mcontext.regs;

	r[0] = pi_cpu_syscall(number, r[0], r[1], r[2], r[3], r[4], r[5]);
}

static inline void pi_context_repeat_syscall(ucontext_t *context)
{
	context->uc_mcontext.pc -= 4;
}

static inline uint64_t pi_context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

static inline void pi_context_regs(const ucontext_t *context, struct pi_regs *regs)
{
	for (int i = 0; i <= PI_LR; i++)
		regs->r[i] = context->uc_mcontext.regs[i];
	regs->r[PI_SP] = context->uc_mcontext.sp;
	regs->r[PI_PC] = context->uc_mcontext.pc;
	regs->known = (UINT64_C(1) << PI_REGS) - 1;
}

/* A handler inherits no state here that could harm it. */
static inline void pi_cpu_enter_handler(void)
{
}

#endif
