/* fleet_input.h: what report, diff, export and view read with --from URL. */
#ifndef PI_CLI_READ_FLEET_INPUT_H
#define PI_CLI_READ_FLEET_INPUT_H

#include "cli/read/input.h"
#include "read/fleet/selection.h"

struct pi_fleet_input {
	struct pi_address address;
	struct pi_database database;
	bool is_open;
};

/* Refuses --label without --from URL, and the reverse: what the sums cannot answer. */
int pi_fleet_check_query(const struct pi_query *query, size_t files, const char *command);

/* For an option of one subcommand: exit 2 if the query is of a fleet, else PI_PROCEED. */
int pi_fleet_refuse(const struct pi_query *query, const char *command, const char *option,
		    const char *lacking);

/* These give PI_PROCEED, or say what is wrong. Close a zeroed `fleet` in any case. */
int pi_fleet_select(struct pi_selection *selection, const struct pi_patterns *tags,
		    const struct pi_period *period, const char *command);
int pi_fleet_open(struct pi_fleet_input *fleet, const struct pi_query *query, const char *command);
void pi_fleet_close(struct pi_fleet_input *fleet);

/* Like pi_input_open(). */
int pi_fleet_read(struct pi_input *input, struct pi_fleet_input *fleet,
		  const struct pi_selection *selection, const struct pi_query *query);

/* All of that, for a subcommand with one input. */
int pi_input_open_fleet(struct pi_input *input, const struct pi_query *query, const char *command);

#endif
