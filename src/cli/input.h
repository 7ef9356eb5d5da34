/* input.h: what the subcommands that read a recording have in common. */
#ifndef PI_INPUT_H
#define PI_INPUT_H

#include "analysis/scan.h"

/* From an option parser: go on. Any other result is the exit status. */
#define PI_PROCEED (-1)

struct pi_input {
	const char *path; /* for messages */
	int fd;
	int copy; /* the recording that was made from it, or -1 */
	struct pi_scan *scan;
};

/*
 * Opens the recording that is named after the options, or the default; "-" is standard input.
 * Gives PI_PROCEED, after which the caller closes it, or says what is wrong.
 */
int pi_input_open(struct pi_input *input, int argc, char **argv, const struct pi_query *query);

/* The same for one path, or with NULL the default. Collapsed stacks and pprof are imported. */
int pi_input_open_path(struct pi_input *input, const char *path, const struct pi_query *query);

/* Prints what was not intact and, if `rc` is negative, the failure. Gives the exit status. */
int pi_input_conclude(const struct pi_input *input, int rc, const struct pi_err *err);

void pi_input_close(struct pi_input *input);

/* Parses the options of a subcommand that has only --json and --help. */
int pi_parse_json_option(int argc, char **argv, const char *help, bool *as_json);

#endif
