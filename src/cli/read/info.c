#include "read/views/summary/info.h"

#include "cli/cli.h"
#include "cli/read/input.h"
#include "cli/read/query_options.h"
#include "read/views/summary/overview.h"

static const char help[] =
	"Usage: pinspect info [OPTION...] [FILE...]\n\n"
	"Says what a recording holds and how far to trust it.\n" PI_INPUT_HELP "\n"
	"      --json           print one JSON object\n" PI_PERIOD_HELP "\nExample:\n"
	"  pinspect info --json app.data\n";

int pi_cmd_info(int argc, char **argv)
{
	struct pi_query query = { .as_stored = true };
	struct pi_input input;
	struct pi_err err;
	bool as_json;

	int status = pi_parse_json_option(argc, argv, help, &as_json, &query);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &query);
	if (status != PI_PROCEED)
		return status;

	status = pi_input_conclude(&input, pi_scan_summarize(input.scan, &err), &err);
	if (status == PI_EXIT_OK && as_json)
		pi_write_info_json(stdout, input.scan);
	else if (status == PI_EXIT_OK)
		pi_print_overview(stdout, input.scan, PI_OVERVIEW_FILE);
	pi_input_close(&input);
	return status;
}
