#include "sys/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/secret_names.h"
#include "base/secrets.h"
#include "base/util.h"
#include "sys/procfs.h"

/* The kernel's usual limit. A main class comes after the class path, however long that is. */
#define LONGEST_COMMAND (2 << 20)

/* The options of the Java launcher whose value is the next argument. */
static const char java_options_with_value[] =
	"-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules "
	"--limit-modules --add-exports --add-opens --add-reads --patch-module "
	"--enable-native-access --source -d --describe-module";

static const char *next(const char *argument)
{
	return argument + strlen(argument) + 1;
}

static bool is_among(const char *argument, const char *list)
{
	return pi_span_is_among((struct pi_span){ argument, argument + strlen(argument) }, list);
}

/* By convention: its last name begins with a capital, and its package has none. */
static bool is_class_name(const char *argument)
{
	size_t package = strspn(argument, "abcdefghijklmnopqrstuvwxyz0123456789_.");

	return package > 0 && argument[package - 1] == '.' &&
	       isupper((unsigned char)argument[package]);
}

/* Prints the main class, jar or module that a Java launcher's arguments name. */
static void print_main(char *text, size_t room, const char *argument, const char *end)
{
	const char *kind = "", *file = NULL;

	for (; argument < end; argument = next(argument)) {
		if (*argument == '@') {
			file = argument;
		} else if (is_among(argument, "-jar -m --module")) {
			kind = argument;
		} else if (is_among(argument, java_options_with_value)) {
			argument = next(argument) < end ? next(argument) : argument;
		} else if (*argument != '-' || strncmp(argument, "--module=", 9) == 0) {
			/* A file of arguments may have named the class, and then this is the
			 * application's. */
			if (file && !*kind && *argument != '-' && !is_class_name(argument))
				break;
			snprintf(text, room, "%s%s %s", *kind ? " " : "", kind, argument);
			return;
		}
	}
	if (file)
		snprintf(text, room, " %s", file);
}

static void keep_program(char text[PI_COMMAND_LINE_SIZE], const char *arguments, size_t length)
{
	const char *end = arguments + length, *second = next(arguments);
	/* A server may have written its title, with blanks between its words, over its
	 * arguments. */
	bool is_path = *arguments == '/' && second < end && *second;
	char kept[PI_COMMAND_LINE_SIZE];

	snprintf(kept, sizeof(kept), "%.*s", (int)strcspn(arguments, is_path ? "" : " "),
		 arguments);
	if (strcmp(basename(kept), "java") == 0)
		print_main(kept + strlen(kept), sizeof(kept) - strlen(kept), second, end);
	pi_mask_secrets(text, PI_COMMAND_LINE_SIZE, kept, strlen(kept));
}

static ssize_t read_arguments(char *arguments, size_t room, pid_t pid)
{
	return pid ? pi_procfs_read(arguments, room, "/proc/%d/cmdline", pid)
		   : pi_procfs_read(arguments, room, "/proc/self/cmdline");
}

bool pi_command_line_of(pid_t pid, enum pi_command_policy policy, char text[PI_COMMAND_LINE_SIZE])
{
	char beginning[PI_COMMAND_LINE_SIZE], *arguments = beginning;
	ssize_t got = read_arguments(beginning, sizeof(beginning), pid);
	PI_CLEANUP(free) char *all = NULL;

	if (got == sizeof(beginning) - 1 && policy != PI_COMMANDS_FULL &&
	    (all = malloc(LONGEST_COMMAND)))
		got = read_arguments(arguments = all, LONGEST_COMMAND, pid);
	*text = '\0';
	if (got <= 0)
		return false;

	size_t length = (size_t)got - (arguments[got - 1] == '\0');
	if (policy == PI_COMMANDS_MASKED) {
		pi_mask_secrets(text, PI_COMMAND_LINE_SIZE, arguments, length);
	} else if (policy == PI_COMMANDS_PROGRAM) {
		keep_program(text, arguments, length);
	} else {
		for (size_t i = 0; i < length; i++)
			text[i] = arguments[i] ?: ' ';
		text[length] = '\0';
	}
	return true;
}

void pi_command_line_print(enum pi_command_policy policy, char *const words[], FILE *to)
{
	size_t size = 1, length = 0;

	if (policy == PI_COMMANDS_FULL) {
		for (char *const *word = words; *word; word++)
			fprintf(to, word[1] ? "%s " : "%s", *word);
		return;
	}
	for (char *const *word = words; *word; word++)
		size += strlen(*word) + 1;

	PI_CLEANUP(free) char *arguments = malloc(size + PI_MASK_GROWTH * size);
	if (!arguments || !*words)
		return;
	for (char *const *word = words; *word; word++)
		length = (size_t)(stpcpy(arguments + length, *word) - arguments) + 1;
	pi_mask_secrets(arguments + size, PI_MASK_GROWTH * size, arguments, length - 1);
	fputs(arguments + size, to);
}
