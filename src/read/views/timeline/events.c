#include "read/views/timeline/events.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* What a thread is in the middle of. */
struct pi_timeline_events_thread {
	uint32_t pid, tid;
	bool has_state;
	uint8_t state;
	uint64_t state_ns, syscall_ns;
	char syscall[32]; /* empty: none */
};

const char *pi_timeline_event_kind_name(unsigned kind)
{
	static const char *const names[] = { "state",  "syscall",    "interrupt", "hook",
					     "marker", "page fault", "lost",	  "counter" };

	return kind < PI_SPAN_KINDS ? pi_span_kind_name(kind) : names[kind - PI_SPAN_KINDS];
}

static bool touches_tasks(const struct pi_scan *scan,
			  const struct pi_timeline_event *timeline_event)
{
	uint64_t start_ns = scan->summary.start_ns;
	struct pi_window window;

	return !scan->tasks || timeline_event->tid == 0 ||
	       (pi_task_filter_window(scan->tasks, timeline_event->pid, timeline_event->tid,
				      start_ns + timeline_event->start_ns, &window) &&
		window.start_ns <= start_ns + timeline_event->end_ns);
}

static bool is_selected(const struct pi_scan *scan, const struct pi_timeline_event *timeline_event)
{
	const struct pi_query *query = &scan->query;
	uint32_t pid = timeline_event->pid, tid = timeline_event->tid;

	return pi_query_has_time(query, timeline_event->start_ns) &&
	       touches_tasks(scan, timeline_event) &&
	       (!pid ||
		pi_patterns_match(&query->processes, pid, pi_process_name(&scan->summary, pid))) &&
	       (!tid ||
		pi_query_takes_thread(query, tid, pi_thread_name(&scan->summary, pid, tid)));
}

/* Takes times on the recording's clock. */
static struct pi_timeline_event timeline_event_at(const struct pi_timeline_events *timeline_events,
						  unsigned kind, uint64_t start_ns, uint64_t end_ns)
{
	const struct pi_summary *summary = &timeline_events->scan->summary;

	return (struct pi_timeline_event){ .kind = kind,
					   .start_ns = pi_since_start(summary, start_ns),
					   .end_ns = pi_since_start(summary,
								    PI_MAX(start_ns, end_ns)),
					   .domain = "",
					   .value = NAN };
}

static bool tell(const struct pi_timeline_events *timeline_events,
		 const struct pi_timeline_event *timeline_event)
{
	return timeline_event->name && timeline_event->domain &&
	       (!is_selected(timeline_events->scan, timeline_event) ||
		timeline_events->on_end(timeline_events->context, timeline_event));
}

static struct pi_timeline_event from_span(const struct pi_timeline_events *timeline_events,
					  const struct pi_task_span *span)
{
	struct pi_timeline_event made =
		timeline_event_at(timeline_events, span->kind, span->start_ns, span->end_ns);

	made.pid = span->pid;
	made.tid = pi_span_is_process_wide(span) ? 0 : span->tid;
	made.fiber = span->fiber;
	made.name = span->name;
	made.domain = span->domain;
	made.unfinished = span->status != PI_SPAN_WHOLE;
	return made;
}

/* The span is selected here, so that a thread's new name cannot part a begin from its end. */
static bool begin_span(void *context, struct pi_task_span *span)
{
	const struct pi_timeline_events *timeline_events = context;
	struct pi_timeline_event made = from_span(timeline_events, span);

	span->tag = is_selected(timeline_events->scan, &made);
	return !span->tag || span->kind != PI_TASK_NESTED || !timeline_events->on_begin ||
	       timeline_events->on_begin(timeline_events->context, &made);
}

static bool end_span(void *context, struct pi_task_span *span)
{
	const struct pi_timeline_events *timeline_events = context;
	struct pi_timeline_event made = from_span(timeline_events, span);

	return !span->tag || timeline_events->on_end(timeline_events->context, &made);
}

static struct pi_timeline_events_thread *thread_of(struct pi_timeline_events *timeline_events,
						   const struct pi_record *record)
{
	struct pi_map_slot *slot =
		pi_map_put(&timeline_events->places, pi_thread_key(record->pid, record->tid));
	struct pi_timeline_events_thread added = { .pid = record->pid, .tid = record->tid };

	if (!slot || (slot->number == 0 && !pi_vector_push(&timeline_events->threads, added)))
		return NULL;
	if (slot->number == 0)
		slot->number = timeline_events->threads.count;
	return &timeline_events->threads.items[slot->number - 1];
}

static bool end_state(const struct pi_timeline_events *timeline_events,
		      const struct pi_timeline_events_thread *thread, uint64_t time_ns)
{
	const struct pi_query *query = &timeline_events->scan->query;
	struct pi_timeline_event made = timeline_event_at(timeline_events, PI_TIMELINE_EVENT_STATE,
							  thread->state_ns, time_ns);

	made.pid = thread->pid;
	made.tid = thread->tid;
	made.name = pi_state_name(thread->state);
	made.start_ns = PI_MAX(made.start_ns, query->from_ns);
	if (query->to_ns)
		made.end_ns = PI_MIN(made.end_ns, query->to_ns);
	return !thread->has_state || made.end_ns <= made.start_ns || tell(timeline_events, &made);
}

static bool add_switch(struct pi_timeline_events *timeline_events, const struct pi_record *record)
{
	struct pi_timeline_events_thread *thread = thread_of(timeline_events, record);

	if (!thread || !end_state(timeline_events, thread, record->time_ns))
		return false;
	thread->has_state = true;
	thread->state = record->context_switch.state;
	thread->state_ns = record->time_ns;
	return true;
}

static bool add_syscall(struct pi_timeline_events *timeline_events, const struct pi_record *record)
{
	struct pi_timeline_events_thread *thread = thread_of(timeline_events, record);

	if (!thread)
		return false;
	if (record->type == PI_RECORD_SYSCALL) {
		const char *name = record->syscall.name;
		thread->syscall_ns = record->time_ns;
		if (*name && strlen(name) < sizeof(thread->syscall))
			memcpy(thread->syscall, name, strlen(name) + 1);
		else
			snprintf(thread->syscall, sizeof(thread->syscall), "system call %" PRIu32,
				 record->syscall.number);
		return true;
	}

	struct pi_timeline_event made = timeline_event_at(
		timeline_events, PI_TIMELINE_EVENT_SYSCALL, thread->syscall_ns, record->time_ns);
	made.pid = record->pid;
	made.tid = record->tid;
	made.name = thread->syscall;

	bool done = !*thread->syscall || tell(timeline_events, &made);
	*thread->syscall = '\0';
	return done;
}

static double counter_value(const struct pi_counter_record *counter)
{
	double real;

	memcpy(&real, &counter->value, sizeof(real));
	if (counter->form == PI_NUMBER_REAL)
		return real;
	return counter->form == PI_NUMBER_SIGNED ? (double)(int64_t)counter->value
						 : (double)counter->value;
}

/* For what a single record tells. */
static bool add_whole(struct pi_timeline_events *timeline_events, const struct pi_record *record,
		      unsigned kind)
{
	static const char *const interrupts[] = { "device interrupt", "timer interrupt",
						  "soft interrupt", "interrupt" };
	struct pi_timeline_event made =
		timeline_event_at(timeline_events, kind, record->time_ns, record->time_ns);
	struct pi_tasks *tasks = &timeline_events->tasks;
	char name[48];

	made.pid = record->pid;
	made.tid = record->tid;
	made.name = pi_timeline_event_kind_name(kind);
	if (kind == PI_TIMELINE_EVENT_INTERRUPT) {
		made.name = interrupts[PI_MIN(record->interrupt.kind, PI_COUNT(interrupts) - 1)];
		made.end_ns += PI_MIN(record->interrupt.duration_ns, UINT64_MAX - made.end_ns);
	} else if (kind == PI_TIMELINE_EVENT_HOOK) {
		snprintf(name, sizeof(name), "hook %u/%" PRId32, record->hook.major,
			 record->hook.minor);
		made.name = name;
		made.value = record->hook.parts & PI_HOOK_DATA ? NAN : (double)record->hook.value;
	} else if (kind == PI_TIMELINE_EVENT_MARKER) {
		made.name = pi_tasks_text(tasks, record->marker.name);
		made.domain = pi_tasks_text(tasks, record->marker.domain);
		if (record->marker.scope == PI_SCOPE_GLOBAL ||
		    record->marker.scope == PI_SCOPE_PROCESS)
			made.tid = 0;
	} else if (kind == PI_TIMELINE_EVENT_COUNTER) {
		made.name = pi_tasks_text(tasks, record->counter.name);
		made.domain = pi_tasks_text(tasks, record->counter.domain);
		made.tid = 0;
		made.value = counter_value(&record->counter);
	} else if (kind == PI_TIMELINE_EVENT_LOST) {
		made.value = (double)record->lost.weight;
	}
	return (kind == PI_TIMELINE_EVENT_COUNTER && !isfinite(made.value)) ||
	       tell(timeline_events, &made);
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pi_timeline_events *timeline_events = context;

	switch (record->type) {
	case PI_RECORD_SWITCH:
		return add_switch(timeline_events, record);
	case PI_RECORD_SYSCALL:
	case PI_RECORD_SYSCALL_RETURN:
		return add_syscall(timeline_events, record);
	case PI_RECORD_INTERRUPT:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_INTERRUPT);
	case PI_RECORD_HOOK:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_HOOK);
	case PI_RECORD_MARKER:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_MARKER);
	case PI_RECORD_PAGE_FAULT:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_PAGE_FAULT);
	case PI_RECORD_LOST:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_LOST);
	case PI_RECORD_COUNTER:
		return add_whole(timeline_events, record, PI_TIMELINE_EVENT_COUNTER);
	default:
		return pi_tasks_add(&timeline_events->tasks, record);
	}
}

void pi_timeline_events_begin(struct pi_timeline_events *timeline_events)
{
	timeline_events->tasks = (struct pi_tasks){ .names = timeline_events->scan->labels.names,
						    .on_begin = begin_span,
						    .on_end = end_span,
						    .context = timeline_events };
	timeline_events->scan->observer = (struct pi_observer){ observe, timeline_events };
}

/* A thread's last state is left out: it may have ended at any time. */
bool pi_timeline_events_finish(struct pi_timeline_events *timeline_events)
{
	return pi_tasks_finish(&timeline_events->tasks);
}

void pi_timeline_events_clear(struct pi_timeline_events *timeline_events)
{
	if (timeline_events->scan)
		timeline_events->scan->observer = (struct pi_observer){ 0 };
	pi_tasks_clear(&timeline_events->tasks);
	pi_map_clear(&timeline_events->places);
	free(timeline_events->threads.items);
	*timeline_events = (struct pi_timeline_events){ 0 };
}
