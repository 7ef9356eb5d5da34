#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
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

__attribute__((format(printf, 1, 0))) static void print_message(const char *format, va_list args)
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
	print_message(format, args);
	va_end(args);
}

int pi_cli_usage_error(const char *command, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
	fprintf(stderr, "Try 'pinspect %s%s--help'.\n", command, *command ? " " : "");
	return PI_EXIT_USAGE;
}

int pi_cli_bad_option(const char *command, int result, char **argv)
{
	const char *word = argv[optind - 1];
	char letter[] = { '-', (char)optopt, '\0' };
	bool is_long = strncmp(word, "--", 2) == 0;

	if (result == ':')
		return pi_cli_usage_error(command, "%s needs a value", is_long ? word : letter);
	if (optopt != 0 && is_long && strchr(word, '='))
		return pi_cli_usage_error(command, "%.*s takes no value", (int)strcspn(word, "="),
					  word);
	return pi_cli_usage_error(command, "unknown option %s", optopt == 0 ? word : letter);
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
