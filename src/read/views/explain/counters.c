/* The evidence from all records but samples. */
#include "base/clock.h"
#include "read/query/tasks.h"
#include "read/views/explain/evidence.h"

/* Less is the usual cost of a safepoint, and no thread's fault. */
#define LEAST_HOLD_UP_NS PI_MS

struct pass {
	struct pi_evidence *evidence;
	const struct pi_scan *scan;
	struct pi_tasks tasks;
	struct pi_task_rows rows;
};

static struct pi_process_evidence *process_of(struct pi_evidence *evidence, uint32_t pid)
{
	struct pi_map_slot *slot = pi_map_put(&evidence->by_pid, pid);

	if (slot && !slot->number &&
	    pi_vector_push(&evidence->processes, (struct pi_process_evidence){ .pid = pid }))
		slot->number = evidence->processes.count;
	return slot && slot->number ? &evidence->processes.items[slot->number - 1] : NULL;
}

/* Adds the time since the share's last record. */
static void end_share(const struct pi_evidence *evidence, struct pi_process_evidence *process,
		      enum pi_vital vital, uint64_t time_ns)
{
	uint64_t from_ns = PI_MAX(process->latest[vital].time_ns, evidence->from_ns),
		 to_ns = PI_MIN(time_ns, evidence->to_ns);
	double percent = process->latest[vital].value;

	process->latest[vital].time_ns = time_ns;
	if (from_ns < to_ns && percent > 0)
		process->share_ns[vital] += (uint64_t)PI_MIN(
			(double)(to_ns - from_ns) * percent / 100, (double)evidence->to_ns);
}

/* A task inside another is part of that one's account. */
static bool add_task(struct pass *pass, const struct pi_task_span *span)
{
	if (span->depth > 0 || span->kind > PI_TASK_OVERLAPPED ||
	    strcmp(span->domain, PI_HANDOFF_DOMAIN) == 0 ||
	    !pi_scan_selects(pass->scan, span->pid, span->tid, span->start_ns))
		return true;

	struct pi_task_row *row = pi_task_row_of(&pass->rows, span);
	return row && pi_task_row_add(row, span);
}

static bool add_span(void *context, struct pi_task_span *span)
{
	struct pass *pass = context;
	struct pi_process_evidence *process = process_of(pass->evidence, span->pid);
	uint64_t from_ns = pi_since_start(&pass->scan->summary, span->start_ns),
		 ns = pi_span_length(span);
	const char *prefix = PI_SAFEPOINT ": ";

	if (!process || !pi_query_has_time(&pass->scan->query, from_ns))
		return process != NULL;
	if (span->kind == PI_TASK_GC)
		return pi_tally_add(&process->causes, span->domain, strlen(span->domain) + 1, ns);
	if (strcmp(span->domain, PI_VITALS_DOMAIN) != 0)
		return add_task(pass, span);
	if (strncmp(span->name, prefix, strlen(prefix)) == 0)
		return pi_tally_add(&process->operations, span->name + strlen(prefix),
				    strlen(span->name + strlen(prefix)) + 1, ns);
	return strcmp(span->name, PI_REACHING) != 0 || ns < LEAST_HOLD_UP_NS ||
	       pi_vector_push(&process->hold_ups, ((struct pi_hold_up){ from_ns, from_ns + ns }));
}

static bool add_marker(const struct pass *pass, const struct pi_record *record)
{
	if (strcmp(pi_names_string(pass->scan->labels.names, record->marker.name), PI_DEADLOCK) !=
		    0 ||
	    !pi_scan_selects(pass->scan, record->pid, record->tid, record->time_ns))
		return true;

	struct pi_map_slot *slot =
		pi_map_put(&pass->evidence->deadlocked, pi_thread_key(record->pid, record->tid));
	return slot && ++slot->number;
}

static void add_counter(const struct pass *pass, struct pi_process_evidence *process,
			const struct pi_counter_record *counter, uint64_t time_ns)
{
	const struct pi_names *names = pass->scan->labels.names;
	enum pi_vital vital = 0;
	double value;

	while (vital < PI_VITALS &&
	       strcmp(pi_names_string(names, counter->name), pi_vital_names[vital]) != 0)
		vital++;
	if (counter->form != PI_NUMBER_REAL ||
	    strcmp(pi_names_string(names, counter->domain), PI_VITALS_DOMAIN) != 0 ||
	    vital == PI_VITALS)
		return;
	memcpy(&value, &counter->value, sizeof(value));
	if (vital == PI_VITAL_HEAP && pi_query_has_time(&pass->scan->query, time_ns)) {
		double *least = &process->least_heap[pi_third_of(pass->evidence, time_ns)];
		*least = *least > 0 ? PI_MIN(*least, value) : value;
	}
	if (pi_query_has_time(&pass->scan->query, time_ns))
		process->greatest[vital] = PI_MAX(process->greatest[vital], value);
	if (vital <= PI_VITAL_THROTTLED) {
		end_share(pass->evidence, process, vital, time_ns);
		process->latest[vital].value = value;
	}
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pass *pass = context;
	const struct pi_scan *scan = pass->scan;
	enum pi_record_type type = record->type;
	bool is_task = type == PI_RECORD_TASK_BEGIN || type == PI_RECORD_TASK_END;

	if (!is_task && type != PI_RECORD_COUNTER && type != PI_RECORD_COLLECTIONS &&
	    type != PI_RECORD_MARKER)
		return pi_lock_takers_observe(&pass->evidence->takers, scan, record);
	if (!record->pid || !pi_patterns_match(&scan->query.processes, record->pid,
					       pi_process_name(&scan->summary, record->pid)))
		return true;
	if (!pi_rss_table_observe(&pass->evidence->rss, scan, record))
		return false;
	if (is_task)
		return pi_tasks_add(&pass->tasks, record);
	if (type == PI_RECORD_MARKER)
		return add_marker(pass, record);

	struct pi_process_evidence *process = process_of(pass->evidence, record->pid);
	uint64_t time_ns = pi_since_start(&scan->summary, record->time_ns);
	if (process && type == PI_RECORD_COUNTER) {
		add_counter(pass, process, &record->counter, time_ns);
	} else if (process && pi_query_has_time(&scan->query, time_ns)) {
		process->pauses += record->collections.count;
		process->pause_ns += record->collections.pause_ns;
	}
	return process != NULL;
}

int pi_gather_counters(struct pi_evidence *evidence, struct pi_err *err)
{
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_again(evidence->scan, &evidence->scan->query);
	struct pass pass = { evidence, scan, .tasks = { .on_end = add_span, .context = &pass } };

	if (!scan)
		return pi_fail(err, ENOMEM, "out of memory");
	pass.tasks.names = scan->labels.names;
	scan->observer = (struct pi_observer){ observe, &pass };

	int rc = pi_scan_summarize(scan, err);
	for (size_t i = 0; i < evidence->processes.count; i++)
		for (enum pi_vital vital = 0; vital <= PI_VITAL_THROTTLED; vital++)
			end_share(evidence, &evidence->processes.items[i], vital, evidence->to_ns);
	pi_rss_table_sort(&evidence->rss);
	if (rc == 0)
		rc = pi_gather_slow_tasks(evidence, &pass.rows, err);
	pi_task_rows_clear(&pass.rows);
	pi_tasks_clear(&pass.tasks);
	return rc;
}
