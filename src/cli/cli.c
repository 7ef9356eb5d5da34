#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"

/* As a shell has them. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128
};

void pi_cli_vmessage(const char *format, va_list args)
{
	char text[4096];

	vsnprintf(text, sizeof(text), format, args);
	fputs("pinspect: ", stderr);
	pi_print_safe(stderr, text);
	fputc('\n', stderr);
}

void pi_cli_message(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pi_cli_vmessage(format, args);
	va_end(args);
}

void pi_cli_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pi_cli_vmessage(format, args);
	va_end(args);
	exit(PI_EXIT_FAILURE);
}

void pi_cli_warn(const char *text)
{
	pi_cli_message("warning: %s", text);
}

int pi_cli_status(int rc, const struct pi_err *err)
{
	if (rc < 0)
		pi_cli_message("%s", err->msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}

FILE *pi_cli_open_output(const char *path, struct pi_err *err)
{
	FILE *out = path ? fopen(path, "we") : stdout;

	if (!out)
		pi_err_set(err, "cannot write %s: %m", path);
	return out;
}

int pi_cli_close_output(FILE *out, const char *path)
{
	bool failed = out && (fflush(out) != 0 || ferror(out));

	if (failed)
		pi_cli_message("write to %s: %m", path ?: "standard output");
	if (out && path)
		fclose(out);
	return failed ? PI_EXIT_FAILURE : PI_EXIT_OK;
}

int pi_cli_exit_like(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	int number = WTERMSIG(wait_status);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* our core would replace the command's */
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	return EXIT_SIGNALLED + number;
}

int pi_cli_exec_status(int code)
{
	return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
