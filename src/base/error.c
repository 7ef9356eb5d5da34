#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pi_err_set(struct pi_err *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->msg, sizeof(err->msg), format, args);
	va_end(args);
}

void pi_err_prefix(struct pi_err *err, const char *format, ...)
{
	struct pi_err cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->msg, sizeof(err->msg), format, args);
	va_end(args);

	size_t used = strlen(err->msg);
	size_t room = sizeof(err->msg) - used;
	if (room > 3)
		snprintf(err->msg + used, room, ": %.*s", (int)(room - 3), cause.msg);
}
