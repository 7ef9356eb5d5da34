#include <unistd.h>

#include "cli/read/reading.h"

static const struct pi_format *format;
static const char *format_name, *output;
static bool has_max_size;

static const char *list_format(size_t index, const char **help)
{
	static char text[128];
	const struct pi_format *listed = &pi_formats[index];

	if (listed->name)
		snprintf(text, sizeof(text), "%-17s %s", listed->extensions[0], listed->summary);
	*help = text;
	return listed->name;
}

static void refuse_format(void)
{
	char names[200] = "";

	for (const struct pi_format *known = pi_formats; known->name; known++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 *names ? ", " : "", known->name);
	if (format_name)
		pi_usage_error("unknown format '%s'; there are %s", format_name, names);
	pi_usage_error("choose a format with -f, or with the extension of -o: %s", names);
}

static int export(struct pi_input *input, struct pi_err *err)
{
	return pi_cli_export(format, input, output, err);
}

static int run(char **files)
{
	if (has_max_size && !pi_cli_query.max_export_bytes)
		pi_usage_error("--max-size must be more than 0");
	format = format_name ? pi_format_named(format_name) : pi_format_of_path(output ?: "");
	if (!format)
		refuse_format();
	if ((format->traits & PI_FORMAT_NO_METRIC) && pi_cli_query.metric != PI_METRIC_SAMPLES)
		pi_usage_error("--metric is not for %s, which counts samples", format->name);
	if (!(format->traits & PI_FORMAT_WHOLE_STACKS) && has_max_size)
		pi_usage_error("--max-size is not for %s, which needs no limit", format->name);
	if ((format->traits & PI_FORMAT_BINARY) && !output && isatty(STDOUT_FILENO))
		pi_usage_error("%s is not for a terminal; name a file with -o", format->name);
	if (!(format->traits & PI_FORMAT_SUMS))
		pi_cli_refuse_for_fleet(format->name,
					"single samples; try html, collapsed, pprof or speedscope");
	if (!(format->traits & PI_FORMAT_PAGE) && pi_cli_query.source_folders.count > 0)
		pi_usage_error("--source is not for %s, but only for html", format->name);
	pi_cli_choose_names(format->traits & PI_FORMAT_PAGE);
	pi_format_prepare(format, &pi_cli_query);
	return pi_cli_read(files, export);
}

static const struct pi_option table[] = {
	{ "output", 'o', "OUT", "write to OUT, not to standard output", .text = &output },
	{ "max-size", 0, "SIZE", "refuse stacks that would take more (default: 2GB)",
	  .given = &has_max_size, .size = &pi_cli_query.max_export_bytes },
	{ "format", 'f', "FORMAT", "unless OUT ends in the format's extension; one of:",
	  .text = &format_name, .list = list_format },
	{ .group = pi_page_options },
	{ .group = pi_query_options },
	{ 0 },
};

const struct pi_command pi_export_command = {
	"export",
	"convert a recording to a page, or for other tools",
	.usage = "pinspect export [-f FORMAT] [-o OUT] [OPTION...] [FILE...]",
	.description = "Converts a recording, or another tool's profile." PI_INPUT_HELP,
	.examples = "pinspect export -o profile.html\n"
		    "pinspect export -e wall -o wall.pb.gz\n"
		    "pinspect export -f collapsed --threads --metric ns",
	.options = table,
	.run = run,
};
