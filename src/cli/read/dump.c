#include "read/views/summary/dump.h"

#include "cli/cli.h"
#include "cli/read/input.h"
#include "cli/read/query_options.h"

static const char help[] =
	"Usage: pinspect dump [OPTION...] [FILE...]\n\n"
	"Prints every record of a recording, with stacks root first.\n" PI_INPUT_HELP "\n"
	"      --json           print one JSON object a line\n" PI_PERIOD_HELP "\nExample:\n"
	"  pinspect dump --json app.data | head\n";

int pi_cmd_dump(int argc, char **argv)
{
	struct pi_query query = { .as_stored = true, .keeps_intervals = true };
	struct pi_input input;
	struct pi_err err;
	bool as_json;

	int status = pi_parse_json_option(argc, argv, help, &as_json, &query);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &query);
	if (status != PI_PROCEED)
		return status;

	int rc = pi_write_dump(stdout, input.scan, as_json, &err);
	status = pi_input_conclude(&input, rc, &err);
	pi_input_close(&input);
	return status;
}
