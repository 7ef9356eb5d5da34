#include "read/views/timeline/events.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* What a thread is in the middle of. */
struct pi_happenings_thread {
	uint32_t pid, tid;
	bool has_state;
	uint8_t state;
	uint64_t state_ns, syscall_ns;
	char syscall[32]; /* empty: none */
};

const char *pi_happening_kind_name(unsigned kind)
{
	static const char *const names[] = { "state",  "syscall",    "interrupt", "hook",
					     "marker", "page fault", "lost",	  "counter" };

	return kind < PI_SPAN_KINDS ? pi_span_kind_name(kind) : names[kind - PI_SPAN_KINDS];
}

static bool touches_tasks(const struct pi_scan *scan, const struct pi_happening *happening)
{
	uint64_t start_ns = scan->summary.start_ns;
	struct pi_window window;

	return !scan->tasks || happening->tid == 0 ||
	       (pi_task_filter_window(scan->tasks, happening->pid, happening->tid,
				      start_ns + happening->start_ns, &window) &&
		window.start_ns <= start_ns + happening->end_ns);
}

static bool is_selected(const struct pi_scan *scan, const struct pi_happening *happening)
{
	const struct pi_query *query = &scan->query;
	uint32_t pid = happening->pid, tid = happening->tid;

	return pi_query_has_time(query, happening->start_ns) && touches_tasks(scan, happening) &&
	       (!pid ||
		pi_patterns_match(&query->processes, pid, pi_process_name(&scan->summary, pid))) &&
	       (!tid || query->threads.count == 0 ||
		pi_patterns_match(&query->threads, tid, pi_thread_name(&scan->summary, pid, tid)));
}

/* Takes times on the recording's clock. */
static struct pi_happening happening_at(const struct pi_happenings *happenings, unsigned kind,
					uint64_t start_ns, uint64_t end_ns)
{
	const struct pi_summary *summary = &happenings->scan->summary;

	return (struct pi_happening){ .kind = kind,
				      .start_ns = pi_since_start(summary, start_ns),
				      .end_ns = pi_since_start(summary, PI_MAX(start_ns, end_ns)),
				      .domain = "",
				      .value = NAN };
}

static bool tell(const struct pi_happenings *happenings, const struct pi_happening *happening)
{
	return happening->name && happening->domain &&
	       (!is_selected(happenings->scan, happening) ||
		happenings->on_end(happenings->context, happening));
}

static struct pi_happening from_span(const struct pi_happenings *happenings,
				     const struct pi_span *span)
{
	struct pi_happening made =
		happening_at(happenings, span->kind, span->start_ns, span->end_ns);

	made.pid = span->pid;
	made.tid = pi_span_is_process_wide(span) ? 0 : span->tid;
	made.fiber = span->fiber;
	made.name = span->name;
	made.domain = span->domain;
	made.unfinished = span->status != PI_SPAN_WHOLE;
	return made;
}

/* It is selected here, so that a thread's new name cannot part a begin from its end. */
static bool begin_span(void *context, struct pi_span *span)
{
	const struct pi_happenings *happenings = context;
	struct pi_happening made = from_span(happenings, span);

	span->tag = is_selected(happenings->scan, &made);
	return !span->tag || span->kind != PI_TASK_NESTED || !happenings->on_begin ||
	       happenings->on_begin(happenings->context, &made);
}

static bool end_span(void *context, struct pi_span *span)
{
	const struct pi_happenings *happenings = context;
	struct pi_happening made = from_span(happenings, span);

	return !span->tag || happenings->on_end(happenings->context, &made);
}

static struct pi_happenings_thread *thread_of(struct pi_happenings *happenings,
					      const struct pi_record *record)
{
	struct pi_map_slot *slot =
		pi_map_put(&happenings->places, pi_thread_key(record->pid, record->tid));
	struct pi_happenings_thread added = { .pid = record->pid, .tid = record->tid };

	if (!slot || (slot->number == 0 && !pi_vector_push(&happenings->threads, added)))
		return NULL;
	if (slot->number == 0)
		slot->number = happenings->threads.count;
	return &happenings->threads.items[slot->number - 1];
}

static bool end_state(const struct pi_happenings *happenings,
		      const struct pi_happenings_thread *thread, uint64_t time_ns)
{
	const struct pi_query *query = &happenings->scan->query;
	struct pi_happening made =
		happening_at(happenings, PI_HAPPENING_STATE, thread->state_ns, time_ns);

	made.pid = thread->pid;
	made.tid = thread->tid;
	made.name = pi_state_name(thread->state);
	made.start_ns = PI_MAX(made.start_ns, query->from_ns);
	if (query->to_ns)
		made.end_ns = PI_MIN(made.end_ns, query->to_ns);
	return !thread->has_state || made.end_ns <= made.start_ns || tell(happenings, &made);
}

static bool add_switch(struct pi_happenings *happenings, const struct pi_record *record)
{
	struct pi_happenings_thread *thread = thread_of(happenings, record);

	if (!thread || !end_state(happenings, thread, record->time_ns))
		return false;
	thread->has_state = true;
	thread->state = record->context_switch.state;
	thread->state_ns = record->time_ns;
	return true;
}

static bool add_syscall(struct pi_happenings *happenings, const struct pi_record *record)
{
	struct pi_happenings_thread *thread = thread_of(happenings, record);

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

	struct pi_happening made =
		happening_at(happenings, PI_HAPPENING_SYSCALL, thread->syscall_ns, record->time_ns);
	made.pid = record->pid;
	made.tid = record->tid;
	made.name = thread->syscall;

	bool done = !*thread->syscall || tell(happenings, &made);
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
static bool add_whole(struct pi_happenings *happenings, const struct pi_record *record,
		      unsigned kind)
{
	static const char *const interrupts[] = { "device interrupt", "timer interrupt",
						  "soft interrupt", "interrupt" };
	struct pi_happening made = happening_at(happenings, kind, record->time_ns, record->time_ns);
	struct pi_tasks *tasks = &happenings->tasks;
	char name[48];

	made.pid = record->pid;
	made.tid = record->tid;
	made.name = pi_happening_kind_name(kind);
	if (kind == PI_HAPPENING_INTERRUPT) {
		made.name = interrupts[PI_MIN(record->interrupt.kind, PI_COUNT(interrupts) - 1)];
		made.end_ns += PI_MIN(record->interrupt.duration_ns, UINT64_MAX - made.end_ns);
	} else if (kind == PI_HAPPENING_HOOK) {
		snprintf(name, sizeof(name), "hook %u/%" PRId32, record->hook.major,
			 record->hook.minor);
		made.name = name;
		made.value = record->hook.parts & PI_HOOK_DATA ? NAN : (double)record->hook.value;
	} else if (kind == PI_HAPPENING_MARKER) {
		made.name = pi_tasks_text(tasks, record->marker.name);
		made.domain = pi_tasks_text(tasks, record->marker.domain);
		if (record->marker.scope == PI_SCOPE_GLOBAL ||
		    record->marker.scope == PI_SCOPE_PROCESS)
			made.tid = 0;
	} else if (kind == PI_HAPPENING_COUNTER) {
		made.name = pi_tasks_text(tasks, record->counter.name);
		made.domain = pi_tasks_text(tasks, record->counter.domain);
		made.tid = 0;
		made.value = counter_value(&record->counter);
	} else if (kind == PI_HAPPENING_LOST) {
		made.value = (double)record->lost.weight;
	}
	return (kind == PI_HAPPENING_COUNTER && !isfinite(made.value)) || tell(happenings, &made);
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pi_happenings *happenings = context;

	switch (record->type) {
	case PI_RECORD_SWITCH:
		return add_switch(happenings, record);
	case PI_RECORD_SYSCALL:
	case PI_RECORD_SYSCALL_RETURN:
		return add_syscall(happenings, record);
	case PI_RECORD_INTERRUPT:
		return add_whole(happenings, record, PI_HAPPENING_INTERRUPT);
	case PI_RECORD_HOOK:
		return add_whole(happenings, record, PI_HAPPENING_HOOK);
	case PI_RECORD_MARKER:
		return add_whole(happenings, record, PI_HAPPENING_MARKER);
	case PI_RECORD_PAGE_FAULT:
		return add_whole(happenings, record, PI_HAPPENING_PAGE_FAULT);
	case PI_RECORD_LOST:
		return add_whole(happenings, record, PI_HAPPENING_LOST);
	case PI_RECORD_COUNTER:
		return add_whole(happenings, record, PI_HAPPENING_COUNTER);
	default:
		return pi_tasks_add(&happenings->tasks, record);
	}
}

void pi_happenings_begin(struct pi_happenings *happenings)
{
	happenings->tasks = (struct pi_tasks){ .names = happenings->scan->labels.names,
					       .on_begin = begin_span,
					       .on_end = end_span,
					       .context = happenings };
	happenings->scan->observer = (struct pi_observer){ observe, happenings };
}

/* A thread's last state is left out: it may have ended at any time. */
bool pi_happenings_finish(struct pi_happenings *happenings)
{
	return pi_tasks_finish(&happenings->tasks);
}

void pi_happenings_clear(struct pi_happenings *happenings)
{
	if (happenings->scan)
		happenings->scan->observer = (struct pi_observer){ 0 };
	pi_tasks_clear(&happenings->tasks);
	pi_map_clear(&happenings->places);
	free(happenings->threads.items);
	*happenings = (struct pi_happenings){ 0 };
}
