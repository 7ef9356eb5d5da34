/* The stubs and the thunk for native methods, by the AAPCS64 calling convention. */
#include "agent/jprof/probes/natives.h"

const unsigned pi_integer_registers = 8;

/* x16 is the binding. x19 keeps it, and x20 the token. */
__asm__(".pushsection .text\n"
	".macro pi_move_arguments op\n"
	"	\\op x0, x1, [sp, 32]\n"
	"	\\op x2, x3, [sp, 48]\n"
	"	\\op x4, x5, [sp, 64]\n"
	"	\\op x6, x7, [sp, 80]\n"
	"	\\op d0, d1, [sp, 96]\n"
	"	\\op d2, d3, [sp, 112]\n"
	"	\\op d4, d5, [sp, 128]\n"
	"	\\op d6, d7, [sp, 144]\n"
	".endm\n"
	".globl pi_native_thunk\n"
	".hidden pi_native_thunk\n"
	".type pi_native_thunk, %function\n"
	".balign 4\n"
	"pi_native_thunk:\n"
	".cfi_startproc\n"
	"	hint 34\n"
	"	stp x29, x30, [sp, -160]!\n"
	".cfi_def_cfa_offset 160\n"
	".cfi_offset x29, -160\n"
	".cfi_offset x30, -152\n"
	"	mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"	stp x19, x20, [sp, 16]\n"
	".cfi_offset x19, -144\n"
	".cfi_offset x20, -136\n"
	"	pi_move_arguments stp\n"
	"	mov x19, x16\n"
	"	mov x1, x16\n"
	"	bl pi_native_enter\n"
	"	mov x20, x0\n"
	"	pi_move_arguments ldp\n"
	/* The arguments on the stack are pushed again, so that it stays aligned. */
	"	ldr x9, [x19, 16]\n"
	"	add x10, x9, 1\n"
	"	and x10, x10, -2\n"
	"	sub sp, sp, x10, uxtx 3\n"
	"	add x10, x29, 160\n"
	"	b 2f\n"
	"1:	ldr x11, [x10, x9, lsl 3]\n"
	"	str x11, [sp, x9, lsl 3]\n"
	"2:	subs x9, x9, 1\n"
	"	b.hs 1b\n"
	"	ldr x9, [x19, 8]\n"
	"	blr x9\n"
	"	mov x19, x0\n"
	"	str d0, [x29, 96]\n"
	"	mov x0, x20\n"
	"	bl pi_native_exit\n"
	"	mov x0, x19\n"
	"	ldr d0, [x29, 96]\n"
	"	mov sp, x29\n"
	"	ldp x19, x20, [sp, 16]\n"
	"	ldp x29, x30, [sp], 160\n"
	".cfi_def_cfa sp, 0\n"
	".irp reg, x19, x20, x29, x30\n"
	".cfi_restore \\reg\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size pi_native_thunk, . - pi_native_thunk\n"
	".popsection");

void pi_native_write_stub(uint8_t stub[PI_STUB_SIZE], const struct pi_binding *binding)
{
	uint32_t words = (uint32_t)((const uint8_t *)binding - stub) / 4;
	/* adr x16, binding; ldr x17, [x16]; br x17 */
	const uint32_t code[] = { 0x10000010 | words << 5, 0xf9400211, 0xd61f0220 };

	memcpy(stub, code, sizeof(code));
}
