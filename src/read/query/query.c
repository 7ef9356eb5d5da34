#include "read/query/query.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "format/merger.h"

const char *const pi_metric_names[PI_METRICS + 1] = { "samples", "ns", "calls", "bytes",
						      "instructions" };

bool pi_patterns_match_name(const struct pi_patterns *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (strcasecmp(patterns->items[i], name) == 0 ||
		    fnmatch(patterns->items[i], name, FNM_CASEFOLD) == 0)
			return true;
	return patterns->count == 0;
}

bool pi_patterns_match(const struct pi_patterns *patterns, uint32_t id, const char *name)
{
	char number[16], original[16];

	if (pi_patterns_match_name(patterns, name))
		return true;
	snprintf(number, sizeof(number), "%" PRIu32, id);
	snprintf(original, sizeof(original), "%" PRIu32, id % PI_PID_STEP);
	for (size_t i = 0; i < patterns->count; i++)
		if (strcmp(patterns->items[i], number) == 0 ||
		    strcmp(patterns->items[i], original) == 0)
			return true;
	return false;
}

bool pi_query_has_filters(const struct pi_query *query)
{
	return query->frames.focus.count || query->frames.exclude.count ||
	       query->excluded_threads.count || query->threads.count || query->processes.count ||
	       query->from_ns || query->to_ns || pi_period_is_set(&query->period) ||
	       query->states || pi_query_has_tasks(query);
}

bool pi_query_takes_thread(const struct pi_query *query, uint32_t tid, const char *name)
{
	return pi_patterns_match(&query->threads, tid, name) &&
	       !(query->excluded_threads.count &&
		 pi_patterns_match(&query->excluded_threads, tid, name));
}

bool pi_query_reshapes_stacks(const struct pi_query *query)
{
	const struct pi_frame_choice *frames = &query->frames;

	return frames->focus.count || frames->exclude.count || frames->hide.count ||
	       frames->fold.count || frames->only_own || frames->folds_recursion ||
	       query->detail.unit;
}
