#include "output/dump.h"

#include "cli/cli.h"
#include "cli/input.h"

static const char help[] = "Usage: pinspect dump [--json] [FILE]\n\n"
			   "Prints every record of a recording, with stacks root first.\n"
			   "FILE is " PI_DEFAULT_FILE " unless given; - is standard input.\n\n"
			   "      --json   print one JSON object a line\n"
			   "\nExample:\n"
			   "  pinspect dump --json app.data | head\n";

int pi_cmd_dump(int argc, char **argv)
{
	struct pi_input input;
	struct pi_err err;
	bool as_json;

	int status = pi_parse_json_option(argc, argv, help, &as_json);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &(struct pi_query){ .as_stored = true });
	if (status != PI_PROCEED)
		return status;

	int rc = pi_write_dump(stdout, input.scan->reader, as_json, &err);
	status = pi_input_conclude(&input, rc, &err);
	pi_input_close(&input);
	return status;
}
