/* query.h: which samples a profile is made of, and how it names them. Zeroed, it takes all. */
#ifndef PI_READ_QUERY_QUERY_H
#define PI_READ_QUERY_QUERY_H

#include "base/period.h"
#include "format/fields.h"
#include "read/query/labels.h"

#define PI_MAX_PATTERNS 32

/* The states of enum pi_thread_state, and a last one for any that a later release adds. */
#define PI_STATES (PI_STATE_STOPPED + 2)

enum pi_metric {
	PI_METRIC_SAMPLES,
	PI_METRIC_NS,
	PI_METRIC_CALLS,
	PI_METRIC_BYTES,
	PI_METRIC_INSTRUCTIONS,
	PI_METRICS
};

enum pi_grouping {
	PI_GROUP_NONE,
	PI_GROUP_THREADS,
	PI_GROUP_PROCESSES,
	PI_GROUP_POOLS,	   /* threads whose names differ only in a last number */
	PI_GROUP_PROGRAMS, /* processes of one name */
};

/* Ids, names or shell patterns, in any letter case. One must match, unless there are none. */
struct pi_patterns {
	const char *items[PI_MAX_PATTERNS];
	size_t count;
};

/* Whole names of functions, or shell patterns; see frame_filter.h. */
struct pi_frame_choice {
	struct pi_patterns focus, exclude, hide, fold;
	bool only_own, folds_recursion, folds_start_up;
};

/* The tasks to look inside. */
struct pi_task_choice {
	struct pi_patterns names;
	bool only_slow;
	uint64_t slower_than_ns;
	double percentile;	      /* if not 0, it gives each name a limit of its own */
	bool takes_the_rest;	      /* those that are not slow */
	const struct pi_scan *within; /* if not NULL, only those whose begin it selects */
};

#define PI_DEFAULT_MAX_STACKS 100000
#define PI_SUMS_CHOICE 400

/* What to ask a fleet's database for, as it was typed. */
struct pi_fleet_choice {
	struct pi_patterns urls, tags;
	size_t max_stacks; /* of an event; 0 for the default */
	bool has_offset;   /* a time since the start was given too */
};

/* What a recording of a fleet's sums stands for. It has no times, threads, pids, lines or tiers. */
struct pi_sums {
	char choice[PI_SUMS_CHOICE]; /* the labels and the period, in words */
	uint64_t hosts, recordings;
	uint64_t incomplete;			      /* recordings */
	uint64_t recorded_ns;			      /* by all recorders together */
	double samples_an_observation[PI_MAX_EVENTS]; /* by the event's id; at least 1 */
};

struct pi_query {
	const char *event; /* NULL: the recording's first that has what the query needs */
	enum pi_metric metric;
	bool in_own_unit; /* samples of bytes or of waits count as those */
	struct pi_patterns threads, excluded_threads, processes;
	struct pi_frame_choice frames;
	uint64_t from_ns, to_ns; /* since the start; `to_ns` is excluded, and 0 means the end */
	struct pi_period period; /* a scan of a series turns it into those two */
	unsigned states;	 /* a bit for each that is wanted; 0 means all */
	struct pi_task_choice tasks;
	struct pi_fleet_choice fleet;
	const struct pi_sums *sums; /* if the input is a fleet's */
	uint64_t max_export_bytes;  /* 0: the default of read/interchange/size_limit.h */
	enum pi_grouping grouping;
	struct pi_label_detail detail;
	struct pi_patterns source_folders; /* for the page */
	struct pi_symbol_store *symbols;   /* or NULL */
	bool with_cpi;	/* beside cycles or instructions, the other's samples make paths too */
	bool as_stored; /* a call trace is not played back into trees */
	bool keeps_intervals; /* samples keep their weights where an event has several intervals */
	bool stacks_optional; /* an event without stacks is no failure */
	bool rereads;	      /* pi_scan_again() will be called, so the input must not be a pipe */
};

/* Ends with NULL. */
extern const char *const pi_metric_names[PI_METRICS + 1];

bool pi_patterns_match(const struct pi_patterns *patterns, uint32_t id, const char *name);
bool pi_patterns_match_name(const struct pi_patterns *patterns, const char *name);
bool pi_query_takes_thread(const struct pi_query *query, uint32_t tid, const char *name);

/* Whether it leaves out samples. */
bool pi_query_has_filters(const struct pi_query *query);

/* Whether it looks at or changes frames, besides those of a thread's start. */
bool pi_query_reshapes_stacks(const struct pi_query *query);

static inline bool pi_groups_threads(enum pi_grouping grouping)
{
	return grouping == PI_GROUP_THREADS || grouping == PI_GROUP_POOLS;
}

static inline bool pi_query_has_tasks(const struct pi_query *query)
{
	return query->tasks.names.count > 0 || query->tasks.only_slow;
}

static inline bool pi_query_is_of_fleet(const struct pi_query *query)
{
	return query->fleet.urls.count > 0;
}

static inline bool pi_query_has_time(const struct pi_query *query, uint64_t since_start)
{
	return since_start >= query->from_ns && (!query->to_ns || since_start < query->to_ns);
}

static inline unsigned pi_sample_state(const struct pi_sample_record *sample)
{
	return sample->state < PI_STATES ? sample->state : PI_STATES - 1;
}

#endif
