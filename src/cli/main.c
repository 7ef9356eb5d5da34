#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/cli.h"

static int show_help(int argc, char **argv);

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", pi_cmd_record, "run a command and sample it" },
	{ "report", pi_cmd_report, "print a profile: hottest functions, call tree, callers" },
	{ "view", pi_cmd_view, "open the report in a browser: findings, flame graph, timeline" },
	{ "diff", pi_cmd_diff, "say what changed between recordings, beyond noise" },
	{ "export", pi_cmd_export, "convert a recording to a page, or for other tools" },
	{ "info", pi_cmd_info, "say what a recording holds and how far to trust it" },
	{ "dump", pi_cmd_dump, "print every record" },
	{ "push", pi_cmd_push, "send recordings to a fleet's database" },
	{ "swtrace", pi_cmd_swtrace, "control the trace facility that programs write hooks to" },
	{ "ptt", pi_cmd_ptt, "total the CPU time and other metrics of each thread" },
	{ "cpi", pi_cmd_cpi, "count cycles per instruction, or any events" },
	{ "ai", pi_cmd_ai, "show how idle and how busy each CPU is" },
	{ "rmss", pi_cmd_rmss, "run a command in less memory, and find how much it needs" },
	{ "rtdriver", pi_cmd_rtdriver, "control the JProf agent in a running JVM" },
	{ "hdump", pi_cmd_hdump, "say what fills a Java heap, what holds it, and what has grown" },
	{ "doctor", pi_cmd_doctor, "say what this machine permits, and how to get the rest" },
	{ "help", show_help, "show this text, or a command's options" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: pinspect COMMAND [OPTION...]\n\n"
	      "Shows where the time goes in Java and native programs.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < PI_COUNT(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExample:\n"
	      "  pinspect record -- java -jar app.jar\n"
	      "  pinspect report\n"
	      "  pinspect view\n\n"
	      "'pinspect COMMAND --help' lists a command's options; --version shows the version.\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; i < PI_COUNT(commands); i++)
		if (strcmp(argv[0], commands[i].name) == 0)
			return commands[i].run(argc, argv);
	return pi_cli_usage_error("", "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command",
				  argv[0]);
}

static int show_help(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "--help") != 0)
		return dispatch(2, (char *[]){ argv[1], "--help", NULL });
	print_usage(stdout);
	return PI_EXIT_OK;
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return PI_EXIT_USAGE;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		return show_help(argc - 1, argv + 1);
	if (strcmp(argv[1], "--version") == 0) {
		puts("pinspect " PI_VERSION);
		return PI_EXIT_OK;
	}
	return dispatch(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	/* A message is then one write, which a profiled program's output cannot split. */
	setvbuf(stderr, NULL, _IOLBF, 0);

	int status = run(argc, argv);
	if (status == PI_EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
		pi_cli_message("write to standard output: %s", strerror(errno));
		return PI_EXIT_FAILURE;
	}
	return status;
}
