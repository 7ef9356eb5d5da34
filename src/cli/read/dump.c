#include "read/views/summary/dump.h"

#include "cli/read/reading.h"

static bool as_json;

static int dump(struct pi_input *input, struct pi_err *err)
{
	return pi_input_finish(input, pi_write_dump(stdout, input->scan, as_json, err), err);
}

static int run(char **files)
{
	pi_cli_query.as_stored = pi_cli_query.keeps_intervals = true;
	return pi_cli_read(files, dump);
}

static const struct pi_option table[] = {
	{ "json", 0, NULL, "print one JSON object a line", .given = &as_json },
	{ .group = pi_period_options },
	{ 0 },
};

const struct pi_command pi_dump_command = {
	"dump",
	"print every record",
	.usage = "pinspect dump [OPTION...] [FILE...]",
	.description = "Prints every record of a recording, with stacks root first." PI_INPUT_HELP,
	.examples = "pinspect dump --json app.data | head",
	.options = table,
	.run = run,
};
