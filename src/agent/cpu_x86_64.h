/* cpu_x86_64.h: system calls and signal contexts on x86-64. */
#ifndef PI_AGENT_CPU_X86_64_H
#define PI_AGENT_CPU_X86_64_H

#include <sys/syscall.h>
#include <ucontext.h>

#include "sys/thread_state.h"

static inline long pi_cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* Not memcpy(), which AddressSanitizer replaces with one that objects to reading a stack. */
static inline void pi_cpu_copy(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* What unwinding the calling function needs. getcontext() would make a system call. */
static inline __attribute__((always_inline)) void pi_context_here(ucontext_t *context)
{
	greg_t *r = context->uc_mcontext.gregs;

	for (int i = 0; i < NGREG; i++)
		r[i] = 0;
	__asm__ volatile("movq %%rbp, %0; movq %%rsp, %1; movq %%rbx, %2; movq %%r12, %3\n"
			 "movq %%r13, %4; movq %%r14, %5; movq %%r15, %6\n"
			 "leaq 0(%%rip), %%rax; movq %%rax, %7"
			 : "=m"(r[REG_RBP]), "=m"(r[REG_RSP]), "=m"(r[REG_RBX]), "=m"(r[REG_R12]),
			   "=m"(r[REG_R13]), "=m"(r[REG_R14]), "=m"(r[REG_R15]), "=m"(r[REG_RIP])
			 :
			 : "rax");
}

/* sigaltstack() from a handler that runs on the present signal stack, which the kernel refuses if
 * the stack pointer shows it. All signals must be blocked. */
static inline long pi_cpu_switch_signal_stack(const stack_t *stack)
{
	long number = SYS_sigaltstack, sp = 0;

	__asm__ volatile("xchgq %%rsp, %1; syscall; xchgq %%rsp, %1"
			 : "+a"(number), "+d"(sp)
			 : "D"(stack), "S"(0L)
			 : "rcx", "r11", "memory");
	return number;
}

/* These two are for the context of a system call that SIGSYS has come in place of. */
static inline void pi_context_run_syscall(ucontext_t *context, long number)
{
	greg_t *r = context->uc_mcontext.gregs;

	r[REG_RAX] = pi_cpu_syscall(number, r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10],
				    r[REG_R8], r[REG_R9]);
}

static inline void pi_context_repeat_syscall(ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_RIP] -= 2;
}

static inline uint64_t pi_context_sp(const ucontext_t *context)
{
	return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline void pi_context_regs(const ucontext_t *context, struct pi_regs *regs)
{
	static const uint8_t slots[PI_REGS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (int i = 0; i < PI_REGS; i++)
		regs->r[i] = (uint64_t)context->uc_mcontext.gregs[slots[i]];
	regs->known = (UINT64_C(1) << PI_REGS) - 1;
}

/* Call this first in a handler. The kernel leaves the program's alignment check on, which HotSpot
 * sets as it starts, and our unaligned accesses would be fatal. The return restores the flag. */
static inline void pi_cpu_enter_handler(void)
{
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(UINT64_C(1) << 18));
	__asm__ volatile("" ::: "memory");
}

#endif
