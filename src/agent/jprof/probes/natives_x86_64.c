/* The stubs and the thunk for native methods, by the System V calling convention. */
#include "agent/jprof/probes/natives.h"

const unsigned pi_integer_registers = 6;

/* r11 is the binding. rbx keeps it, and r12 the token. */
__asm__(".pushsection .text\n"
	".globl pi_native_thunk\n"
	".hidden pi_native_thunk\n"
	".type pi_native_thunk, @function\n"
	"pi_native_thunk:\n"
	".cfi_startproc\n"
	"	push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"	push %rbx\n"
	"	push %r12\n"
	".cfi_offset %rbx, -24\n"
	".cfi_offset %r12, -32\n"
	"	mov %r11, %rbx\n"
	".irp reg, rdi, rsi, rdx, rcx, r8, r9\n"
	"	push %\\reg\n"
	".endr\n"
	"	sub $64, %rsp\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"	movsd %xmm\\n, 8*\\n(%rsp)\n"
	".endr\n"
	"	mov %rbx, %rsi\n"
	"	call pi_native_enter\n"
	"	mov %rax, %r12\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"	movsd 8*\\n(%rsp), %xmm\\n\n"
	".endr\n"
	"	add $64, %rsp\n"
	".irp reg, r9, r8, rcx, rdx, rsi, rdi\n"
	"	pop %\\reg\n"
	".endr\n"
	/* The arguments on the stack are pushed again, so that it stays aligned. */
	"	mov 16(%rbx), %rax\n"
	"	test $1, %al\n"
	"	jz 2f\n"
	"	push %rax\n"
	"	jmp 2f\n"
	"1:	push 16(%rbp,%rax,8)\n"
	"2:	sub $1, %rax\n"
	"	jnc 1b\n"
	"	call *8(%rbx)\n"
	"	mov %rax, %rbx\n"
	"	mov %r12, %rdi\n"
	"	movq %xmm0, %r12\n"
	"	call pi_native_exit\n"
	"	mov %rbx, %rax\n"
	"	movq %r12, %xmm0\n"
	"	mov -8(%rbp), %rbx\n"
	"	mov -16(%rbp), %r12\n"
	"	leave\n"
	".cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	".cfi_endproc\n"
	".size pi_native_thunk, . - pi_native_thunk\n"
	".popsection");

void pi_native_write_stub(uint8_t stub[PI_STUB_SIZE], const struct pi_binding *binding)
{
	/* lea r11, [rip + distance]; jmp [r11] */
	static const uint8_t code[] = { 0x4c, 0x8d, 0x1d, 0, 0, 0, 0, 0x41, 0xff, 0x23 };
	int32_t distance = (int32_t)((const uint8_t *)binding - (stub + 7));

	memcpy(stub, code, sizeof(code));
	memcpy(stub + 3, &distance, sizeof(distance));
}
