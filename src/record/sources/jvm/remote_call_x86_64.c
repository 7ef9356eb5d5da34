#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "record/sources/jvm/remote_call.h"
#include "sys/procfs.h"

#define RED_ZONE 128
#define SYSCALL_SIZE 2

/* What the kernel has in rax of a call that it will start again. */
#define ERESTARTSYS 512

/* What goes on the thread's stack. At a function's entry the return address is at an odd word. */
struct frame {
	uint64_t padding;
	uint64_t restorer;
	ucontext_t context; /* begins as the kernel's does */
	_Alignas(64) struct user_fpregs_struct floats;
	char text[PATH_MAX];
};

uint64_t pi_remote_find_restorer(struct pi_process *process PI_UNUSED,
				 const struct pi_mapping *libc)
{
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	static const char code[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	struct pi_symbol near;
	uint8_t bytes[4096];

	/* The code has no exported name, but lies just before the function that installs it. */
	if (!pi_elf_find_symbol(libc->module->elf, "__libc_sigaction", &near) ||
	    !pi_elf_read(libc->module->elf, near.address - sizeof(bytes), bytes, sizeof(bytes)))
		return 0;

	const uint8_t *found = memmem(bytes, sizeof(bytes), code, sizeof(code) - 1);
	return found ? libc->bias + near.address - sizeof(bytes) + (uint64_t)(found - bytes) : 0;
}

/* A shadow stack would refuse the return. */
static bool has_shadow_stack(pid_t tid)
{
	char status[16384];

	pi_procfs_read(status, sizeof(status), "/proc/%d/status", tid);
	return strstr(status, "shstk") != NULL;
}

/* The state in which the thread makes its system call again. */
static void save_context(const struct user_regs_struct *regs, mcontext_t *to)
{
	const unsigned long long values[] = {
		[REG_R8] = regs->r8,
		[REG_R9] = regs->r9,
		[REG_R10] = regs->r10,
		[REG_R11] = regs->r11,
		[REG_R12] = regs->r12,
		[REG_R13] = regs->r13,
		[REG_R14] = regs->r14,
		[REG_R15] = regs->r15,
		[REG_RDI] = regs->rdi,
		[REG_RSI] = regs->rsi,
		[REG_RBP] = regs->rbp,
		[REG_RBX] = regs->rbx,
		[REG_RDX] = regs->rdx,
		[REG_RAX] = regs->orig_rax,
		[REG_RCX] = regs->rcx,
		[REG_RSP] = regs->rsp,
		[REG_EFL] = regs->eflags,
		[REG_RIP] = regs->rip - SYSCALL_SIZE,
		[REG_CSGSFS] = regs->cs | regs->ss << 48,
	};

	memcpy(to->gregs, values, sizeof(values));
}

int pi_remote_redirect(struct pi_memory *memory, const struct pi_remote_call *call)
{
	struct frame frame = { .restorer = call->restorer,
			       .context.uc_stack.ss_flags = PI_BAD_STACK_FLAGS };
	struct user_regs_struct regs;
	pid_t tid = call->tid;

	if (has_shadow_stack(tid))
		return -ENOTSUP;
	if (ptrace(PTRACE_GETREGS, tid, 0, &regs) < 0 ||
	    ptrace(PTRACE_GETFPREGS, tid, 0, &frame.floats) < 0 ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &frame.context.uc_sigmask) < 0)
		return -errno;
	if (regs.orig_rax != SYS_futex || regs.rax != (unsigned long long)-ERESTARTSYS ||
	    regs.rsp != call->sp)
		return -EAGAIN;

	uint64_t address = (regs.rsp - RED_ZONE - sizeof(frame)) & -_Alignof(struct frame);
	save_context(&regs, &frame.context.uc_mcontext);
	frame.context.uc_mcontext.fpregs = (fpregset_t)(address + offsetof(struct frame, floats));
	/* The kernel would look here for the size of further state, which no call preserves. */
	memset(frame.floats.padding, 0, sizeof(frame.floats.padding));
	if (!memccpy(frame.text, call->text, '\0', sizeof(frame.text)))
		return -ENAMETOOLONG;
	if (!pi_memory_write(memory, address, &frame, sizeof(frame)))
		return -EFAULT;

	regs.rip = call->function;
	regs.rsp = address + offsetof(struct frame, restorer);
	regs.rdi = address + offsetof(struct frame, text);
	regs.rsi = call->number;
	regs.rax = 0;
	regs.orig_rax = ULLONG_MAX;
	return ptrace(PTRACE_SETREGS, tid, 0, &regs) < 0 ? -errno : 0;
}
