/* Ends sampling before the program installs a seccomp filter that could kill it for our calls. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/uio.h>

#include "base/seccomp_filter.h"
#include "base/util.h"
#include "capture/agent/agent.h"
#include "capture/agent/libc.h"
#include "capture/agent/link.h"
#include "capture/agent/snapshot.h"
#include "capture/agent/trigger.h"

static const long our_calls[] = {
	SYS_clock_getres,
	SYS_clock_gettime,
	SYS_close,
	SYS_faccessat,
	SYS_fcntl,
	SYS_ftruncate,
	SYS_futex,
	SYS_getpid,
	SYS_getppid,
	SYS_gettid,
	SYS_ioctl,
	SYS_kill,
	SYS_madvise,
	SYS_memfd_create,
	SYS_mmap,
	SYS_mprotect,
	SYS_munmap,
	SYS_newfstatat,
	SYS_getuid,
	SYS_getgid,
	SYS_openat,
	SYS_perf_event_open,
	SYS_prctl,
	SYS_pread64,
	SYS_prlimit64,
	SYS_process_vm_readv,
	SYS_rt_sigaction,
	SYS_rt_sigprocmask,
	SYS_rt_sigqueueinfo,
	SYS_rt_sigreturn,
	SYS_rt_sigtimedwait,
	SYS_rt_tgsigqueueinfo,
	SYS_sendmsg,
	SYS_setsockopt,
	SYS_sigaltstack,
	SYS_shmat,
	SYS_shmctl,
	SYS_shmget,
	SYS_socket,
	SYS_timer_create,
	SYS_timer_delete,
	SYS_timer_settime,
};

static bool lets_us_sample(const struct sock_fprog *filter)
{
	for (size_t i = 0; i < PI_COUNT(our_calls); i++)
		if (!pi_seccomp_is_harmless(filter->filter, filter->len, our_calls[i]))
			return false;
	return true;
}

static void before_filter(bool strict, const struct sock_fprog *filter)
{
	/* Libraries pass NULL to learn which flags the kernel knows. */
	if (!pi_agent.pool || pi_agent.sandboxed ||
	    (!strict && (!filter || lets_us_sample(filter))))
		return;
	/* A child of vfork() must not switch its parent off. */
	if (pi_syscall(SYS_getpid) != pi_agent.pid)
		return;
	pi_triggers_stop();
	pi_agent.pool->trouble |= PI_TROUBLE_SECCOMP;
	pi_link_wait_for_drain();
	pi_agent.sandboxed = true;
}

static void before_prctl(const long *arguments)
{
	if ((int)arguments[0] == PR_SET_SECCOMP)
		before_filter(arguments[1] == SECCOMP_MODE_STRICT,
			      (const struct sock_fprog *)arguments[2]);
}

PI_EXPORT int prctl(int option, ...)
{
	long arguments[5] = { option };
	va_list list;

	va_start(list, option);
	for (size_t i = 1; i < PI_COUNT(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);

	if (!pi_libc_is_found())
		return (int)pi_libc_result(pi_syscall(SYS_prctl, option, arguments[1], arguments[2],
						      arguments[3], arguments[4]));
	before_prctl(arguments);
	int result =
		pi_libc()->prctl(option, arguments[1], arguments[2], arguments[3], arguments[4]);
	if (option == PR_SET_NAME)
		pi_snapshot_names_changed();
	return result;
}

PI_EXPORT long syscall(long number, ...)
{
	long arguments[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < PI_COUNT(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);

	if (!pi_libc_is_found())
		return pi_libc_result(pi_syscall(number, arguments[0], arguments[1], arguments[2],
						 arguments[3], arguments[4], arguments[5]));
	unsigned operation = (unsigned)arguments[0];
	if (number == SYS_prctl)
		before_prctl(arguments);
	else if (number == SYS_seccomp && operation <= SECCOMP_SET_MODE_FILTER)
		before_filter(operation == SECCOMP_SET_MODE_STRICT && arguments[1] == 0,
			      (const struct sock_fprog *)arguments[2]);
	return pi_libc()->syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
				  arguments[4], arguments[5]);
}
