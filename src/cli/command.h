/* command.h: a subcommand and its table of options. The table drives parsing, --help, the manual
 * page and shell completion. A process runs one subcommand, so the options set static variables. */
#ifndef PI_CLI_COMMAND_H
#define PI_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A row of the table, which ends with a zeroed row. A row without a name is only help: a paragraph,
 * or a term if it has a `value`. An option without help is for pinspect's own use. */
struct pi_option {
	const char *name;
	char letter;
	const char *value; /* as help shows it, or NULL for a flag; "[=FILE]" is optional */
	const char *help;

	/* Each of these that is set gets the value, in this order. */
	bool *given;
	const char **text;
	uint64_t *count, *duration, *size;
	double *percent;
	unsigned *choice; /* the index in `choices`, which ends with NULL */
	const char *const *choices;
	void (*take)(char *text);

	/* The values to list in help and to complete. Returns NULL after the last. */
	const char *(*list)(size_t index, const char **help);
	const struct pi_option *group; /* a shared table that stands in place of this row */
};

enum pi_syntax {
	PI_OPTIONS_ANYWHERE,
	PI_OPTIONS_FIRST, /* the operands are a command line */
	PI_OPTIONS_OWN,	  /* `run` gets every argument */
};

struct pi_command {
	const char *name, *summary;
	const char *usage, *description, *examples; /* the first and last have a line for each */
	const struct pi_option *options;
	enum pi_syntax syntax;
	/* If set, it gets the operands in their order among the options, and `run` gets none. */
	void (*take_operand)(char *text);
	int (*run)(char **operands); /* returns the exit status */
};

extern const struct pi_command pi_record_command, pi_top_command, pi_explain_command,
	pi_report_command, pi_view_command, pi_diff_command, pi_export_command, pi_info_command,
	pi_dump_command, pi_push_command, pi_swtrace_command, pi_ptt_command, pi_cpi_command,
	pi_ai_command, pi_rmss_command, pi_rtdriver_command, pi_hdump_command, pi_doctor_command;

#define PI_MAX_OPTIONS 64

/* Lists the rows with the groups opened. Returns their number. */
size_t pi_command_rows(const struct pi_command *command,
		       const struct pi_option *rows[PI_MAX_OPTIONS]);

/* Parses the arguments, of which the first is the command's name, and runs the command. */
int pi_command_run(const struct pi_command *command, int argc, char **argv);

/* Prints the message with a pointer to --help, and exits with PI_EXIT_USAGE. */
__attribute__((format(printf, 1, 2), noreturn)) void pi_usage_error(const char *format, ...);

/* Calls `take` for each item between commas or blanks, or with "" if there is none. */
void pi_take_each(const char *list, void (*take)(const char *item));

/* The positive process id in `text`, or a usage error. */
int pi_parse_pid(const char *text);

#endif
