/* The evidence from collections and from the event `jvm`. */
#include "read/views/explain/evidence.h"

/* Less is the usual cost of a safepoint, and no thread's fault. */
#define LEAST_HOLD_UP_PERCENT 5

struct pass {
	struct pi_evidence *evidence;
	const struct pi_scan *scan;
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
static bool end_share(const struct pi_evidence *evidence, struct pi_process_evidence *process,
		      enum pi_vital vital, uint64_t time_ns)
{
	uint64_t from_ns = PI_MAX(process->latest[vital].time_ns, evidence->from_ns),
		 to_ns = PI_MIN(time_ns, evidence->to_ns);
	double percent = process->latest[vital].value;

	process->latest[vital].time_ns = time_ns;
	if (from_ns >= to_ns || !(percent > 0))
		return true;

	uint64_t ns = (uint64_t)PI_MIN((double)(to_ns - from_ns) * percent / 100,
				       (double)evidence->to_ns);
	process->share_ns[vital] += ns;
	/* The JVM counts a wait when it is over, so the wait began earlier. */
	return vital != PI_VITAL_TO_SAFEPOINTS || percent < LEAST_HOLD_UP_PERCENT ||
	       pi_vector_push(&process->hold_ups,
			      ((struct pi_hold_up){ from_ns - PI_MIN(ns, from_ns), to_ns,
						    (double)ns / (double)(ns + to_ns - from_ns) }));
}

static bool add_counter(const struct pass *pass, struct pi_process_evidence *process,
			const struct pi_counter_record *counter, uint64_t time_ns)
{
	const struct pi_names *names = pass->scan->labels.names;
	enum pi_vital vital = 0;
	double value;

	while (vital < PI_VITALS &&
	       strcmp(pi_names_string(names, counter->name), pi_vital_names[vital]) != 0)
		vital++;
	if (counter->form != PI_NUMBER_REAL ||
	    strcmp(pi_names_string(names, counter->domain), PI_VITALS_DOMAIN) != 0)
		return true;
	memcpy(&value, &counter->value, sizeof(value));
	if (vital == PI_VITAL_HEAP && pi_query_has_time(&pass->scan->query, time_ns)) {
		double *least = &process->least_heap[pi_third_of(pass->evidence, time_ns)];
		*least = *least > 0 ? PI_MIN(*least, value) : value;
	}
	if (vital > PI_VITAL_THROTTLED)
		return true;

	bool done = end_share(pass->evidence, process, vital, time_ns);
	process->latest[vital].value = value;
	return done;
}

static bool observe(void *context, const struct pi_record *record)
{
	const struct pass *pass = context;
	const struct pi_scan *scan = pass->scan;

	if ((record->type != PI_RECORD_COUNTER && record->type != PI_RECORD_COLLECTIONS) ||
	    !record->pid ||
	    !pi_patterns_match(&scan->query.processes, record->pid,
			       pi_process_name(&scan->summary, record->pid)))
		return true;

	struct pi_process_evidence *process = process_of(pass->evidence, record->pid);
	uint64_t time_ns = pi_since_start(&scan->summary, record->time_ns);
	if (process && record->type == PI_RECORD_COUNTER)
		return add_counter(pass, process, &record->counter, time_ns);
	if (process && pi_query_has_time(&scan->query, time_ns)) {
		process->pauses += record->collections.count;
		process->pause_ns += record->collections.pause_ns;
	}
	return process != NULL;
}

int pi_gather_counters(struct pi_evidence *evidence, struct pi_err *err)
{
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_again(evidence->scan, &evidence->scan->query);
	struct pass pass = { evidence, scan };

	if (!scan)
		return pi_fail(err, ENOMEM, "out of memory");
	scan->observer = (struct pi_observer){ observe, &pass };

	int rc = pi_scan_summarize(scan, err);
	for (size_t i = 0; rc == 0 && i < evidence->processes.count; i++)
		for (enum pi_vital vital = 0; rc == 0 && vital <= PI_VITAL_THROTTLED; vital++)
			if (!end_share(evidence, &evidence->processes.items[i], vital,
				       evidence->to_ns))
				rc = pi_fail(err, ENOMEM, "out of memory");
	return rc;
}
