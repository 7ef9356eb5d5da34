/* `pinspect --asprof STRING FILE...` writes an output for libpinspect-asprof.so. */
#include "cli/read/reading.h"
#include "read/interchange/asprof/stacks.h"

static struct pi_asprof options;

static int write_own(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	return pi_write_asprof(out, &options, scan, err);
}

static int write_output(struct pi_input *input, struct pi_err *err)
{
	static const struct pi_format own = { .write = write_own, .traits = PI_FORMAT_NO_SAMPLES };

	return pi_cli_export(options.output == PI_ASPROF_JFR	? pi_format_named("jfr")
			     : options.output == PI_ASPROF_OTLP ? pi_format_named("otlp")
								: &own,
			     input, options.file, err);
}

int pi_cli_write_asprof(const char *command, char **files)
{
	struct pi_err err;

	if (pi_asprof_parse(command, &options, &err) < 0)
		pi_usage_error("%s", err.msg);
	if (options.live && options.output < PI_ASPROF_JFR)
		pi_cli_query.event = "live";
	pi_cli_query.detail.modules = true;
	return pi_cli_read(files, write_output);
}
