/* query_options.h: the options that select and name samples, for all commands that read. */
#ifndef PI_CLI_READ_QUERY_OPTIONS_H
#define PI_CLI_READ_QUERY_OPTIONS_H

#include "cli/command.h"
#include "read/fleet/address.h"
#include "read/query/query.h"

/* The first table includes the second. */
extern const struct pi_option pi_query_options[], pi_period_options[];
extern struct pi_query pi_cli_query;

/* Where --since, --until and --label go: into the query, until `diff` turns to one of its sides. */
extern struct pi_period *pi_cli_period;
extern struct pi_patterns *pi_cli_labels;

/* Exits if a URL is bad, or if libcurl is missing. */
void pi_cli_add_urls(struct pi_address *address, const char *option, const char *text);

#endif
