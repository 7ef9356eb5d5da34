#include "read/views/summary/info.h"

#include "cli/read/reading.h"
#include "read/views/summary/overview.h"

static bool as_json;

static int summarize(struct pi_input *input, struct pi_err *err)
{
	int rc = pi_input_finish(input, pi_scan_summarize(input->scan, err), err);

	if (rc == 0 && as_json)
		pi_write_info_json(stdout, input->scan);
	else if (rc == 0)
		pi_print_overview(stdout, input->scan, PI_OVERVIEW_FILE);
	return rc;
}

static int run(char **files)
{
	pi_cli_query.as_stored = true;
	return pi_cli_read(files, summarize);
}

static const struct pi_option table[] = {
	{ "json", 0, NULL, "print one JSON object", .given = &as_json },
	{ .group = pi_period_options },
	{ 0 },
};

const struct pi_command pi_info_command = {
	"info",
	"say what a recording holds and how far to trust it",
	.usage = "pinspect info [OPTION...] [FILE...]",
	.description = "Says what a recording holds and how far to trust it." PI_INPUT_HELP,
	.examples = "pinspect info --json app.data",
	.options = table,
	.run = run,
};
