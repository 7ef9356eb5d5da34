/* query_options.h: the options that select and name samples, for all commands that read. */
#ifndef PI_CLI_READ_QUERY_OPTIONS_H
#define PI_CLI_READ_QUERY_OPTIONS_H

#include "cli/command.h"
#include "read/fleet/address.h"
#include "read/query/query.h"

/* The first table includes all others but the last. */
extern const struct pi_option pi_query_options[], pi_who_options[], pi_range_options[],
	pi_period_options[], pi_frame_options[], pi_page_options[], pi_symbol_options[];

/* Ends with NULL. */
extern const char *const pi_group_keys[];
void pi_cli_group_by(struct pi_query *grouped, unsigned key);

/* For people, names are short and threads' start-up is left out, unless options say otherwise. */
void pi_cli_choose_names(bool for_people);
extern struct pi_query pi_cli_query;
extern bool pi_cli_has_metric;

/* Where --since, --until and --label go: into the query, until `diff` turns to one of its sides. */
extern struct pi_period *pi_cli_period;
extern struct pi_patterns *pi_cli_labels;

/* Exits if a URL is bad, or if libcurl is missing. */
void pi_cli_add_urls(struct pi_address *address, const char *option, const char *text);

#endif
