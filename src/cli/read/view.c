#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/read/destination.h"
#include "cli/read/reading.h"

/* A browser that is not running yet stays in the foreground, so only a quick failure is seen. */
#define TIMEOUT_MS 1500
#define POLL_MS 10

static const char *output;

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

static int show(const char *page, struct pi_err *err)
{
	PI_CLEANUP(free) char *path = realpath(page, NULL);

	pi_print_safe(stdout, path ? path : page);
	putchar('\n');
	fflush(stdout);
	if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
		pi_cli_message("there is no display here; copy the page to where a browser is");
	else if (!path || !start_browser(path))
		return pi_fail(
			err, EIO,
			"no browser started; open that file yourself, or name one in BROWSER");
	return 0;
}

static int save_and_show(const char *text, size_t size, bool has_secrets, struct pi_err *err)
{
	char folder[PATH_MAX], page[PATH_MAX + 16];
	struct pi_destination destination;

	snprintf(folder, sizeof(folder), "%s/pinspect-view-XXXXXX",
		 is_set("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	if (!mkdtemp(folder))
		return pi_fail(err, errno, "make %s: %m; name a file with -o", folder);
	snprintf(page, sizeof(page), "%s/report.html", folder);

	int rc = pi_destination_open(&destination, page, err);
	if (rc == 0) {
		destination.has_secrets = has_secrets;
		fwrite(text, 1, size, destination.stream);
		rc = pi_destination_close(&destination, 0, err);
	}
	if (rc < 0)
		rmdir(folder);
	return rc ?: show(page, err);
}

static int view(struct pi_input *input, struct pi_err *err)
{
	const struct pi_format *format = pi_format_named("html");
	PI_CLEANUP(free) char *text = NULL;
	size_t size = 0;

	if (output)
		return pi_cli_export(format, input, output, err) ?: show(output, err);

	/* The folder is made once the page is whole, so that an interruption leaves nothing. */
	FILE *page = open_memstream(&text, &size);
	int rc = page ? pi_cli_write(format, input, page, err) : 0;
	if (!page || (ferror(page) | fclose(page)))
		return pi_fail(err, ENOMEM, "out of memory");
	return rc ?: save_and_show(text, size, input->scan->summary.session.full_commands, err);
}

static int run(char **files)
{
	if (output && strcmp(output, "-") == 0)
		pi_usage_error("a browser needs a file; 'pinspect export -f html' writes to "
			       "standard output");
	pi_cli_choose_names(true);
	pi_format_prepare(pi_format_named("html"), &pi_cli_query);
	return pi_cli_read(files, view);
}

static const struct pi_option table[] = {
	{ "output", 'o', "OUT", "write to OUT, not to a private temporary folder",
	  .text = &output },
	{ .group = pi_page_options },
	{ .group = pi_query_options },
	{ 0 },
};

const struct pi_command pi_view_command = {
	"view",
	"open the report in a browser: findings, flame graph, timeline",
	.usage = "pinspect view [-o OUT] [OPTION...] [FILE...]",
	.description = "Writes the HTML report of a recording, prints its path, and opens it with "
		       "$BROWSER or xdg-open." PI_INPUT_HELP,
	.examples = "pinspect view\n"
		    "BROWSER=firefox pinspect view old.pb.gz",
	.options = table,
	.run = run,
};
