#include "read/views/profile/event_counts.h"

#define LONGEST_NAME 4096

static const struct {
	enum pi_event_trait trait;
	enum pi_record_type type;
} counted[] = {
	{ PI_TRAIT_HOOKS, PI_RECORD_HOOK },
	{ PI_TRAIT_SYSCALLS, PI_RECORD_SYSCALL },
	{ PI_TRAIT_PAGE_FAULTS, PI_RECORD_PAGE_FAULT },
	{ PI_TRAIT_MAPPINGS, PI_RECORD_MAPPING },
};

enum pi_record_type pi_event_counts_type(const struct pi_event_summary *event)
{
	for (size_t i = 0; event && !pi_has_stacks(event) && i < PI_COUNT(counted); i++)
		if (event->event.traits & counted[i].trait)
			return counted[i].type;
	return 0;
}

/* Returns the record's name, or NULL if it is of no type that is counted. */
static const char *classify(const struct pi_record *record, struct pi_event_counts_key *key)
{
	*key = (struct pi_event_counts_key){ .type = record->type };
	switch (record->type) {
	case PI_RECORD_HOOK:
		key->code = record->hook.major;
		key->minor = record->hook.minor;
		return "";
	case PI_RECORD_SYSCALL:
		key->code = (int32_t)record->syscall.number;
		return record->syscall.name;
	case PI_RECORD_PAGE_FAULT:
		return "";
	case PI_RECORD_MAPPING:
		return record->mapping.path;
	default:
		return NULL;
	}
}

struct open_call {
	const struct pi_event_counts_key *key; /* NULL once it has returned */
	uint64_t since_ns;
};

static void *kept_in(struct pi_map *map, uint64_t key, size_t size)
{
	struct pi_map_slot *slot = pi_map_put(map, key);

	return slot ? slot->pointer ?: (slot->pointer = calloc(1, size)) : NULL;
}

static bool enter_call(struct pi_event_counts *counts, const struct pi_record *record,
		       const struct pi_event_counts_key *key)
{
	struct open_call *call = kept_in(&counts->open_calls,
					 pi_thread_key(record->pid, record->tid), sizeof(*call));

	if (call)
		*call = (struct open_call){ key, record->time_ns };
	return call != NULL;
}

/* A return whose entry was lost, or filtered out, counts for nothing. */
static bool end_call(struct pi_event_counts *counts, const struct pi_record *record)
{
	struct open_call *call =
		pi_map_get(&counts->open_calls, pi_thread_key(record->pid, record->tid));
	const struct pi_event_counts_key *key = call ? pi_take(call->key) : NULL;
	uint32_t error = record->syscall_return.error;

	if (!key || (uint32_t)key->code != record->syscall_return.number ||
	    record->time_ns < call->since_ns)
		return true;

	struct pi_syscall_results *results =
		kept_in(&counts->results, (uintptr_t)key, sizeof(*results));
	if (!results)
		return false;
	results->total_ns += record->time_ns - call->since_ns;
	results->failures += error != 0;
	return pi_durations_add(&results->durations, record->time_ns - call->since_ns) &&
	       (!error || pi_tally_add(&results->errors, &error, sizeof(error), 1));
}

bool pi_event_counts_observe(void *context, const struct pi_record *record)
{
	struct pi_event_counts *counts = context;
	const struct pi_scan *scan = counts->scan;
	const struct pi_query *query = &scan->query;
	union {
		struct pi_event_counts_key key;
		char room[sizeof(struct pi_event_counts_key) + LONGEST_NAME + 1];
	} row;
	const char *name = classify(record, &row.key);

	if (record->type == PI_RECORD_SYSCALL_RETURN)
		return end_call(counts, record);
	/* With no event yet, it may be this record's that the scan settles for. */
	if (!name || (scan->event && pi_event_counts_type(scan->event) != record->type))
		return true;

	const char *thread = pi_thread_name(&scan->summary, record->pid, record->tid);
	const char *process = pi_process_name(&scan->summary, record->pid);
	if (!pi_query_takes_thread(query, record->tid, thread) ||
	    !pi_patterns_match(&query->processes, record->pid, process) ||
	    !pi_query_has_time(query, pi_since_start(&scan->summary, record->time_ns)))
		return true;
	if (query->grouping != PI_GROUP_NONE) {
		row.key.who = query->grouping == PI_GROUP_THREADS ? thread : process;
		row.key.id = query->grouping == PI_GROUP_THREADS ? record->tid : record->pid;
	}

	char *end = mempcpy(row.room + sizeof(row.key), name, strnlen(name, LONGEST_NAME));
	*end++ = '\0';

	const struct pi_sum *sum =
		pi_tally_add(&counts->tally, row.room, (size_t)(end - row.room), 1);
	return sum && (record->type != PI_RECORD_SYSCALL || enter_call(counts, record, sum->key));
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_sums(const void *left, const void *right)
{
	const struct pi_sum *a = left, *b = right;
	const struct pi_event_counts_key *x = a->key, *y = b->key;
	const int orders[] = { ORDER(b->value, a->value), ORDER(x->code, y->code),
			       ORDER(x->minor, y->minor), ORDER(x->id, y->id) };

	for (size_t i = 0; i < PI_COUNT(orders); i++)
		if (orders[i] != 0)
			return orders[i];
	return strcmp(x->name, y->name);
}

void pi_event_counts_finish(struct pi_event_counts *counts)
{
	enum pi_record_type type = pi_event_counts_type(counts->scan->event);
	struct pi_sum *sums = counts->tally.sums.items;
	size_t kept = 0;

	for (size_t i = 0; i < counts->tally.sums.count; i++) {
		const struct pi_event_counts_key *key = sums[i].key;
		if (key->type != type)
			continue;
		counts->total += sums[i].value;
		sums[kept++] = sums[i];
	}
	counts->tally.sums.count = kept;
	if (kept > 0)
		qsort(sums, kept, sizeof(*sums), compare_sums);
}

void pi_event_counts_clear(struct pi_event_counts *counts)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&counts->results, slot));) {
		struct pi_syscall_results *results = slot->pointer;

		if (results) {
			pi_durations_clear(&results->durations);
			pi_tally_clear(&results->errors);
		}
		free(results);
	}
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&counts->open_calls, slot));)
		free(slot->pointer);
	pi_map_clear(&counts->results);
	pi_map_clear(&counts->open_calls);
	pi_tally_clear(&counts->tally);
}
