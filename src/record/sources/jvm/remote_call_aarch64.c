#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "record/sources/jvm/remote_call.h"

#define SYSTEM_CALL 0xd4000001 /* svc 0 */

/* NT_ARM_GCS of Linux 6.13. Its first word has the features that are on. */
#define GUARDED_STACK_REGISTERS 0x410

/* What goes on the thread's stack. It begins as the kernel's rt_sigframe does. */
struct frame {
	siginfo_t info;
	ucontext_t context;
	char text[PATH_MAX];
};

uint64_t pi_remote_find_restorer(struct pi_process *process,
				 const struct pi_mapping *libc PI_UNUSED)
{
	const struct pi_mapping *vdso = pi_process_find_module(process, "[vdso]");
	struct pi_symbol symbol;

	return vdso && pi_elf_find_symbol(vdso->module->elf, "__kernel_rt_sigreturn", &symbol)
		       ? vdso->bias + symbol.address
		       : 0;
}

static bool get_registers(pid_t tid, long set, void *to, size_t size)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ to, size }) == 0;
}

/* A guarded control stack would refuse the return. */
static bool has_guarded_stack(pid_t tid)
{
	uint64_t state[3];

	return get_registers(tid, GUARDED_STACK_REGISTERS, state, sizeof(state)) && state[0] != 0;
}

/* No call preserves more of the vector registers than this. */
static void save_context(const struct user_regs_struct *regs,
			 const struct user_fpsimd_struct *floats, mcontext_t *to)
{
	struct fpsimd_context saved = { .head = { FPSIMD_MAGIC, sizeof(saved) },
					.fpsr = floats->fpsr,
					.fpcr = floats->fpcr };

	memcpy(to->regs, regs->regs, sizeof(to->regs));
	to->sp = regs->sp;
	to->pc = regs->pc;
	to->pstate = regs->pstate;
	memcpy(saved.vregs, floats->vregs, sizeof(saved.vregs));
	memcpy(to->__reserved, &saved, sizeof(saved));
}

int pi_remote_redirect(struct pi_memory *memory, const struct pi_remote_call *call)
{
	struct frame frame = { .context.uc_stack.ss_flags = PI_BAD_STACK_FLAGS };
	struct user_fpsimd_struct floats;
	struct user_regs_struct regs;
	pid_t tid = call->tid;

	if (has_guarded_stack(tid))
		return -ENOTSUP;
	if (!get_registers(tid, NT_PRSTATUS, &regs, sizeof(regs)) ||
	    !get_registers(tid, NT_FPREGSET, &floats, sizeof(floats)) ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &frame.context.uc_sigmask) < 0)
		return -errno;
	/* The kernel has already set the thread back to make its system call again. */
	if (regs.regs[8] != SYS_futex || regs.sp != call->sp ||
	    pi_memory_number(memory, regs.pc, 4) != SYSTEM_CALL)
		return -EAGAIN;

	uint64_t address = (regs.sp - sizeof(frame)) & -_Alignof(struct frame);
	save_context(&regs, &floats, &frame.context.uc_mcontext);
	if (!memccpy(frame.text, call->text, '\0', sizeof(frame.text)))
		return -ENAMETOOLONG;
	if (!pi_memory_write(memory, address, &frame, sizeof(frame)))
		return -EFAULT;

	regs.pc = call->function;
	regs.sp = address;
	regs.regs[0] = address + offsetof(struct frame, text);
	regs.regs[1] = call->number;
	regs.regs[PI_LR] = call->restorer;
	return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
		      &(struct iovec){ &regs, sizeof(regs) }) < 0
		       ? -errno
		       : 0;
}
