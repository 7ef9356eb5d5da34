/* schedule_table.h: how each thread spent its time, as text. A failed write shows in ferror(). */
#ifndef PI_READ_VIEWS_SCHED_SCHEDULE_TABLE_H
#define PI_READ_VIEWS_SCHED_SCHEDULE_TABLE_H

#include <stdio.h>

#include "read/query/scan.h"

/* The scan has reached its end. At most `limit` rows; 0 means all. */
void pi_print_schedule(FILE *out, const struct pi_scan *scan, size_t limit);

#endif
