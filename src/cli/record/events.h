/* events.h: the events that the command knows: generic ones, raw codes, and this CPU model's
 * own. */
#ifndef PI_CLI_RECORD_EVENTS_H
#define PI_CLI_RECORD_EVENTS_H

#include "sys/perf/event_names.h"

/* The event lasts as long as the process. A name gives the same event each time. */
PI_MUST_CHECK int pi_cli_find_event(const char *name, const struct pi_perf_event **event,
				    struct pi_err *err);

/* Prints all events to standard output, and whether this user can count each generic one. */
void pi_cli_list_events(bool as_json);

#endif
