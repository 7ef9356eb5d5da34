#include "read/query/summary.h"

#include <string.h>

#define MAX_NAMED (1u << 23) /* threads, and likewise processes */
#define MAX_TEXT_BYTES ((size_t)1 << 30)

/* Replaces the text with a lasting copy, which equal texts share. */
static bool keep(struct pi_summary *summary, const char **text)
{
	if (!summary->strings && !(summary->strings = pi_names_new()))
		return false;

	uint32_t id = pi_names_add_string(summary->strings, *text, strlen(*text));
	*text = pi_names_string(summary->strings, id);
	return id != 0 && pi_names_bytes(summary->strings) <= MAX_TEXT_BYTES;
}

static int set_name(struct pi_summary *summary, struct pi_map *map, uint64_t who, const char *name,
		    struct pi_err *err)
{
	struct pi_map_slot *slot = pi_map_put(map, who);

	if (!slot || !keep(summary, &name))
		return pi_fail(err, ENOMEM, "out of memory");
	slot->pointer = (void *)name;
	if (map->count > MAX_NAMED)
		return pi_fail(err, E2BIG, "has more than %u threads or processes", MAX_NAMED);
	return 0;
}

const char *pi_process_name(const struct pi_summary *summary, uint32_t pid)
{
	const char *name = pi_map_get(&summary->processes, pi_thread_key(pid, 0));

	return name ? name : "";
}

const char *pi_thread_name(const struct pi_summary *summary, uint32_t pid, uint32_t tid)
{
	const char *name = pi_map_get(&summary->threads, pi_thread_key(pid, tid));

	return name ? name : "";
}

static int add_session(struct pi_summary *summary, const struct pi_record *record,
		       struct pi_err *err)
{
	struct pi_session_record session = record->session;

	if (summary->has_session)
		return 0;
	session.pid_space = session.pid_space ?: "";
	if (!keep(summary, &session.command) || !keep(summary, &session.host) ||
	    !keep(summary, &session.kernel) || !keep(summary, &session.version) ||
	    !keep(summary, &session.pid_space))
		return pi_fail(err, ENOMEM, "out of memory");
	summary->session = session;
	summary->has_session = true;
	summary->start_ns = record->time_ns;
	return 0;
}

static int add_note(struct pi_summary *summary, const char *text, struct pi_err *err)
{
	for (size_t i = 0; i < summary->note_count; i++)
		if (strcmp(summary->notes[i], text) == 0)
			return 0;
	if (summary->note_count == PI_MAX_NOTES) {
		summary->further_notes++;
		return 0;
	}
	if (!keep(summary, &text))
		return pi_fail(err, ENOMEM, "out of memory");
	summary->notes[summary->note_count++] = text;
	return 0;
}

static int add_event(struct pi_summary *summary, struct pi_event_record event, struct pi_err *err)
{
	size_t i = 0;

	if (!keep(summary, &event.name) || !keep(summary, &event.engine))
		return pi_fail(err, ENOMEM, "out of memory");
	while (i < summary->event_count && summary->events[i].event.name != event.name)
		i++;
	if (i == PI_MAX_EVENTS)
		return pi_fail(err, E2BIG, "has more than %d events", PI_MAX_EVENTS);

	bool changes =
		i < summary->event_count && summary->events[i].event.interval != event.interval;
	summary->event_count = PI_MAX(summary->event_count, i + 1);
	summary->events[i].event = event;
	summary->event_by_id[event.id] = &summary->events[i];
	if (!changes)
		return 0;
	return add_note(summary,
			"The sampling interval changed during this recording, and the last one is "
			"shown. Shares are of samples, so they favour the time with the shorter "
			"interval; choose one period with --from and --to.",
			err);
}

/* Every sum in a profile is part of a total that is checked here, so none of those can wrap. */
static int add_up(uint64_t *total, uint64_t amount, struct pi_err *err)
{
	if (__builtin_add_overflow(*total, amount, total))
		return pi_fail(err, EOVERFLOW, "has totals that do not fit in 64 bits");
	return 0;
}

static void add_counts(struct pi_counts *total, const struct pi_counts *counts)
{
	total->samples += counts->samples;
	total->lost += counts->lost;
	total->broken += counts->broken;
	total->truncated += counts->truncated;
}

static int count(struct pi_summary *summary, uint32_t id, struct pi_counts counts,
		 struct pi_err *err)
{
	struct pi_event_record undeclared = { .id = id,
					      .unit = PI_UNIT_COUNT,
					      .interval = 1,
					      .name = "unknown",
					      .engine = "unknown" };
	uint64_t due = summary->counts.samples + summary->counts.lost, amount;

	int rc = summary->event_by_id[id] ? 0 : add_event(summary, undeclared, err);
	if (rc == 0)
		rc = add_up(&due, counts.samples + counts.lost, err);
	if (rc < 0)
		return rc;

	struct pi_event_summary *event = summary->event_by_id[id];
	add_counts(&summary->counts, &counts);
	add_counts(&event->counts, &counts);
	if (__builtin_mul_overflow(counts.samples, event->event.interval, &amount))
		return pi_fail(err, EOVERFLOW, "has a sample that does not fit in 64 bits");
	return add_up(&event->amount, amount, err);
}

static int add_sample(struct pi_summary *summary, const struct pi_sample_record *sample,
		      struct pi_err *err)
{
	bool exact = pi_is_exact(summary->event_by_id[sample->event]);
	struct pi_counts counts = { .samples = exact ? sample->calls : sample->weight };

	if (sample->status == PI_STACK_TRUNCATED)
		counts.truncated = sample->weight;
	else if (sample->status != PI_STACK_WHOLE)
		counts.broken = sample->weight;
	summary->stacks++;

	int rc = count(summary, sample->event, counts, err);
	if (rc < 0)
		return rc;

	struct pi_event_summary *event = summary->event_by_id[sample->event];
	event->states[pi_sample_state(sample)] += sample->weight;
	pi_coverage_add(&event->coverage, sample->unsampled, counts.samples);
	if (sample->unsampled == PI_SEEN)
		event->sampled += counts.samples * event->event.interval;
	return 0;
}

static int add_activity(struct pi_summary *summary, const struct pi_record *record,
			struct pi_err *err)
{
	struct pi_activity activity = pi_activity_of(record);

	if (!pi_activity_add(&summary->activity, &activity))
		return pi_fail(err, EOVERFLOW, "has times that do not fit in 64 bits");
	return 0;
}

static int add_cost(struct pi_summary *summary, const struct pi_cost_record *cost,
		    struct pi_err *err)
{
	int rc = add_up(&summary->cost.captures, cost->captures, err);

	summary->has_cost = true;
	summary->cost.uncounted |= cost->uncounted;
	if (rc == 0)
		rc = add_up(&summary->cost.capture_ns, cost->capture_ns, err);
	return rc < 0 ? rc : add_up(&summary->cost.recorder_cpu_ns, cost->recorder_cpu_ns, err);
}

int pi_summary_add(struct pi_summary *summary, const struct pi_record *record, struct pi_err *err)
{
	if (!summary->has_time)
		summary->start_ns = record->time_ns;
	summary->has_time = true;
	summary->last_ns = PI_MAX(summary->last_ns, record->time_ns);

	switch (record->type) {
	case PI_RECORD_SESSION:
		return add_session(summary, record, err);
	case PI_RECORD_EVENT:
		return add_event(summary, record->event, err);
	case PI_RECORD_PROCESS:
		return set_name(summary, &summary->processes, pi_thread_key(record->pid, 0),
				record->process.name, err);
	case PI_RECORD_THREAD:
		return set_name(summary, &summary->threads, pi_thread_key(record->pid, record->tid),
				record->thread.name, err);
	case PI_RECORD_SAMPLE:
		return add_sample(summary, &record->sample, err);
	case PI_RECORD_SAMPLE_SUM:
		summary->stacks += record->sample_sum.records - 1;
		summary->code_bytes += record->sample_sum.code_bytes;
		return add_sample(summary, &record->sample, err);
	case PI_RECORD_LOST:
		return count(summary, record->lost.event,
			     (struct pi_counts){ .lost = record->lost.weight }, err);
	case PI_RECORD_USAGE:
		summary->has_usage = true;
		return add_up(&summary->kernel_cpu_ns, record->usage.cpu_ns, err);
	case PI_RECORD_COST:
		return add_cost(summary, &record->cost, err);
	case PI_RECORD_NOTE:
		return add_note(summary, record->note.text, err);
	case PI_RECORD_SWITCH:
	case PI_RECORD_INTERRUPT:
	case PI_RECORD_TIMES:
		return add_activity(summary, record, err);
	case PI_RECORD_HOOK:
	case PI_RECORD_SYSCALL:
	case PI_RECORD_SYSCALL_RETURN:
	case PI_RECORD_PAGE_FAULT:
	case PI_RECORD_MAPPING:
	case PI_RECORD_PROVISIONAL:
	case PI_RECORD_TOTAL:
	case PI_RECORD_NAME:
	case PI_RECORD_TASK_BEGIN:
	case PI_RECORD_MARKER:
	case PI_RECORD_METADATA:
	case PI_RECORD_RELATION:
	case PI_RECORD_CALL_SETUP:
	case PI_RECORD_CALL_METHOD:
	case PI_RECORD_CALL_EVENTS:
	case PI_RECORD_COUNTER:
	case PI_RECORD_ENTITY:
	case PI_RECORD_SYNC:
	case PI_RECORD_MOUNT:
	case PI_RECORD_CONTROL:
	case PI_RECORD_BLOCK:
	case PI_RECORD_FLOW:
		break;
	case PI_RECORD_COLLECTIONS:
		return add_up(&summary->pauses, record->collections.count, err)
			       ?: add_up(&summary->pause_ns, record->collections.pause_ns, err);
	case PI_RECORD_TASK_END:
		summary->placed_pauses += record->task_end.kind == PI_TASK_GC;
		break;
	case PI_RECORD_CODE:
		summary->code_bytes += record->code.data.size;
		break;
	case PI_RECORD_END:
		summary->has_end = true;
		summary->wait_status = record->end.wait_status;
		break;
	}
	return 0;
}

void pi_summary_clear(struct pi_summary *summary)
{
	pi_map_clear(&summary->processes);
	pi_map_clear(&summary->threads);
	pi_names_free(summary->strings);
	*summary = (struct pi_summary){ 0 };
}
