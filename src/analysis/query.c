#include "analysis/query.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

const char *pi_metric_name(enum pi_metric metric)
{
	static const char *const names[PI_METRICS] = { "samples", "ns", "calls", "bytes",
						       "instructions" };

	return names[metric];
}

bool pi_patterns_match(const struct pi_patterns *patterns, uint32_t id, const char *name)
{
	char number[16];

	if (patterns->count == 0)
		return true;
	snprintf(number, sizeof(number), "%" PRIu32, id);
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		if (strcmp(pattern, number) == 0 || strcasecmp(pattern, name) == 0 ||
		    fnmatch(pattern, name, FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

bool pi_query_has_filters(const struct pi_query *query)
{
	return query->threads.count || query->processes.count || query->from_ns || query->to_ns ||
	       query->states;
}
