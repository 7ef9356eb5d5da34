/* event_counts_table.h: the report of an event whose records are counted. */
#ifndef PI_READ_VIEWS_PROFILE_EVENT_COUNTS_TABLE_H
#define PI_READ_VIEWS_PROFILE_EVENT_COUNTS_TABLE_H

#include <stdio.h>

#include "read/views/profile/event_counts.h"

/* At most `limit` rows of a finished event counts; 0 means all. */
void pi_print_event_counts(FILE *out, const struct pi_event_counts *counts, size_t limit);

#endif
