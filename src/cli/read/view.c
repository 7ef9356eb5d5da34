#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/read/destination.h"
#include "cli/read/formats.h"
#include "cli/read/query_options.h"

/* A browser that is not running yet stays in the foreground, so only a quick failure is seen. */
#define TIMEOUT_MS 1500
#define POLL_MS 10

static int print_help(void)
{
	printf("Usage: pinspect view [-o OUT] [OPTION...] [FILE...]\n\n"
	       "Writes the HTML report of a recording, prints its path, and opens it with $BROWSER "
	       "or\n"
	       "xdg-open.\n" PI_INPUT_HELP "\n"
	       "  -o, --output OUT     write to OUT, not to a private temporary folder\n\n"
	       "%s\n"
	       "Examples:\n"
	       "  pinspect view\n"
	       "  BROWSER=firefox pinspect view old.pb.gz\n",
	       pi_query_help);
	return PI_EXIT_OK;
}

static int parse_options(int argc, char **argv, struct pi_query *query, const char **output)
{
	static const struct option known[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		PI_QUERY_OPTIONS,
		{ 0 },
	};
	int status = PI_PROCEED, option;

	while (status == PI_PROCEED &&
	       (option = getopt_long(argc, argv, ":o:h" PI_QUERY_LETTERS, known, NULL)) != -1) {
		if (option == 'o' && strcmp(optarg, "-") == 0)
			status = pi_cli_usage_error("view",
						    "a browser needs a file; 'pinspect export "
						    "-f html' writes to standard output");
		else if (option == 'o')
			*output = optarg;
		else if (option == 'h')
			status = print_help();
		else
			status = pi_parse_query_option(query, option, argv);
	}
	return status;
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

/* $BROWSER is a command with any options. The path reaches the shell as an argument only. */
static bool start_browser(const char *path)
{
	char script[] = "exec ${BROWSER:-xdg-open} \"$1\" </dev/null >&2";
	char *arguments[] = { "sh", "-c", script, "sh", (char *)path, NULL };
	int status = 0;
	pid_t pid;

	if (posix_spawn(&pid, "/bin/sh", NULL, NULL, arguments, environ) != 0)
		return false;
	for (int waited = 0; waited < TIMEOUT_MS && waitpid(pid, &status, WNOHANG) == 0;
	     waited += POLL_MS)
		usleep(POLL_MS * 1000);
	return status == 0;
}

static int show(const char *page)
{
	PI_CLEANUP(free) char *path = realpath(page, NULL);

	pi_print_safe(stdout, path ? path : page);
	putchar('\n');
	fflush(stdout);
	if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY")) {
		pi_cli_message("there is no display here; copy that file to where a browser is");
		return PI_EXIT_OK;
	}
	if (path && start_browser(path))
		return PI_EXIT_OK;
	pi_cli_message("no browser started; open that file yourself, or name one in BROWSER");
	return PI_EXIT_FAILURE;
}

static int save_and_show(const char *text, size_t size, bool has_secrets)
{
	char folder[PATH_MAX], page[PATH_MAX + 16];
	struct pi_destination destination;
	struct pi_err err;

	snprintf(folder, sizeof(folder), "%s/pinspect-view-XXXXXX",
		 is_set("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	if (!mkdtemp(folder)) {
		pi_cli_message("make %s: %m; name a file with -o", folder);
		return PI_EXIT_FAILURE;
	}
	snprintf(page, sizeof(page), "%s/report.html", folder);

	int rc = pi_destination_open(&destination, page, &err);
	if (rc == 0) {
		destination.has_secrets = has_secrets;
		fwrite(text, 1, size, destination.stream);
		rc = pi_destination_close(&destination, 0, &err);
	}
	if (rc == 0)
		return show(page);
	rmdir(folder);
	pi_cli_message("%s", err.msg);
	return PI_EXIT_FAILURE;
}

/* The folder is made once the page is whole, so that an interruption leaves nothing behind. */
static int show_temporary(const struct pi_format *format, const struct pi_input *input)
{
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *page = open_memstream(&text, &size);
	int status = page ? pi_format_write(format, input, page) : PI_EXIT_OK;

	if (!page || (ferror(page) | fclose(page))) {
		pi_cli_message("out of memory");
		return PI_EXIT_FAILURE;
	}
	return status ?: save_and_show(text, size, input->scan->summary.session.full_commands);
}

int pi_cmd_view(int argc, char **argv)
{
	const struct pi_format *format = pi_format_named("html");
	struct pi_query query = { 0 };
	const char *output = NULL;
	struct pi_input input;

	int status = parse_options(argc, argv, &query, &output);
	pi_format_prepare(format, &query);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &query);
	if (status != PI_PROCEED)
		return status;

	status = output ? pi_format_export(format, &input, output) ?: show(output)
			: show_temporary(format, &input);
	pi_input_close(&input);
	return status;
}
