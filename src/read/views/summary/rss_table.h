/* rss_table.h: where the resident memory of each process was, at its first and last reading in a
 * query's range. A zeroed table is empty. */
#ifndef PI_READ_VIEWS_SUMMARY_RSS_TABLE_H
#define PI_READ_VIEWS_SUMMARY_RSS_TABLE_H

#include <stdio.h>

#include "format/rss.h"
#include "read/query/scan.h"

struct pi_rss_reading {
	uint64_t time_ns;
	double megabytes[PI_RSS_PARTS];
};

struct pi_rss_process {
	uint32_t pid;
	struct pi_rss_reading first, last;
};

struct pi_rss_table {
	PI_VECTOR(struct pi_rss_process) processes;
	struct pi_map by_pid; /* places in that, from 1 */
};

/* Takes every record of the scan. False when memory is out. */
bool pi_rss_table_observe(struct pi_rss_table *table, const struct pi_scan *scan,
			  const struct pi_record *record);

/* Puts the largest process first. No record may follow. */
void pi_rss_table_sort(struct pi_rss_table *table);

double pi_rss_total(const struct pi_rss_reading *reading);

void pi_print_rss(FILE *out, const struct pi_scan *scan, const struct pi_rss_table *table);
void pi_rss_table_clear(struct pi_rss_table *table);

#endif
