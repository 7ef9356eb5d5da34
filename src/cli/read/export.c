#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/fleet_input.h"
#include "cli/read/formats.h"
#include "cli/read/query_options.h"

struct options {
	const struct pi_format *format;
	const char *output;
	struct pi_query query;
};

static int print_help(void)
{
	puts("Usage: pinspect export [-f FORMAT] [-o OUT] [OPTION...] [FILE...]\n\n"
	     "Converts a recording, collapsed stacks or pprof.\n" PI_INPUT_HELP "\n"
	     "  -o, --output OUT     write to OUT, not to standard output\n"
	     "      --max-size SIZE  refuse stacks that would take more (default: 2GB)\n"
	     "  -f, --format FORMAT  unless OUT ends in the format's extension; one of:");
	for (const struct pi_format *format = pi_formats; format->name; format++)
		printf("        %-11s %-17s %s\n", format->name, format->extensions[0],
		       format->summary);
	printf("\n%s\n"
	       "Examples:\n"
	       "  pinspect export -o profile.html\n"
	       "  pinspect export -e wall -o wall.pb.gz\n"
	       "  pinspect export -f collapsed --threads --metric ns\n",
	       pi_query_help);
	return PI_EXIT_OK;
}

static int refuse_format(const char *given)
{
	char names[200] = "";

	for (const struct pi_format *format = pi_formats; format->name; format++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 *names ? ", " : "", format->name);
	if (given)
		return pi_cli_usage_error("export", "unknown format '%s'; there are %s", given,
					  names);
	return pi_cli_usage_error(
		"export", "choose a format with -f, or with the extension of -o: %s", names);
}

static int parse_max_size(uint64_t *bytes)
{
	struct pi_err err;

	if (pi_parse_size(optarg, bytes, &err) < 0)
		return pi_cli_usage_error("export", "--max-size: %s", err.msg);
	return *bytes ? PI_PROCEED : pi_cli_usage_error("export", "--max-size must be more than 0");
}

static int parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "max-size", required_argument, NULL, 'M' },
		{ "help", no_argument, NULL, 'h' },
		PI_QUERY_OPTIONS,
		{ 0 },
	};
	int status = PI_PROCEED, option;

	while (status == PI_PROCEED &&
	       (option = getopt_long(argc, argv, ":f:o:h" PI_QUERY_LETTERS, known, NULL)) != -1) {
		if (option == 'f' && !(options->format = pi_format_named(optarg)))
			status = refuse_format(optarg);
		else if (option == 'o')
			options->output = optarg;
		else if (option == 'M')
			status = parse_max_size(&options->query.max_export_bytes);
		else if (option == 'h')
			status = print_help();
		else if (option != 'f')
			status = pi_parse_query_option(&options->query, option, argv);
	}
	return status;
}

static int check_options(const struct options *options)
{
	const struct pi_format *format = options->format;

	if ((format->traits & PI_FORMAT_NO_METRIC) && options->query.metric != PI_METRIC_SAMPLES)
		return pi_cli_usage_error("export", "--metric is not for %s, which counts samples",
					  format->name);
	if (!(format->traits & PI_FORMAT_WHOLE_STACKS) && options->query.max_export_bytes)
		return pi_cli_usage_error(
			"export", "--max-size is not for %s, which needs no limit", format->name);
	if ((format->traits & PI_FORMAT_BINARY) && !options->output && isatty(STDOUT_FILENO))
		return pi_cli_usage_error("export", "%s is not for a terminal; name a file with -o",
					  format->name);
	if (!(format->traits & PI_FORMAT_SUMS))
		return pi_fleet_refuse(&options->query, "export", format->name,
				       "single samples; try html, collapsed, pprof or speedscope");
	return PI_PROCEED;
}

int pi_cmd_export(int argc, char **argv)
{
	struct options options = { 0 };
	struct pi_input input;

	int status = parse_options(argc, argv, &options);
	if (status != PI_PROCEED)
		return status;
	if (!options.format && options.output)
		options.format = pi_format_of_path(options.output);
	if (!options.format)
		return refuse_format(NULL);
	pi_format_prepare(options.format, &options.query);
	status = check_options(&options);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &options.query);
	if (status != PI_PROCEED)
		return status;

	status = pi_format_export(options.format, &input, options.output);
	pi_input_close(&input);
	return status;
}
