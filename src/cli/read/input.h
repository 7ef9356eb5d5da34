/* input.h: what the subcommands that read a recording have in common. */
#ifndef PI_CLI_READ_INPUT_H
#define PI_CLI_READ_INPUT_H

#include "read/query/scan.h"

/* From an option parser: go on. Any other result is the exit status. */
#define PI_PROCEED (-1)

struct pi_input {
	const char *path;	  /* for messages */
	int fd;			  /* -1 for a series */
	int copy;		  /* the recording that was made from it, or -1 */
	struct pi_series *series; /* for several files, a folder or a period; else NULL */
	struct pi_sums *sums;	  /* for a fleet; else NULL */
	struct pi_scan *scan;
};

/* For the help of each. */
#define PI_INPUT_HELP                                                                          \
	"FILE is " PI_DEFAULT_FILE " unless given; - is standard input. Several files, or a\n" \
	"folder of them, are read as one.\n"

/*
 * Opens as one the files and folders that are named after the options, or the default; "-" is
 * standard input. Collapsed stacks and pprof are imported, and a fleet is fetched. Gives
 * PI_PROCEED, after which the caller closes it, or says what is wrong.
 */
int pi_input_open(struct pi_input *input, int argc, char **argv, const struct pi_query *query);

/* The same for a list. If it is `optional`, having nothing in the period is a silent PI_EXIT_OK. */
int pi_input_open_paths(struct pi_input *input, const char *const *paths, size_t count,
			const struct pi_query *query, bool optional);

/* Fails if writing to `path`, or with NULL to standard output, would destroy the input. */
PI_MUST_CHECK int pi_input_check_output(const struct pi_input *input, const char *path,
					struct pi_err *err);

/* Prints what was not intact and, if `rc` is negative, the failure. Gives the exit status. */
int pi_input_conclude(const struct pi_input *input, int rc, const struct pi_err *err);

void pi_input_close(struct pi_input *input);

/* Parses the options of a subcommand that has only --json, a period and --help. */
int pi_parse_json_option(int argc, char **argv, const char *help, bool *as_json,
			 struct pi_query *query);

#endif
