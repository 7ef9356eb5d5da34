#include "cli/help.h"

#include <string.h>

#include "cli/cli.h"

#define WIDTH 90
#define HELP_COLUMN 26

static bool as_roff;

static void put_text(const char *text, size_t length)
{
	for (; length > 0; length--, text++) {
		if (as_roff && (*text == '-' || *text == '\'' || *text == '\\'))
			fputs(*text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : "\\e", stdout);
		else
			putchar(*text);
	}
}

/* Fills lines from `column` on, and indents those after the first as far. */
static void put_paragraph(const char *text, int column)
{
	fputs(as_roff ? "\\&" : "", stdout);
	for (int at = column; *text; text += *text == ' ') {
		int length = (int)strcspn(text, " ");
		if (at > column && at + 1 + length > WIDTH && !as_roff)
			at = printf("\n%*s", column, "") - 1;
		else if (at > column)
			at += printf(" ");
		put_text(text, (size_t)length);
		at += length;
		text += length;
	}
	putchar('\n');
}

static void put_lines(const char *first_prefix, const char *text)
{
	fputs(as_roff ? ".nf\n" : "", stdout);
	for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
		end = strchrnul(line, '\n');
		printf("%*s", as_roff ? 0 : (int)strlen(first_prefix),
		       as_roff	      ? "\\&"
		       : line == text ? first_prefix
				      : "");
		put_text(line, (size_t)(end - line));
		putchar('\n');
	}
	fputs(as_roff ? ".fi\n" : "", stdout);
}

static void put_term(int indent, const char *term, const char *help)
{
	int used = indent + (int)strlen(term);

	printf("%*s", as_roff ? 0 : indent, as_roff ? ".TP\n\\fB" : "");
	put_text(term, strlen(term));
	if (as_roff)
		puts("\\fR");
	else
		printf(used < HELP_COLUMN ? "%*s" : "\n%*s",
		       HELP_COLUMN - (used < HELP_COLUMN ? used : 0), "");
	put_paragraph(help, HELP_COLUMN);
}

static void put_option(const struct pi_option *option)
{
	const char *value = option->value ?: "", *name, *help;
	char letter[] = { '-', option->letter, ',', ' ', '\0' }, term[64];

	snprintf(term, sizeof(term), "%s--%s%s%s", option->letter ? letter : "", option->name,
		 *value && *value != '[' ? " " : "", value);
	put_term(option->letter ? 2 : 6, term, option->help);
	fputs(as_roff && option->list ? ".RS\n" : "", stdout);
	for (size_t i = 0; option->list && (name = option->list(i, &help)); i++)
		put_term(8, name, help);
	fputs(as_roff && option->list ? ".RE\n" : "", stdout);
}

int pi_print_help(const struct pi_command *command)
{
	const struct pi_option *rows[PI_MAX_OPTIONS];

	put_lines("Usage: ", command->usage);
	puts(as_roff ? ".SH DESCRIPTION" : "");
	put_paragraph(command->description, 0);
	for (size_t i = 0, count = pi_command_rows(command, rows); i < count; i++) {
		const struct pi_option *row = rows[i];
		if (!as_roff && (i == 0 || (!row->name && !row->value)))
			putchar('\n');
		if (row->name && row->help) {
			put_option(row);
		} else if (row->value) {
			put_term(2, row->value, row->help);
		} else if (row->help) {
			fputs(as_roff ? ".PP\n" : "", stdout);
			put_paragraph(row->help, 0);
		}
	}
	puts(as_roff			       ? ".SH EXAMPLES"
	     : strchr(command->examples, '\n') ? "\nExamples:"
					       : "\nExample:");
	put_lines("  ", command->examples);
	return PI_EXIT_OK;
}

int pi_print_manual(const struct pi_command *command)
{
	const char *dash = *command->name ? "\\-" : "";

	printf(".TH pinspect%s%s 1 \"\" \"pinspect " PI_VERSION "\" \"pinspect manual\"\n", dash,
	       command->name);
	printf(".SH NAME\npinspect%s%s \\- %s\n.SH SYNOPSIS\n", dash, command->name,
	       command->summary);
	as_roff = true;
	pi_print_help(command);
	printf(".SH SEE ALSO\n.BR pinspect%s (1)\n", *dash ? "" : "\\-record");
	return PI_EXIT_OK;
}

int pi_print_completions(const struct pi_command *command, const char *previous, const char *word)
{
	const struct pi_option *rows[PI_MAX_OPTIONS];
	const char *name, *help;

	if (*word == '-')
		puts("--help:show the options");
	for (size_t i = 0, count = pi_command_rows(command, rows); i < count; i++) {
		const struct pi_option *row = rows[i];
		if (!row->name || !row->help)
			continue;
		if (*word == '-')
			printf("--%s:%s\n", row->name, row->help);
		if (*word == '-' || *previous != '-' ||
		    (previous[1] == '-' ? strcmp(previous + 2, row->name) != 0
					: !row->letter || previous[1] != row->letter))
			continue;
		for (size_t value = 0; row->choices && row->choices[value]; value++)
			puts(row->choices[value]);
		for (size_t value = 0; row->list && (name = row->list(value, &help)); value++)
			printf("%s:%s\n", name, help);
	}
	return PI_EXIT_OK;
}
