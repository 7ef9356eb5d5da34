/* scan.h: one pass over a recording. It sums up every record, and gives the samples that a query
 * selects as paths of labels. */
#ifndef PI_READ_QUERY_SCAN_H
#define PI_READ_QUERY_SCAN_H

#include "format/reader.h"
#include "read/query/frame_filter.h"
#include "read/query/query.h"
#include "read/query/summary.h"
#include "read/query/task_filter.h"
#include "read/symbols/symbolizer.h"
#include "read/views/sched/schedule.h"

typedef PI_VECTOR(uint32_t) pi_prefix_cache;

/* Valid until the next one is read. */
struct pi_path {
	const struct pi_record *record;
	/* The thread or process if they are grouped, a marker if one is due, then the frames. */
	const uint32_t *labels;
	uint32_t depth;		  /* at least 1 */
	uint32_t first_frame;	  /* the place of frames[0] in `labels` */
	const uint32_t *frames;	  /* ids in the name table */
	uint32_t group;		  /* label, or 0 */
	uint32_t weight;	  /* as much of the sample's as lies in the query's range */
	unsigned state;		  /* below PI_STATES */
	uint64_t value;		  /* in the query's metric */
	uint32_t partner_samples; /* the weight of a sample of the scan's partner, whose value is 0
				   */
	/* The first `kept` labels are those of the last path that came with the same prefix cache.
	 * The prefix cache is the caller's to fill, and has room for `depth` items. */
	uint32_t kept;
	pi_prefix_cache *cache;
};

/* Is shown every record, selected or not. It gives false when memory is out. */
struct pi_observer {
	bool (*observe)(void *context, const struct pi_record *record);
	void *context;
};

/* What a digest has stored of a label, or with a caller of one call. */
struct pi_stored_total {
	uint32_t label, caller;
	unsigned state;
	uint64_t self, total; /* in the query's metric; in intervals for the partner */
	bool is_of_partner;
};

struct pi_totals_sink {
	bool (*add)(void *context, const struct pi_stored_total *total); /* false: out of memory */
	void *context;
	bool wants_calls;
};

struct pi_scan {
	struct pi_query query;
	int fd;
	const struct pi_series *series; /* in place of `fd`, or NULL */
	uint64_t size;			/* of either; 0 if unknown */
	struct pi_reader *reader;
	void (*progress)(uint64_t done, uint64_t size); /* optional; with size 0 at the end */
	uint64_t entries;
	struct pi_entry entry;	   /* the latest */
	struct pi_record filtered; /* its sample, with the stack that the query leaves */
	struct pi_frame_filter frame_filter;
	struct pi_symbolizer symbolizer; /* at work if it has a store */
	struct pi_totals_sink totals;	 /* see pi_scan_accept_totals() */
	uint64_t stored_squares;     /* of the samples in those totals; see pi_sample_sum_record */
	struct pi_observer observer; /* optional */
	struct pi_summary summary;
	struct pi_labels labels;
	const struct pi_event_summary *event;	/* the selected one; NULL if there are none */
	const struct pi_event_summary *partner; /* for the query's `with_cpi`, or NULL */
	uint64_t samples, total;	     /* of the selection, in intervals and in the metric */
	uint64_t states[PI_STATES];	     /* of the selection, in intervals */
	struct pi_schedule schedule;	     /* of the selection, if the event is sched */
	uint32_t markers[PI_ALL_HIDDEN + 1]; /* labels */
	struct pi_task_filter *tasks; /* if the query chooses any, from the first record on */
	uint32_t excluded_threads;    /* a bit for each such pattern that has matched */
	uint64_t segment;
	PI_VECTOR(struct pi_scan_thread) thread_states;
};

/* Borrows `fd` and the query's strings. NULL when memory is out. */
struct pi_scan *pi_scan_new(int fd, const struct pi_query *query);

/* Like pi_scan_new(), for a series that is settled and not empty. */
struct pi_scan *pi_scan_of_series(const struct pi_series *series, const struct pi_query *query);

/* Another pass over the same recording, once this one is over. NULL when memory is out. */
struct pi_scan *pi_scan_again(const struct pi_scan *scan, const struct pi_query *query);

/* Accepts NULL. */
void pi_scan_free(struct pi_scan *scan);
PI_DEFINE_CLEANUP(struct pi_scan *, pi_scan_free)

/* Before the first path: if the query is plain, the sink gets stored totals in place of the paths
 * of segments that have a digest. */
void pi_scan_accept_totals(struct pi_scan *scan, struct pi_totals_sink sink);

/* Returns 1 and a path, 0 at the end, or -errno, also if the recording lacks what the query
 * needs. */
PI_MUST_CHECK int pi_scan_next(struct pi_scan *scan, struct pi_path *path, struct pi_err *err);

/* Whether the query's threads, processes and range take this in. Its tasks are not asked. */
bool pi_scan_selects(const struct pi_scan *scan, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Whether the query selects a record without a length, which must lie inside a chosen task. */
bool pi_scan_selects_moment(const struct pi_scan *scan, const struct pi_record *record);

/* Once it is over: how much of the recording lies in the query's range. */
static inline uint64_t pi_scan_length_ns(const struct pi_scan *scan)
{
	uint64_t end_ns = PI_MIN(scan->summary.last_ns - scan->summary.start_ns,
				 scan->query.to_ns ?: UINT64_MAX);

	return end_ns - PI_MIN(scan->query.from_ns, end_ns);
}

/* Reads to the end for the summary alone, and with a period for the count of its samples. */
PI_MUST_CHECK int pi_scan_summarize(struct pi_scan *scan, struct pi_err *err);

#endif
