#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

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
