#include "sys/perf/event_names.h"

#include <ctype.h>
#include <string.h>

#define CACHE_EVENT(text, cache, operation, result)                                               \
	{                                                                                         \
		.name = text, .type = PERF_TYPE_HW_CACHE, .interval = PI_OTHER_EVENT_INTERVAL,    \
		.config = PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
			  PERF_COUNT_HW_CACHE_RESULT_##result << 16                               \
	}
#define READS(text, cache)                               \
	CACHE_EVENT(text "-loads", cache, READ, ACCESS), \
		CACHE_EVENT(text "-load-misses", cache, READ, MISS)
#define WRITES(text, cache)                                \
	CACHE_EVENT(text "-stores", cache, WRITE, ACCESS), \
		CACHE_EVENT(text "-store-misses", cache, WRITE, MISS)
#define PREFETCHES(text, cache)                                   \
	CACHE_EVENT(text "-prefetches", cache, PREFETCH, ACCESS), \
		CACHE_EVENT(text "-prefetch-misses", cache, PREFETCH, MISS)
#define DATA_CACHE(text, cache) READS(text, cache), WRITES(text, cache), PREFETCHES(text, cache)
#define FAULTS(text, kind)                                               \
	{                                                                \
		.name = text, .type = PERF_TYPE_SOFTWARE, .interval = 1, \
		.config = PERF_COUNT_SW_##kind##_FAULTS                  \
	}

#define LONGEST_RAW_CODE 16
#define BLANKS " \t\r\n"

static const struct pi_perf_event rarer[] = {
	FAULTS("alignment-faults", ALIGNMENT),
	FAULTS("emulation-faults", EMULATION),
	DATA_CACHE("l1-dcache", L1D),
	READS("l1-icache", L1I),
	PREFETCHES("l1-icache", L1I),
	DATA_CACHE("llc", LL),
	DATA_CACHE("dtlb", DTLB),
	READS("itlb", ITLB),
	READS("branch", BPU),
	DATA_CACHE("node", NODE),
};

const struct pi_perf_event *pi_generic_event(size_t index)
{
	for (const struct pi_perf_event *event = pi_perf_events; event->name; event++)
		if (index-- == 0)
			return event;
	return index < PI_COUNT(rarer) ? &rarer[index] : NULL;
}

static bool parse_raw(const char *name, struct pi_perf_event *event)
{
	if (tolower((unsigned char)name[0]) != 'r')
		return false;

	const char *code = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
	size_t digits = strspn(code, "0123456789abcdefABCDEF");
	if (digits == 0 || digits > LONGEST_RAW_CODE ||
	    code[digits + strspn(code + digits, BLANKS)])
		return false;
	*event = (struct pi_perf_event){ .name = name,
					 .type = PERF_TYPE_RAW,
					 .config = strtoull(code, NULL, 16),
					 .interval = PI_OTHER_EVENT_INTERVAL };
	return true;
}

static const struct pi_perf_event *find_generic(const char *name)
{
	char word[64];
	size_t length = strcspn(name, BLANKS);

	if (length >= sizeof(word) || name[length + strspn(name + length, BLANKS)])
		return NULL;
	*(char *)mempcpy(word, name, length) = '\0';
	for (size_t i = 0; i < PI_COUNT(rarer); i++)
		if (pi_perf_name_matches(word, rarer[i].name))
			return &rarer[i];
	return pi_perf_event_named(word);
}

int pi_event_parse(const char *name, struct pi_perf_event *event, struct pi_err *err)
{
	name += strspn(name, BLANKS);

	const struct pi_perf_event *known = find_generic(name);
	if (known)
		*event = *known;
	else if (!parse_raw(name, event))
		return pi_fail(err, EINVAL,
			       "unknown event '%s'; `pinspect cpi --list` lists the counters",
			       name);
	return 0;
}
