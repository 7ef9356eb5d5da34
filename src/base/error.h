/* error.h: a failure's message for the person. The caller owns it, so failing never allocates. */
#ifndef PI_BASE_ERROR_H
#define PI_BASE_ERROR_H

#include <errno.h>

struct pi_err {
	char msg[1024];
};

__attribute__((format(printf, 2, 3))) void pi_err_set(struct pi_err *err, const char *format, ...);
__attribute__((format(printf, 2, 3))) void pi_err_prefix(struct pi_err *err, const char *format,
							 ...);

/* Sets the message (%m works) and gives the negated code; a code of 0 counts as EIO. */
#define pi_fail(err, code, ...)                 \
	({                                      \
		int code_ = (code);             \
		pi_err_set((err), __VA_ARGS__); \
		code_ > 0 ? -code_ : -EIO;      \
	})

/* Puts the caller's context and ": " in front of the message, and gives rc. */
#define pi_wrap(err, rc, ...) (pi_err_prefix((err), __VA_ARGS__), (rc))

#endif
