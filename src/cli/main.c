#include <string.h>

#include "base/util.h"
#include "cli/cli.h"
#include "cli/help.h"
#include "protocol/asprof.h"
#include "read/symbols/decompress.h"
#include "sys/heap.h"

static const struct pi_command *const commands[] = {
	&pi_record_command, &pi_top_command,	&pi_explain_command, &pi_report_command,
	&pi_view_command,   &pi_diff_command,	&pi_export_command,  &pi_info_command,
	&pi_dump_command,   &pi_push_command,	&pi_swtrace_command, &pi_ptt_command,
	&pi_cpi_command,    &pi_ai_command,	&pi_rmss_command,    &pi_rtdriver_command,
	&pi_hdump_command,  &pi_doctor_command,
};

/* pinspect itself, whose help has the commands as its terms. */
static const struct pi_command *overview(void)
{
	static struct pi_option rows[PI_COUNT(commands) + 4] = {
		{ .help = "Commands:" },
		[PI_COUNT(commands) + 1] = { .value = "help",
					     "show this text, or a command's options" },
		{ .help = "'pinspect COMMAND --help' lists a command's options; --version shows "
			  "the version." },
	};
	static const struct pi_command command = {
		"",
		"profile Java and native programs",
		.usage = "pinspect COMMAND [OPTION...]",
		.description = "Shows where the time goes in Java and native programs.",
		.examples = "pinspect record -- java -jar app.jar\npinspect report\npinspect view",
		.options = rows,
	};

	for (size_t i = 0; i < PI_COUNT(commands); i++)
		rows[i + 1] =
			(struct pi_option){ .value = commands[i]->name, commands[i]->summary };
	return &command;
}

static const struct pi_command *find(const char *name)
{
	for (size_t i = 0; i < PI_COUNT(commands); i++)
		if (strcmp(name, commands[i]->name) == 0)
			return commands[i];
	pi_usage_error("unknown %s '%s'", *name == '-' ? "option" : "command", name);
}

static int list_commands(void)
{
	for (const struct pi_option *row = overview()->options + 1; row->value; row++)
		printf("%s:%s\n", row->value, row->help);
	return PI_EXIT_OK;
}

/* --manual is for the build, --complete for the shells' scripts, and --asprof for our library. */
static int run(int argc, char **argv)
{
	if (argc == 0) {
		stdout = stderr;
		pi_print_help(overview());
		return PI_EXIT_USAGE;
	}
	if (!strcmp(*argv, "help") || !strcmp(*argv, "--help") || !strcmp(*argv, "-h"))
		return pi_print_help(argc > 1 && strcmp(argv[1], "--help") != 0 &&
						     strcmp(argv[1], "help") != 0
					     ? find(argv[1])
					     : overview());
	if (!strcmp(*argv, "--manual"))
		return pi_print_manual(argc > 1 ? find(argv[1]) : overview());
	if (!strcmp(*argv, "--complete"))
		return argc < 4 ? list_commands()
				: pi_print_completions(find(argv[1]), argv[2], argv[3]);
	if (!strcmp(*argv, PI_ASPROF_OPTION) && argc > 2)
		return pi_cli_write_asprof(argv[1], argv + 2);
	if (!strcmp(*argv, "--version")) {
		puts("pinspect " PI_VERSION);
		return PI_EXIT_OK;
	}
	return pi_command_run(find(*argv), argc, argv);
}

int main(int argc, char **argv)
{
	/* A message is then one write, which a profiled program's output cannot split. */
	setvbuf(stderr, NULL, _IOLBF, 0);

	pi_heap_use_huge_pages();
	pi_elf_decompressor = pi_decompress;

	int status = run(argc - 1, argv + 1);
	return status ?: pi_cli_close_output(stdout, NULL);
}
