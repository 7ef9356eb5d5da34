/*
 * Functions in assembly whose instruction counts are known. `known_instructions NAME` calls one,
 * checks its result, and prints how many instructions it ran itself.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __x86_64__
#define FUNCTION(name, body)                                                                  \
	long name(long);                                                                      \
	__asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" body "\n" \
		".size " #name ", . - " #name)

/* 2 + 3 n */
FUNCTION(loop, "xor %eax, %eax; 1: add %rdi, %rax; dec %rdi; jnz 1b; ret");

/* 2 for each call */
FUNCTION(leaf, "lea 1(%rax), %rax; ret");

/* 2 for each call */
FUNCTION(popper, "add 8(%rsp), %rax; ret $8");

/* 4 + 12 n, and 4 n calls of leaf: every kind of branch, with the flags and the red zone alive. */
FUNCTION(branches,
	 "xor %eax, %eax; mov %rdi, %rcx; lea leaf(%rip), %r11;"
	 "1: call leaf; call *%r11; call *pointer(%rip); push %r11; call *(%rsp); pop %r11;"
	 "push $1; call popper; stc; jmp 2f; 2: adc $0, %rax; loop 1b; ret;"
	 ".data; pointer: .quad leaf; .text");

/* 16: operands far from the cache, in instructions that use the registers we would borrow. */
FUNCTION(far_operands, "push %rbx; mov number(%rip), %rsi; add number(%rip), %rsi;"
		       "mov %rsi, -8(%rsp); addq $1, number(%rip); movq number(%rip), %xmm0;"
		       "xor %eax, %eax; xor %edx, %edx; mov $7, %ebx; xor %ecx, %ecx;"
		       "lock cmpxchg16b pair(%rip); movq %xmm0, %rax; add pair(%rip), %rax;"
		       "add -8(%rsp), %rax; pop %rbx; ret;"
		       ".data; .balign 16; pair: .quad 0, 0; number: .quad 10; .text");

/* 8: a repeated instruction counts once, and the flags that are pushed have no trap in them. */
FUNCTION(repeats, "lea -100(%rsp), %rdi; mov $50, %ecx; xor %eax, %eax; rep stosb;"
		  "pushfq; pop %rax; and $0x100, %eax; ret");

/* 13: a far return and iret, which the translator steps. */
FUNCTION(far_branches, "lea 1f(%rip), %rax; push $0x33; push %rax; lretq;"
		       "1: mov %rsp, %rax; push $0x2b; push %rax; pushfq; push $0x33; "
		       "lea 2f(%rip), %rax; push %rax; iretq; 2: ret");

/* 7, since each of the three that fault is skipped; int3 runs. */
extern const char null_load[], bad_call[], illegal[], after_trap[];
FUNCTION(faults, "mov $5, %ecx; xor %esi, %esi; xor %eax, %eax;"
		 "null_load: mov (%rsi), %edx; inc %eax; bad_call: call *(%rsi);"
		 "illegal: ud2; int3; after_trap: add %rcx, %rax; ret");

/* 2, and then the program is dead. */
FUNCTION(crashes, "xor %eax, %eax; nop; mov (%rax), %eax; nop; ret");

static void skip_fault(int number, siginfo_t *info, void *context)
{
	static const char *const expected[] = { null_load, bad_call, illegal, after_trap };
	static unsigned seen;
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (regs[REG_RIP] != (greg_t)expected[seen++] || regs[REG_RCX] != 5 ||
	    (number == SIGILL && info->si_addr != illegal))
		abort();
	regs[REG_RIP] += number == SIGTRAP ? 0 : 2;
}

static long call_faults(void)
{
	static char room[1 << 16];
	const struct sigaction action = { .sa_sigaction = skip_fault,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	return faults(0);
}

/* Patches code in place, and then as a JIT does that never has it writable and executable. */
__attribute__((noinline)) long patches(void)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long sum = 0;

	for (uint8_t i = 1; i <= 100; i++) {
		const uint8_t returns_i[] = { 0xb8, i, 0, 0, 0, 0xc3 };
		if (i > 50)
			mprotect(code, 4096, PROT_READ | PROT_WRITE);
		memcpy(code, returns_i, sizeof(returns_i));
		if (i > 50)
			mprotect(code, 4096, PROT_READ | PROT_EXEC);
		sum += ((int (*)(void))code)() + ((int (*)(void))code)();
	}
	return sum;
}

static int report(int is_right, long instructions)
{
	printf("%ld\n", instructions);
	return !is_right;
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	long n = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;

	if (strcmp(name, "loop") == 0)
		return report(loop(n) == n * (n + 1) / 2, 2 + 3 * n);
	if (strcmp(name, "branches") == 0)
		return report(branches(n) == 6 * n, 4 + 12 * n);
	if (strcmp(name, "far_operands") == 0)
		return report(far_operands(0) == 38, 16);
	if (strcmp(name, "repeats") == 0)
		return report(repeats(0) == 0, 8);
	if (strcmp(name, "far_branches") == 0)
		return report(far_branches(0) != 0, 13);
	if (strcmp(name, "faults") == 0)
		return report(call_faults() == 6, 7);
	if (strcmp(name, "patches") == 0)
		return report(patches() == 10100, 400);
	if (strcmp(name, "crashes") == 0)
		return (int)crashes(0);
	return 2;
}
#else
int main(void)
{
	return 2;
}
#endif
