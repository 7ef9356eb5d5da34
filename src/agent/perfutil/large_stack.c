#include "agent/perfutil/large_stack.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* For our deepest call, which goes through the dynamic loader, and a signal handler on top. */
#define ENOUGH (128 << 10)

/* As large as any page. */
#define GUARD (64 << 10)

struct loan {
	char guard[GUARD];
	char stack[2 * ENOUGH];
	ucontext_t caller, callee;
	const struct pi_work *work;
	struct pi_err *err;
	int rc;
};

/* The calling thread's own stack. It is empty if libc could not tell. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	uintptr_t low;
	size_t size;
} own;

static void find_own_stack(void)
{
	pthread_attr_t attributes;
	void *low;

	if (pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if (pthread_attr_getstack(&attributes, &low, &own.size) == 0)
		own.low = (uintptr_t)low;
	pthread_attr_destroy(&attributes);
}

/* False also on the stack of a coroutine, whose size nobody tells. */
static bool has_enough(void)
{
	if (!own.low)
		find_own_stack();

	size_t left = (uintptr_t)__builtin_frame_address(0) - own.low;
	return left >= ENOUGH && left < own.size;
}

static int run(const struct pi_work *work, struct pi_err *err)
{
	typedef int function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
	uintptr_t words[PI_WORK_ARGUMENTS + 1] = { 0 };

	memcpy(words, work->arguments, sizeof(work->arguments));
	words[work->count] = (uintptr_t)err;
	return ((function *)work->function)(words[0], words[1], words[2], words[3], words[4]);
}

static void run_borrowed(struct loan *loan)
{
	loan->rc = run(loan->work, loan->err);
}

int pi_run_on_large_stack(const struct pi_work *work, struct pi_err *err)
{
	if (has_enough())
		return run(work, err);

	struct loan *loan = mmap(NULL, sizeof(*loan), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (loan == MAP_FAILED)
		return pi_fail(err, ENOMEM, "out of memory");
	mprotect(loan->guard, sizeof(loan->guard), PROT_NONE);
	loan->work = work;
	loan->err = err;
	getcontext(&loan->callee);
	loan->callee.uc_stack = (stack_t){ .ss_sp = loan->stack, .ss_size = sizeof(loan->stack) };
	loan->callee.uc_link = &loan->caller;
	/* glibc passes a whole pointer on 64-bit CPUs. */
	makecontext(&loan->callee, (void (*)(void))run_borrowed, 1, loan);
	swapcontext(&loan->caller, &loan->callee);

	int rc = loan->rc;
	munmap(loan, sizeof(*loan));
	return rc;
}
