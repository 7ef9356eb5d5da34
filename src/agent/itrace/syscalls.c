#include "agent/itrace/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "agent/itrace/ranges.h"
#include "agent/itrace/ring.h"
#include "agent/itrace/signals.h"

/* The start of struct clone_args. */
struct clone_request {
	uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack;
};

/* The kernel reads the new mask before it finds that there is no such `how`. */
static bool is_readable(uint64_t address)
{
	return pi_syscall(SYS_rt_sigprocmask, -1, address & ~UINT64_C(7), 0, 8) == -EINVAL &&
	       address >= PI_ITRACE_PAGE;
}

size_t pi_copy_safely(void *to, const void *from, size_t size)
{
	uint64_t address = (uintptr_t)from;

	if (!is_readable(address))
		return 0;
	if (!is_readable(address + size - 1))
		size = PI_ITRACE_PAGE - address % PI_ITRACE_PAGE;
	memcpy(to, from, size);
	return size;
}

void pi_syscall_undo(struct pi_translated_thread *thread)
{
	thread->pc -= PI_SYSCALL_LENGTH;
	thread->cut = 1;
}

static bool finish(struct pi_translated_thread *thread, long result)
{
	thread->regs[RAX] = (uint64_t)result;
	thread->regs[RCX] = thread->pc;
	thread->regs[R11] = thread->flags;
	return false;
}

static long make_call(const struct pi_translated_thread *thread)
{
	const uint64_t *r = thread->regs;

	return pi_syscall(r[RAX], r[RDI], r[RSI], r[RDX], r[R10], r[R8], r[R9]);
}

static bool send_to(struct pi_translated_thread *thread, const uint8_t *gate)
{
	thread->next = pi_gate(thread, gate);
	return true;
}

static bool change_memory(struct pi_translated_thread *thread)
{
	uint64_t start = thread->regs[RDI], size = thread->regs[RSI];

	if (thread->regs[RAX] != SYS_mprotect && pi_ranges_overlap(thread, start, size))
		pi_ring_wait_for_recorder(thread);

	long result = make_call(thread);
	pi_threads_forget_range(start, size);
	return finish(thread, result);
}

static bool fork_process(struct pi_translated_thread *thread)
{
	pi_thread_mask(thread);
	finish(thread, make_call(thread));
	if (thread->regs[RAX] == 0 && !pi_thread_after_fork(thread))
		pi_thread_depart(thread);
	return false;
}

/* Lets the recorder tell when the new program does not arrive, and why. */
static void announce_program(struct pi_itrace_pool *pool)
{
	uint32_t user = (uint32_t)pi_syscall(SYS_geteuid);

	pool->started++;
	if (user != pool->owner && user != 0)
		pool->other_user = user;
}

static bool clone_task(struct pi_translated_thread *thread, uint64_t flags, uint64_t stack)
{
	struct pi_itrace_pool *pool = thread->trace->pool;

	if (!(flags & CLONE_VM) && !stack && !(flags & (CLONE_VFORK | CLONE_SETTLS)))
		return fork_process(thread);
	/* A child of vfork() would share our state, so it runs untraced until its exec. */
	if (flags & CLONE_VFORK)
		announce_program(pool);
	thread->child_entry =
		flags & CLONE_THREAD && pool->follows_threads ? pi_entrance : pi_bypass;
	thread->child_pending = flags & CLONE_VM && !(flags & CLONE_VFORK);
	return send_to(thread, pi_gate_clone);
}

static _Noreturn void return_from_signal(struct pi_translated_thread *thread)
{
	ucontext_t *frame = pi_pointer(thread->regs[RSP]);
	greg_t *regs = frame->uc_mcontext.gregs;

	pi_thread_mask(thread);
	thread->masked = false;
	pi_ring_put(thread, PI_WORD_RESUME);
	thread->pc = (uint64_t)regs[REG_RIP];
	regs[REG_RIP] = (greg_t)pi_gate(thread, pi_gate_enter);
	pi_return_from_signal(frame);
}

bool pi_syscall_begin(struct pi_translated_thread *thread)
{
	const uint64_t *r = thread->regs;
	struct clone_request request;

	/* The thread is still here, so that failed. */
	if (thread->called_exec)
		thread->trace->pool->started--;
	thread->called_exec = r[RAX] == SYS_execve || r[RAX] == SYS_execveat;
	if (thread->called_exec)
		announce_program(thread->trace->pool);
	switch (r[RAX]) {
	case SYS_rt_sigreturn:
		return_from_signal(thread);
	case SYS_rt_sigaction:
		pi_thread_mask(thread);
		return finish(thread, pi_signals_change((long)r[RDI], pi_pointer(r[RSI]),
							pi_pointer(r[RDX]), r[R10]));
	case SYS_mmap:
		return r[R10] & MAP_FIXED ? change_memory(thread)
					  : send_to(thread, pi_gate_syscall);
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return change_memory(thread);
	case SYS_fork:
		return fork_process(thread);
	case SYS_vfork:
		return clone_task(thread, CLONE_VM | CLONE_VFORK, 0);
	case SYS_clone:
		return clone_task(thread, r[RDI], r[RSI]);
	case SYS_clone3:
		if (pi_copy_safely(&request, pi_pointer(r[RDI]), sizeof(request)) ==
		    sizeof(request))
			return clone_task(thread, request.flags, request.stack);
		return send_to(thread, pi_gate_syscall);
	case SYS_getpid:
		if (r[RDI] == PI_ITRACE_STOP_NOW && !thread->trace->pool->follows_processes)
			thread->trace->pool->stopped = true;
		return finish(thread, make_call(thread));
	case SYS_exit:
		pi_thread_exit(thread, r[RDI]);
	case SYS_exit_group:
	case SYS_execve:
	case SYS_execveat:
	case SYS_kill:
	case SYS_tgkill:
		/* The process may be gone afterwards. */
		pi_ring_wait_for_recorder(thread);
		return send_to(thread, pi_gate_syscall);
	default:
		return send_to(thread, pi_gate_syscall);
	}
}
