/* reading.h: opens and exports the input of a subcommand. The void functions exit on failure. */
#ifndef PI_CLI_READ_READING_H
#define PI_CLI_READ_READING_H

#include "cli/cli.h"
#include "cli/read/progress.h"
#include "cli/read/query_options.h"
#include "format/part_name.h"
#include "read/interchange/export.h"
#include "read/open/input.h"

#define PI_CLI_INPUT                                              \
	{                                                         \
		.warn = pi_cli_warn, .progress = pi_show_progress \
	}

#define PI_INPUT_HELP               \
	" FILE is " PI_DEFAULT_FILE \
	" unless given; - is standard input. Several files, or a folder of them, are read as one."

/* Refuses options that do not go together, such as --label without --from URL. */
void pi_cli_check_query(size_t files);

/* Refuses an option if the input is a fleet, whose database keeps no `lacking`. */
void pi_cli_refuse_for_fleet(const char *option, const char *lacking);

void pi_cli_select(struct pi_selection *selection, const struct pi_patterns *tags,
		   const struct pi_period *period);

/* Connects to the servers of --from. Close the database after any result. */
PI_MUST_CHECK int pi_cli_connect(struct pi_database *database, struct pi_err *err);

/* Opens the files or the fleet with pi_cli_query, and calls `use`. Returns the exit status. */
int pi_cli_read(char **files, int (*use)(struct pi_input *input, struct pi_err *err));

/* Both finish the input. The second writes to `path`, or with NULL to standard output. */
PI_MUST_CHECK int pi_cli_write(const struct pi_format *format, struct pi_input *input, FILE *out,
			       struct pi_err *err);
PI_MUST_CHECK int pi_cli_export(const struct pi_format *format, struct pi_input *input,
				const char *path, struct pi_err *err);

#endif
