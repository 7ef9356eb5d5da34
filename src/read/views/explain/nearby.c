#include "read/views/explain/nearby.h"

#include "base/clock.h"

#define LONGEST_NS (3600 * PI_SECOND)
#define SHORTEST_NS (2 * PI_SECOND)

/* The range itself has warned of what is wrong with the files. */
static void ignore(const char *text PI_UNUSED)
{
}

static struct pi_query query_beside(struct pi_query query, bool before)
{
	struct pi_period *period = &query.period;
	bool by_clock = pi_period_is_set(period);
	uint64_t *from_ns = by_clock ? &period->since_ns : &query.from_ns,
		 *to_ns = by_clock ? &period->until_ns : &query.to_ns;

	if (by_clock) {
		period->since = period->until = "";
		query.from_ns = query.to_ns = 0;
	}
	if (before) {
		*to_ns = *from_ns;
		*from_ns -= PI_MIN(*from_ns, LONGEST_NS);
	} else {
		*from_ns = *to_ns;
		*to_ns += *to_ns ? LONGEST_NS : 0;
	}
	return query;
}

bool pi_nearby_gather(struct pi_nearby *nearby, const char *const *paths, size_t count,
		      const struct pi_evidence *own)
{
	struct pi_evidence *evidence = &nearby->evidence;
	struct pi_err err;

	for (int before = 1; before >= 0; before--) {
		struct pi_query query = query_beside(own->scan->query, before);

		if (!query.to_ns && !query.period.until_ns)
			continue;
		pi_nearby_close(nearby);
		*nearby = (struct pi_nearby){ .input.warn = ignore, .is_open = true };
		if (pi_input_open(&nearby->input, paths, count, &query, &err) == 0 &&
		    pi_scan_summarize(nearby->input.scan, &err) == 0 &&
		    pi_evidence_gather(evidence, nearby->input.scan, &err) == 0 &&
		    evidence->to_ns >= evidence->from_ns + SHORTEST_NS)
			return true;
	}
	return false;
}

void pi_nearby_close(struct pi_nearby *nearby)
{
	pi_evidence_clear(&nearby->evidence);
	if (nearby->is_open)
		pi_input_close(&nearby->input);
}
