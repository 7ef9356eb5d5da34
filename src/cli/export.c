#include <strings.h>

#include "cli/cli.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/query_options.h"
#include "output/collapsed.h"
#include "output/html.h"
#include "output/overview.h"

static const struct format {
	const char *name;
	int (*write)(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
		     struct pi_err *err);
	bool shows_origin; /* each frame's module, and how it ran */
	const char *summary;
} formats[] = {
	{ "collapsed", pi_write_collapsed, false, "a line for each stack: root;...;leaf value" },
	{ "html", pi_write_html, true, "a flame graph that needs no other file" },
};

struct options {
	const struct format *format;
	const char *output;
	struct pi_query query;
};

static int print_help(void)
{
	puts("Usage: pinspect export -f FORMAT [-o OUT] [OPTION...] [FILE]\n\n"
	     "Converts a recording. FILE is " PI_DEFAULT_FILE
	     " unless given; - is standard input.\n\n"
	     "  -f, --format FORMAT  one of:");
	for (size_t i = 0; i < PI_COUNT(formats); i++)
		printf("                         %-10s %s\n", formats[i].name, formats[i].summary);
	printf("  -o, --output OUT     write to OUT, not to standard output\n\n"
	       "%s\n"
	       "Examples:\n"
	       "  pinspect export -f html -o profile.html\n"
	       "  pinspect export -f collapsed --threads --metric ns\n",
	       pi_query_help);
	return PI_EXIT_OK;
}

static int parse_format(struct options *options)
{
	for (size_t i = 0; i < PI_COUNT(formats); i++) {
		if (strcasecmp(optarg, formats[i].name) == 0) {
			options->format = &formats[i];
			options->query.detail.modules = formats[i].shows_origin;
			return PI_PROCEED;
		}
	}
	return pi_cli_usage_error("export", "unknown format '%s'; try collapsed or html", optarg);
}

static int parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		PI_QUERY_OPTIONS,
		{ 0 },
	};
	int status = PI_PROCEED, option;

	while (status == PI_PROCEED &&
	       (option = getopt_long(argc, argv, ":f:o:h" PI_QUERY_LETTERS, known, NULL)) != -1) {
		if (option == 'f')
			status = parse_format(options);
		else if (option == 'o')
			options->output = optarg;
		else if (option == 'h')
			status = print_help();
		else
			status = pi_parse_query_option(&options->query, option, argv);
	}
	return status;
}

static int write_tree(const struct options *options, const struct pi_scan *scan,
		      const struct pi_tree *tree, struct pi_err *err)
{
	struct pi_destination destination;
	int rc = pi_destination_open(&destination, options->output, err);

	if (rc < 0)
		return rc;
	rc = options->format->write(destination.stream, scan, tree, err);
	return pi_destination_close(&destination, rc, err);
}

static int export(const struct options *options, const struct pi_input *input)
{
	struct pi_tree tree = { .with_modes = options->format->shows_origin };
	struct pi_err err;

	if (pi_destination_check(options->output, input->fd, &err) < 0) {
		pi_cli_message("%s", err.msg);
		return PI_EXIT_FAILURE;
	}

	int status = pi_input_conclude(input, pi_tree_build(&tree, input->scan, &err), &err);
	if (status == PI_EXIT_OK && input->scan->samples == 0)
		pi_cli_message("no samples: %s", pi_why_empty(input->scan));
	if (status == PI_EXIT_OK && write_tree(options, input->scan, &tree, &err) < 0) {
		pi_cli_message("%s", err.msg);
		status = PI_EXIT_FAILURE;
	}
	pi_tree_clear(&tree);
	return status;
}

int pi_cmd_export(int argc, char **argv)
{
	struct options options = { 0 };
	struct pi_input input;

	int status = parse_options(argc, argv, &options);
	if (status != PI_PROCEED)
		return status;
	if (!options.format)
		return pi_cli_usage_error("export", "choose a format: -f collapsed or -f html");
	status = pi_input_open(&input, argc, argv, &options.query);
	if (status != PI_PROCEED)
		return status;

	status = export(&options, &input);
	pi_input_close(&input);
	return status;
}
