/* query_options.h: the options that choose and name samples, which report and export share. */
#ifndef PI_CLI_READ_QUERY_OPTIONS_H
#define PI_CLI_READ_QUERY_OPTIONS_H

#include <getopt.h>

#include "read/query/query.h"

enum {
	PI_OPTION_METRIC = 256,
	PI_OPTION_THREAD,
	PI_OPTION_PROCESS,
	PI_OPTION_PID,
	PI_OPTION_STATE,
	PI_OPTION_FROM,
	PI_OPTION_TO,
	PI_OPTION_SINCE,
	PI_OPTION_UNTIL,
	PI_OPTION_LABEL,
	PI_OPTION_MAX_STACKS,
	PI_OPTION_TASK,
	PI_OPTION_SLOWER_THAN,
	PI_OPTION_THREADS,
	PI_OPTION_PROCESSES,
	PI_OPTION_LINES,
	PI_OPTION_TIERS,
	PI_OPTION_OWN, /* a subcommand's own begin here */
};

/* For getopt_long(). */
#define PI_QUERY_LETTERS "e:"
/* clang-format off */
#define PI_PERIOD_OPTIONS                                          \
	{ "since", required_argument, NULL, PI_OPTION_SINCE },     \
	{ "until", required_argument, NULL, PI_OPTION_UNTIL }
#define PI_QUERY_OPTIONS                                           \
	PI_PERIOD_OPTIONS,                                         \
	{ "event", required_argument, NULL, 'e' },                 \
	{ "metric", required_argument, NULL, PI_OPTION_METRIC },   \
	{ "thread", required_argument, NULL, PI_OPTION_THREAD },   \
	{ "process", required_argument, NULL, PI_OPTION_PROCESS }, \
	{ "pid", required_argument, NULL, PI_OPTION_PID },         \
	{ "state", required_argument, NULL, PI_OPTION_STATE },     \
	{ "from", required_argument, NULL, PI_OPTION_FROM },       \
	{ "to", required_argument, NULL, PI_OPTION_TO },           \
	{ "label", required_argument, NULL, PI_OPTION_LABEL },     \
	{ "max-stacks", required_argument, NULL, PI_OPTION_MAX_STACKS }, \
	{ "task", required_argument, NULL, PI_OPTION_TASK },       \
	{ "slower-than", required_argument, NULL, PI_OPTION_SLOWER_THAN }, \
	{ "threads", no_argument, NULL, PI_OPTION_THREADS },       \
	{ "processes", no_argument, NULL, PI_OPTION_PROCESSES },   \
	{ "lines", no_argument, NULL, PI_OPTION_LINES },           \
	{ "tiers", no_argument, NULL, PI_OPTION_TIERS }
/* clang-format on */

#define PI_PERIOD_HELP                                                                    \
	"      --since WHEN     only from then on: 10m (ago), 14:30, 2026-03-14T14:30Z\n" \
	"      --until WHEN     only until then; a time without a zone is local\n"

extern const char pi_query_help[];

/* Takes --since or --until. Gives PI_PROCEED or exit 2. */
int pi_parse_period_option(struct pi_period *period, int option, const char *command);

/* Adds the option's value. Gives PI_PROCEED or exit 2. */
int pi_add_pattern(struct pi_patterns *patterns, const char *command);

/* Takes a result of getopt_long() that is not the subcommand's own. Gives PI_PROCEED or exit 2. */
int pi_parse_query_option(struct pi_query *query, int option, char **argv);

#endif
