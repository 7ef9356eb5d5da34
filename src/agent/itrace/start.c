/* The two ways in: a call from PerfUtil, and being preloaded into a launched command. */
#include <cpuid.h>
#include <errno.h>

#include "agent/itrace/thread.h"

__attribute__((visibility("default"))) pi_itrace_start_function pinspect_itrace_start;

/* Our returns are jumps, which would leave a shadow stack behind. */
static bool has_shadow_stack(void)
{
	uint64_t pointer = 0;

	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer != 0;
}

static bool has_xsave(void)
{
	unsigned a, b, c, d;

	return __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE;
}

static int prepare(const char *path)
{
	static const uint8_t sample[] = { 0x48, 0x8d, 0x05, 0, 0, 0, 0 };

	if (has_shadow_stack() || !has_xsave())
		return -ENOTSUP;
	/* Zydis binds its calls of libc now, and not in the middle of the program's loader. */
	pi_instruction_shape(sample, sizeof(sample));
	return pi_trace_open(path);
}

int pinspect_itrace_start(const char *path)
{
	if (pi_thread_self())
		return -EBUSY;

	int rc = prepare(path);
	if (rc < 0)
		return rc;
	pi_enter();
	return pi_thread_self() ? 0 : -ENOMEM;
}

__attribute__((constructor)) static void start_if_launched(void)
{
	const char *path = secure_getenv(PI_ITRACE_VARIABLE);

	if (path && prepare(path) == 0)
		pi_enter();
}
