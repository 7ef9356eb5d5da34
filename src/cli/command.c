#include "cli/command.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/help.h"

/* Results of getopt_long(). A long option gives FIRST_ROW plus its row. */
#define OPERAND 1
#define FIRST_ROW 256
#define SEPARATORS ", \t\r\n"

static const char *running = "";

void pi_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pi_cli_vmessage(format, args);
	va_end(args);
	fprintf(stderr, "Try 'pinspect %s%s--help'.\n", running, *running ? " " : "");
	exit(PI_EXIT_USAGE);
}

void pi_take_each(const char *list, void (*take)(const char *item))
{
	PI_CLEANUP(free) char *copy = strdup(list);

	if (!copy)
		pi_cli_fail("out of memory");

	char *rest, *item = strtok_r(copy, SEPARATORS, &rest);
	do
		take(item ?: "");
	while ((item = strtok_r(NULL, SEPARATORS, &rest)));
}

int pi_parse_pid(const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (end[strspn(end, " \t\r\n")] || pid < 1 || pid > INT32_MAX)
		pi_usage_error("'%s' is not a process id", text);
	return (int)pid;
}

static size_t add_rows(const struct pi_option *row, const struct pi_option **rows, size_t count)
{
	for (; row && (row->name || row->help || row->group); row++) {
		assert(count < PI_MAX_OPTIONS);
		rows[count] = row;
		count = row->group ? add_rows(row->group, rows, count) : count + 1;
	}
	return count;
}

size_t pi_command_rows(const struct pi_command *command,
		       const struct pi_option *rows[PI_MAX_OPTIONS])
{
	return add_rows(command->options, rows, 0);
}

static int parse_choice(const struct pi_option *option, const char *text, struct pi_err *err)
{
	char names[200] = "";

	for (const char *const *name = option->choices; *name; name++) {
		*option->choice = (unsigned)(name - option->choices);
		if (strcasecmp(text, *name) == 0)
			return 0;
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 !*names   ? ""
			 : name[1] ? ", "
				   : " or ",
			 *name);
	}
	if (strcasecmp(option->name, option->value) == 0)
		return pi_fail(err, EINVAL, "unknown %s '%s'; try %s", option->name, text, names);
	if (!option->choices[2])
		return pi_fail(err, EINVAL, "'%s' is neither %s nor %s", text, option->choices[0],
			       option->choices[1]);
	return pi_fail(err, EINVAL, "'%s' is not %s", text, names);
}

static void take_option(const struct pi_option *option, char *text)
{
	struct pi_err err;

	if (option->given)
		*option->given = true;
	if (option->text)
		*option->text = text;
	if ((option->count && pi_parse_count(text, option->count, &err) < 0) ||
	    (option->duration && pi_parse_duration(text, option->duration, &err) < 0) ||
	    (option->size && pi_parse_size(text, option->size, &err) < 0) ||
	    (option->percent && pi_parse_percent(text, option->percent, &err) < 0) ||
	    (option->choice && parse_choice(option, text, &err) < 0))
		pi_usage_error("--%s: %s", option->name, err.msg);
	if (option->take)
		option->take(text);
}

/* Explains why getopt_long() gave '?' or ':'. */
static void refuse_option(int result, const char *word)
{
	char letter[] = { '-', (char)optopt, '\0' };
	bool is_long = strncmp(word, "--", 2) == 0;

	if (result == ':')
		pi_usage_error("%s needs a value", is_long ? word : letter);
	if (optopt != 0 && is_long && strchr(word, '='))
		pi_usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
	pi_usage_error("unknown option %s", optopt == 0 ? word : letter);
}

int pi_command_run(const struct pi_command *command, int argc, char **argv)
{
	const struct pi_option *rows[PI_MAX_OPTIONS], *by_code[FIRST_ROW + PI_MAX_OPTIONS] = { 0 };
	struct option known[PI_MAX_OPTIONS + 2] = { { "help", no_argument, NULL, 'h' } };
	char letters[2 * PI_MAX_OPTIONS + 4];
	char *end = stpcpy(letters, command->take_operand		  ? "-:h"
				    : command->syntax == PI_OPTIONS_FIRST ? "+:h"
									  : ":h");

	running = command->name;
	if (command->syntax == PI_OPTIONS_OWN)
		return command->run(argv + 1);
	for (size_t i = 0, count = pi_command_rows(command, rows), used = 1; i < count; i++) {
		const struct pi_option *row = rows[i];
		int kind = !row->value		? no_argument
			   : *row->value == '[' ? optional_argument
						: required_argument;
		if (!row->name)
			continue;
		known[used++] = (struct option){ row->name, kind, NULL, FIRST_ROW + (int)i };
		by_code[FIRST_ROW + i] = by_code[(int)row->letter] = row;
		if (row->letter)
			end += sprintf(end, row->value ? "%c:" : "%c", row->letter);
	}
	for (int code; (code = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
		if (code == 'h')
			return pi_print_help(command);
		if (code == OPERAND && command->take_operand)
			command->take_operand(optarg);
		else if (by_code[code])
			take_option(by_code[code], optarg);
		else
			refuse_option(code, argv[optind - 1]);
	}
	while (command->take_operand && optind < argc)
		command->take_operand(argv[optind++]);
	return command->run(argv + optind);
}
