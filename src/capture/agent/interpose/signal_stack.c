#include "capture/agent/interpose/signal_stack.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/util.h"
#include "capture/agent/agent.h"
#include "capture/agent/libc.h"

/* The program's SA_ONSTACK handlers run here too. Only pages that are touched take memory. */
#define STACK_SIZE ((size_t)128 << 10)

/* Each is two mappings, and a process may have only 65530. */
#define MAX_STACKS 4096

/* Room for a handler of the program's, and ours on top of it, without the kernel's frames. */
#define HANDLERS_ROOM 4096

/* Where the kernel does not tell the size of its frame. */
#define USUAL_FRAME 3584

static _Atomic unsigned stack_count;
static PI_THREAD_LOCAL stack_t ours;
static PI_THREAD_LOCAL stack_t pretended; /* what the program sees while ours is in use */

static bool is_roomy(const stack_t *stack)
{
	size_t frame = PI_MAX(getauxval(AT_MINSIGSTKSZ), USUAL_FRAME);

	return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= 2 * frame + HANDLERS_ROOM;
}

static void step_in_if_needed(void)
{
	stack_t current = { 0 };

	if (pi_syscall(SYS_sigaltstack, NULL, &current) == 0 && !is_roomy(&current) &&
	    pi_syscall(SYS_sigaltstack, &ours, NULL) == 0)
		pretended = current;
}

void pi_signal_stack_open(void)
{
	size_t guard = getauxval(AT_PAGESZ);
	long low = -1;

	if (++stack_count <= MAX_STACKS)
		low = pi_syscall(SYS_mmap, NULL, guard + STACK_SIZE, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (low < 0) {
		stack_count--;
		return;
	}
	pi_syscall(SYS_mprotect, low, guard, PROT_NONE);
	ours = (stack_t){ .ss_sp = (char *)low + guard, .ss_size = STACK_SIZE };
	step_in_if_needed();
}

void pi_signal_stack_close(void)
{
	size_t guard = getauxval(AT_PAGESZ);
	stack_t current = { 0 };

	if (!ours.ss_sp || pi_syscall(SYS_sigaltstack, NULL, &current) < 0 ||
	    (current.ss_sp == ours.ss_sp && pi_syscall(SYS_sigaltstack, &pretended, NULL) < 0))
		return;
	pi_syscall(SYS_munmap, (char *)ours.ss_sp - guard, guard + STACK_SIZE);
	ours.ss_sp = NULL;
	stack_count--;
}

PI_EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
	bool changes = stack && ours.ss_sp && !pi_agent.sandboxed;
	uint64_t all = UINT64_MAX, mask = 0;

	/* The kernel judges the request, but no sample may come while a small stack is in place. */
	if (changes)
		pi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
	int result = pi_libc()->sigaltstack(stack, before);
	if (result == 0 && before && ours.ss_sp && before->ss_sp == ours.ss_sp) {
		int on_it = before->ss_flags & SS_ONSTACK;
		*before = pretended;
		if (!(pretended.ss_flags & SS_DISABLE))
			before->ss_flags |= on_it;
	}
	if (changes) {
		if (result == 0)
			step_in_if_needed();
		pi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	}
	return result;
}
