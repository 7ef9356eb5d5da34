#include "record/itrace/tracee.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/thread_state.h"

#define TRAP_FLAG 0x100
#define SYSCALL_LENGTH 2
#define USER_CODE 0x33

/* The kernel's own results, which it turns into a restart or EINTR (include/linux/errno.h). */
enum {
	RESTART_SYS = 512,
	RESTART_NO_INTERRUPT,
	RESTART_NO_HANDLER,
	RESTART_BLOCK = 516
};

static long error_of(const struct user_regs_struct *regs)
{
	return (long)regs->orig_rax >= 0 ? -(long)regs->rax : 0;
}

static bool is_restarted(long error)
{
	return (error >= RESTART_SYS && error <= RESTART_NO_HANDLER) || error == RESTART_BLOCK;
}

bool pi_tracee_read(pid_t tid, struct pi_tracee_state *state)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, tid, 0, &regs) < 0 || regs.cs != USER_CODE)
		return false;
	/* After popf or iret the kernel takes the flag for the program's own, and leaves it set. */
	if (regs.eflags & TRAP_FLAG)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.eflags),
		       regs.eflags & ~TRAP_FLAG);
	*state = (struct pi_tracee_state){ regs.rip, regs.rsp, regs.rax, error_of(&regs) == EINTR,
					   is_restarted(error_of(&regs)) };
	return true;
}

/* True for calls that fail with EINTR even when no handler runs (signal(7)), having done
 * nothing. */
static bool fails_needlessly(const struct user_regs_struct *regs)
{
	static const long calls[] = {
		SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2,   SYS_rt_sigtimedwait,
		SYS_semop,	SYS_semtimedop,	 SYS_io_getevents,   SYS_accept,
		SYS_accept4,	SYS_recvfrom,	 SYS_recvmsg,	     SYS_recvmmsg,
		SYS_sendto,	SYS_sendmsg,	 SYS_read,	     SYS_write,
		SYS_readv,	SYS_writev,	 SYS_sendmmsg,	     SYS_sendfile,
		SYS_splice,	SYS_connect,	 SYS_io_uring_enter,
	};

	for (size_t i = 0; error_of(regs) == EINTR && i < sizeof(calls) / sizeof(*calls); i++)
		if ((long)regs->orig_rax == calls[i])
			return true;
	return false;
}

void pi_tracee_hide_interruption(pid_t tid)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, tid, 0, &regs) == 0 && regs.cs == USER_CODE &&
	    fails_needlessly(&regs))
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
		       (long)-RESTART_NO_HANDLER);
}

void pi_tracee_hide_trap_flag(pid_t tid, uint64_t sp)
{
	errno = 0;

	long flags = ptrace(PTRACE_PEEKDATA, tid, sp, 0);
	if (errno == 0)
		ptrace(PTRACE_POKEDATA, tid, sp, flags & ~TRAP_FLAG);
}

bool pi_tracee_set_breakpoint(pid_t tid, uint64_t address)
{
	return (!address ||
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[0]), address) == 0) &&
	       ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[7]),
		      (long)(address != 0)) == 0;
}

static int send_to(pid_t tid, uint64_t entrance)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, tid, 0, &regs) < 0)
		return -errno;
	/* The restart that the kernel would have made is then made by translated code. */
	if (is_restarted(error_of(&regs)) || fails_needlessly(&regs)) {
		regs.rax = error_of(&regs) == RESTART_BLOCK ? SYS_restart_syscall : regs.orig_rax;
		regs.rip -= SYSCALL_LENGTH;
	}
	regs.orig_rax = (uint64_t)-1;
	regs.rsp -= PI_RED_ZONE + sizeof(regs.rip);
	if (ptrace(PTRACE_POKEDATA, tid, regs.rsp, regs.rip) < 0)
		return -errno;
	regs.rip = entrance;
	return ptrace(PTRACE_SETREGS, tid, 0, &regs) < 0 ? -errno : 0;
}

int pi_tracee_divert(pid_t tid, uint64_t entrance)
{
	int status;

	if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0)
		return -errno;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	for (;;) {
		if (TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) < 0 || !WIFSTOPPED(status))
			return -ESRCH;
		if (status >> 16 == PTRACE_EVENT_STOP)
			break;
		/* A signal came first. Its handler must find the thread where it was. */
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		ptrace(PTRACE_CONT, tid, 0, (long)WSTOPSIG(status));
	}

	int rc = send_to(tid, entrance);
	ptrace(PTRACE_DETACH, tid, 0, 0);
	return rc;
}
