/* The ways between the program, translated code and the dispatcher. None changes the flags. */
#include <sys/syscall.h>

#include "agent/itrace/layout.h"

#define SIG_SETMASK 2

#define AT(offset) (.Lgates - PI_AT_CODE + (offset))(%rip)
#define THREAD(offset) AT(PI_AT_THREAD + (offset))
#define RCX THREAD(8)
#define RSP THREAD(32)

.macro public name
	.globl \name
	.hidden \name
\name:
.endm

/* Applies a macro to each register but rcx and rsp, with its offset. */
.macro each_register do
	\do rax, 0; \do rdx, 16; \do rbx, 24; \do rbp, 40; \do rsi, 48; \do rdi, 56; \do r8, 64
	\do r9, 72; \do r10, 80; \do r11, 88; \do r12, 96; \do r13, 104; \do r14, 112; \do r15, 120
.endm
.macro to_thread register, offset
	mov %\register, THREAD(\offset)
.endm
.macro from_thread register, offset
	mov THREAD(\offset), %\register
.endm
.macro to_stack register, offset
	mov %\register, \offset(%rsp)
.endm
.macro from_stack register, offset
	mov \offset(%rsp), %\register
.endm

.macro vectors instruction, place:vararg
	mov $PI_VECTOR_PARTS, %eax
	mov $0, %edx
	\instruction \place
.endm

/* rsi is the new mask, and rdx the place for the old one. */
.macro set_mask
	mov $SYS_rt_sigprocmask, %eax
	mov $SIG_SETMASK, %edi
	mov $8, %r10d
	syscall
.endm

.macro left reason
	movl $\reason, THREAD(PI_THREAD_REASON)
	jmp .Lsave
.endm

/* Each thread runs its own copy of this part. */
	.section .rodata
.Lgates:
public pi_gates

/* An empty entry of the table leads here, with the target in `pc` and rcx saved. */
	left PI_LEFT_PLAIN

/* These are entered with the program's rcx saved, and its next address in rcx. */
public pi_gate_plain
	mov %rcx, THREAD(PI_THREAD_PC)
	left PI_LEFT_PLAIN
public pi_gate_unlinked
	mov %rcx, THREAD(PI_THREAD_PC)
	left PI_LEFT_UNLINKED
public pi_gate_stale
	mov %rcx, THREAD(PI_THREAD_PC)
	left PI_LEFT_STALE
public pi_gate_before_syscall
	mov %rcx, THREAD(PI_THREAD_PC)
	left PI_LEFT_SYSCALL

/* With every register the program's, and `pc` set. */
public pi_gate_enter
	mov %rcx, RCX
	left PI_LEFT_PLAIN

/* A signal that is being held back must not wait for a call that may block. */
public pi_gate_syscall
	mov THREAD(PI_THREAD_HELD), %rcx
	jrcxz 1f
	left PI_LEFT_UNDONE
1:	syscall
public pi_gate_after_syscall
	mov THREAD(PI_THREAD_PC), %rcx
	jmp pi_gate_enter

public pi_gate_clone
	mov THREAD(PI_THREAD_HELD), %rcx
	jrcxz 1f
	left PI_LEFT_UNDONE
1:	syscall
public pi_gate_after_clone
	mov %rax, %rcx
	jrcxz 2f
	mov THREAD(PI_THREAD_PC), %rcx
	mov %rcx, RCX
	left PI_LEFT_CLONED
	/* The child. Its parent leaves these fields alone until it has taken them. */
2:	lea -PI_RED_ZONE_BYTES(%rsp), %rsp
	pushq THREAD(PI_THREAD_PC)
	mov THREAD(PI_THREAD_CHILD_ENTRY), %rcx
	movl $0, THREAD(PI_THREAD_CHILD_PENDING)
	jmp *%rcx

/* Runs one instruction where it is, with the trap flag. */
public pi_gate_step
	lea THREAD(PI_THREAD_STEP_FRAME), %rsp
	iretq

.Lsave:
	each_register to_thread
	mov %rsp, RSP
	/* Once we are off the signal stack, the kernel would put a new frame over the live ones. */
	mov THREAD(PI_THREAD_ON_SIGNAL_STACK), %ecx
	jrcxz 1f
	lea .Lall_signals(%rip), %rsi
	lea THREAD(PI_THREAD_MASK), %rdx
	set_mask
	movl $1, THREAD(PI_THREAD_MASKED)
1:	lea AT(PI_AT_TABLE), %rsp
	pushfq
	popq THREAD(PI_THREAD_FLAGS)
	pushq $0
	popfq
	vectors xsave64, AT(PI_AT_VECTORS)
	lea THREAD(0), %rdi
	call *THREAD(PI_THREAD_DISPATCH)
	vectors xrstor64, AT(PI_AT_VECTORS)
	pushq THREAD(PI_THREAD_FLAGS)
	popfq
	mov RSP, %rsp
	mov THREAD(PI_THREAD_MASKED), %ecx
	jrcxz pi_gate_unmasked
	movl $0, THREAD(PI_THREAD_MASKED)
	lea THREAD(PI_THREAD_MASK), %rsi
	mov $0, %edx
	set_mask
/* Signals that were held back arrive here, where the thread's state says everything. */
public pi_gate_unmasked
	each_register from_thread
	mov RCX, %rcx
	jmp *THREAD(PI_THREAD_NEXT)

.Lall_signals:
	.quad -1
public pi_gates_end

	.text

/* A struct pi_detour is 16 registers, the flags and the pc, just below the red zone. */
#define DETOUR_FLAGS 128

/* Entered with the pc pushed below the red zone. Goes on there, traced if that can be. */
public pi_entrance
	pushfq
	lea -DETOUR_FLAGS(%rsp), %rsp
	each_register to_stack
	mov %rcx, 8(%rsp)
	mov %rsp, %rbx
	cld
	sub $PI_VECTOR_BYTES, %rsp
	and $-64, %rsp
	lea PI_VECTOR_HEADER(%rsp), %rdi
	mov $8, %ecx
	xor %eax, %eax
	rep stosq
	vectors xsave64, (%rsp)
	mov %rbx, %rdi
	call pi_thread_adopt
	vectors xrstor64, (%rsp)
	mov %rbx, %rsp
.Lend_detour:
	each_register from_stack
	mov 8(%rsp), %rcx
	lea DETOUR_FLAGS(%rsp), %rsp
	popfq
/* The same, never traced. */
public pi_bypass
	ret $PI_RED_ZONE_BYTES

public pi_enter
	lea -PI_RED_ZONE_BYTES(%rsp), %rsp
	call pi_entrance
/* Where a signal handler goes that has nothing more to do. */
public pi_return
	ret

/* (detour, vectors, owner, mask) */
public pi_depart
	mov %rdx, %r8
	vectors xrstor64, (%rsi)
	mov %rdi, %rsp
	movl $0, (%r8)
	push %rcx
	mov %rsp, %rsi
	set_mask
	pop %rcx
	jmp .Lend_detour

/* (owner, status) */
public pi_exit_thread
	movl $0, (%rdi)
	mov %rsi, %rdi
	mov $SYS_exit, %eax
	syscall

/* (frame) */
public pi_return_from_signal
	mov %rdi, %rsp
public pi_restorer
	mov $SYS_rt_sigreturn, %eax
	syscall

/* The handler of every signal. It goes on where C says, with the kernel's frame as it was. */
public pi_signal_entry
	pushq $0 /* the kernel leaves the alignment check on */
	popfq
	push %rdi
	push %rsi
	push %rdx
	call pi_signal_route
	pop %rdx
	pop %rsi
	pop %rdi
	mov %rax, %r11
	xor %eax, %eax
	jmp *%r11

	.section .note.GNU-stack, "", @progbits
