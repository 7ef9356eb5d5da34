/* event_counts.h: counts the hooks, system calls, page faults and mappings that a query selects. */
#ifndef PI_READ_VIEWS_PROFILE_EVENT_COUNTS_H
#define PI_READ_VIEWS_PROFILE_EVENT_COUNTS_H

#include <stdio.h>

#include "read/query/durations.h"
#include "read/query/scan.h"
#include "read/query/tally.h"

/* What the records of one row have in common. It has no padding. */
struct pi_event_counts_key {
	const char *who; /* the name of the thread or process, if they are grouped */
	uint32_t id;	 /* and its id */
	uint32_t type;	 /* enum pi_record_type */
	int32_t code;	 /* a hook's major, or a system call's number */
	int32_t minor;
	char name[]; /* of the system call or the mapped file */
};

/* What became of the system calls of a row. */
struct pi_syscall_results {
	struct pi_durations durations;
	uint64_t total_ns, failures;
	struct pi_tally errors; /* by errno, a uint32_t */
};

/* Set `scan` in a zeroed struct, and make pi_event_counts_observe() its observer. */
struct pi_event_counts {
	const struct pi_scan *scan;
	struct pi_tally tally;	  /* by struct pi_event_counts_key */
	uint64_t total;		  /* once it is finished */
	struct pi_map results;	  /* by the address of a row's key */
	struct pi_map open_calls; /* by thread */
};

/* The type of record that is counted for the event, or 0. Accepts NULL. */
enum pi_record_type pi_event_counts_type(const struct pi_event_summary *event);

bool pi_event_counts_observe(void *counts, const struct pi_record *record);

/* Keeps the sums of the scan's event, the largest first. Nothing may be added afterwards. */
void pi_event_counts_finish(struct pi_event_counts *counts);

/* At most `limit` rows of a finished event counts; 0 means all. */
void pi_print_event_counts(FILE *out, const struct pi_event_counts *counts, size_t limit);

void pi_event_counts_clear(struct pi_event_counts *counts);

#endif
