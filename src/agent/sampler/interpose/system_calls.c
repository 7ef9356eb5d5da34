/* prctl() and syscall(), by which a program does what our other wrappers would have seen. */
#include <linux/seccomp.h>
#include <stdarg.h>

#include "agent/sampler/interpose/actions.h"
#include "agent/sampler/interpose/sandbox.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/off_tick.h"
#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/signals.h"
#include "agent/sampler/snapshot.h"
#include "base/util.h"

static void before_prctl(const long *arguments)
{
	if ((int)arguments[0] == PR_SET_SECCOMP)
		pi_sandbox_before_filter(arguments[1] == SECCOMP_MODE_STRICT,
					 (const struct sock_fprog *)arguments[2]);
	/* A thread can use it for one purpose only, so we never resume. */
	if ((int)arguments[0] == PR_SET_SYSCALL_USER_DISPATCH) {
		pi_off_tick_suspend();
		pi_off_tick_stop();
	}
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
		pi_sandbox_before_filter(operation == SECCOMP_SET_MODE_STRICT && arguments[1] == 0,
					 (const struct sock_fprog *)arguments[2]);
	if (number == SYS_rt_sigaction && pi_signals_number() && arguments[3] == sizeof(uint64_t))
		return pi_libc_result(pi_actions_change_raw((int)arguments[0], (void *)arguments[1],
							    (void *)arguments[2]));
	if (number == SYS_sigaltstack && pi_signals_number())
		return sigaltstack((void *)arguments[0], (void *)arguments[1]);

	long result = pi_libc()->syscall(number, arguments[0], arguments[1], arguments[2],
					 arguments[3], arguments[4], arguments[5]);
	/* Afterwards, because some pass a bad address on purpose, to see whether it can be read. */
	if (number == SYS_rt_sigprocmask && result == 0 && arguments[1] && pi_reserved_signal())
		pi_raw_sigmask(SIG_UNBLOCK, pi_signal_bit(pi_reserved_signal()));
	return result;
}
