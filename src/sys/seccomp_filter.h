/* seccomp_filter.h: what a seccomp filter would do to a system call. Async-signal-safe. */
#ifndef PI_SYS_SECCOMP_FILTER_H
#define PI_SYS_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

/* True only if, whatever the arguments, the filter allows the call on this CPU, logs it or makes it
 * fail with an errno. In doubt it is false. Takes one pass and under 2 KB of stack. */
bool pi_seccomp_is_harmless(const struct sock_filter *program, size_t length, long syscall_number);

#endif
