#include "cli/input.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>

#include "cli/cli.h"

int pi_input_open(struct pi_input *input, int argc, char **argv, const struct pi_query *query)
{
	if (argc - optind > 1)
		return pi_cli_usage_error(argv[0], "one recording at a time: '%s' is a second",
					  argv[optind + 1]);

	const char *path = optind < argc ? argv[optind] : PI_DEFAULT_FILE;
	bool piped = strcmp(path, "-") == 0;
	int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	*input = (struct pi_input){ .path = piped ? "standard input" : path, .fd = fd };
	if (fd < 0) {
		bool no_default = errno == ENOENT && optind == argc;
		pi_cli_message("%s: %m%s", input->path,
			       no_default ? "; name a recording, or make one with 'pinspect record'"
					  : "");
		return PI_EXIT_FAILURE;
	}
	input->scan = pi_scan_new(fd, query);
	if (!input->scan) {
		pi_cli_message("out of memory");
		close(fd);
		return PI_EXIT_FAILURE;
	}
	return PI_PROCEED;
}

int pi_input_conclude(const struct pi_input *input, int rc, const struct pi_err *err)
{
	const struct pi_file_health *health = pi_reader_health(input->scan->reader);

	/* Where nothing was intact, the failure itself names the damage. */
	for (size_t i = 0; rc != -EBADMSG && i < health->warning_count; i++)
		pi_cli_message("warning: %s: %s", input->path, health->warnings[i]);
	if (rc < 0)
		pi_cli_message("%s: %s", input->path, err->msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}

void pi_input_close(struct pi_input *input)
{
	pi_scan_free(input->scan);
	close(input->fd);
}

int pi_parse_json_option(int argc, char **argv, const char *help, bool *as_json)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	*as_json = false;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return PI_EXIT_OK;
		}
		if (option != 'j')
			return pi_cli_bad_option(argv[0], option, argv);
		*as_json = true;
	}
	return PI_PROCEED;
}
