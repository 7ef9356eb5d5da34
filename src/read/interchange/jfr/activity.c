#include "read/interchange/jfr/activity.h"

#include "format/vitals.h"

#define MOST_PAUSES_A_RECORD 100000

static bool is_selected(const struct pi_scan *scan, uint32_t pid, uint64_t time_ns)
{
	return pi_query_has_time(&scan->query, pi_since_start(&scan->summary, time_ns)) &&
	       pi_patterns_match(&scan->query.processes, pid, pi_process_name(&scan->summary, pid));
}

/* Returns the start of the event. */
static size_t begin(struct pi_jfr_activity *activity, enum pi_jfr_type type, uint64_t start_ns,
		    uint64_t ns)
{
	size_t start = activity->chunk->count;

	pi_jfr_numbers(activity->chunk, type, pi_since_start(&activity->scan->summary, start_ns),
		       ns);
	return start;
}

static void put_pause(struct pi_jfr_activity *activity, const char *collector, const char *cause,
		      uint64_t start_ns, uint64_t ns)
{
	struct pi_buffer *chunk = activity->chunk;
	uint64_t id = ++activity->collections;
	bool is_old = strcasestr(collector, "full") || strcasestr(collector, "old") ||
		      strstr(collector, "MSC") || strstr(collector, "Compact") ||
		      strstr(collector, "major");

	size_t start = begin(activity, PI_JFR_T_COLLECTION, start_ns, ns);
	pi_jfr_numbers(chunk, id);
	pi_jfr_string(chunk, collector);
	pi_jfr_string(chunk, cause);
	pi_jfr_numbers(chunk, ns, ns);
	pi_jfr_end_event(chunk, start);

	start = begin(activity, PI_JFR_T_PAUSE, start_ns, ns);
	pi_jfr_numbers(chunk, 0, id);
	pi_jfr_string(chunk, "GC Pause");
	pi_jfr_end_event(chunk, start);

	start = begin(activity, is_old ? PI_JFR_T_OLD : PI_JFR_T_YOUNG, start_ns, ns);
	pi_jfr_numbers(chunk, id);
	pi_jfr_end_event(chunk, start);
}

/* Only the last pause of a record has a time. The others share the rest, and lie just before it. */
static void put_pauses(struct pi_jfr_activity *activity, const struct pi_record *record)
{
	const struct pi_collections_record *all = &record->collections;
	const struct pi_task_span *last = &activity->last_pause;
	bool is_known = last->pid == record->pid && last->end_ns == record->time_ns;
	uint64_t end_ns = record->time_ns, left_ns = all->pause_ns,
		 count = PI_MIN(all->count, MOST_PAUSES_A_RECORD);

	for (uint64_t left = count; left > 0 && activity->chunk->count < INT32_MAX; left--) {
		bool is_last = is_known && left == count;
		uint64_t ns = is_last && left > 1 ? PI_MIN(pi_span_length(last), left_ns)
						  : left_ns / left;

		end_ns -= PI_MIN(ns, end_ns);
		left_ns -= ns;
		put_pause(activity, all->collector, is_last ? last->domain : "", end_ns, ns);
	}
}

static bool put_span(void *context, struct pi_task_span *span)
{
	struct pi_jfr_activity *activity = context;
	struct pi_buffer *chunk = activity->chunk;
	const char *prefix = PI_SAFEPOINT;
	bool is_of_jvm = strcmp(span->domain, PI_VITALS_DOMAIN) == 0;
	enum pi_jfr_type type =
		is_of_jvm && strcmp(span->name, PI_REACHING) == 0		? PI_JFR_T_SAFEPOINT
		: is_of_jvm && strncmp(span->name, prefix, strlen(prefix)) == 0 ? PI_JFR_T_OPERATION
										: PI_JFR_T_TASK;

	if (span->kind == PI_TASK_GC)
		activity->last_pause = *span;
	if (span->kind == PI_TASK_GC ||
	    !(pi_span_is_process_wide(span)
		      ? is_selected(activity->scan, span->pid, span->start_ns)
		      : pi_scan_selects(activity->scan, span->pid, span->tid, span->start_ns)))
		return true;

	size_t start = begin(activity, type, span->start_ns, pi_span_length(span));
	pi_jfr_numbers(chunk,
		       span->tid ? pi_jfr_thread_key(activity->pools, span->pid, span->tid) : 0);
	if (type == PI_JFR_T_OPERATION) {
		pi_jfr_string(chunk, span->name + strlen(prefix) +
					     strspn(span->name + strlen(prefix), ": "));
		pi_jfr_numbers(chunk, true);
	} else if (type == PI_JFR_T_TASK) {
		pi_jfr_string(chunk, span->name);
		pi_jfr_string(chunk, span->domain);
	}
	pi_jfr_end_event(chunk, start);
	return !chunk->failed;
}

bool pi_jfr_activity_observe(void *context, const struct pi_record *record)
{
	struct pi_jfr_activity *activity = context;

	activity->tasks.names = activity->scan->labels.names;
	activity->tasks.on_end = put_span;
	activity->tasks.context = activity;
	activity->first_pid = activity->first_pid ?: record->pid;
	if (record->type == PI_RECORD_COLLECTIONS &&
	    is_selected(activity->scan, record->pid, record->time_ns))
		put_pauses(activity, record);
	return pi_tasks_add(&activity->tasks, record);
}
