/* A timeline as Trace Event JSON, which Perfetto and chrome://tracing open. */
#include "read/interchange/export.h"

#include <inttypes.h>
#include <math.h>

#include "read/interchange/chrome/trace_events.h"
#include "read/query/instances.h"
#include "read/views/tasks/task_report.h"

struct chrome {
	const struct pi_scan *scan;
	struct pi_trace_events trace;
	struct pi_tasks tasks;
	struct pi_task_rows rows;
	struct pi_instances instances;
	struct pi_map turns; /* by thread: since when, above its state plus 1 */
	uint64_t last_id;    /* of asynchronous slices and flows */
};

#define STATE_BITS 3

static struct pi_track track_of(uint32_t pid, uint32_t tid, uint64_t fiber)
{
	return (struct pi_track){ pid, fiber ? PI_TRACK_FIBER : PI_TRACK_THREAD, fiber ?: tid };
}

static void write_id(struct pi_json *json, const char *key, const struct pi_instance *id)
{
	char text[64];

	snprintf(text, sizeof(text), "0x%" PRIx64 ":%" PRIu64 ":%" PRIu64, id->d1, id->d2, id->d3);
	if (pi_instance_is_set(id))
		pi_json_string(json, key, text);
}

static void write_arguments(struct chrome *chrome, const struct pi_task_span *span)
{
	struct pi_json *json = &chrome->trace.json;
	const struct pi_known_instance *instance =
		span->tag ? pi_instance_at(&chrome->instances, span->tag) : NULL;

	if (!instance && span->status == PI_SPAN_WHOLE)
		return;
	pi_json_open(json, "args", '{');
	write_id(json, "id", &span->id);
	write_id(json, "parent", &span->parent);
	if (span->status != PI_SPAN_WHOLE)
		pi_json_string(json, "end",
			       span->status == PI_SPAN_END_LOST ? "lost" : "never came");
	if (instance && instance->metadata.count > 0) {
		pi_json_open(json, "metadata", '{');
		for (size_t i = 0; i < instance->metadata.count; i++) {
			pi_trace_key(&chrome->trace, instance->metadata.items[i].key);
			pi_json_string(json, NULL, instance->metadata.items[i].value);
		}
		pi_json_close(json, '}');
	}
	pi_json_close(json, '}');
}

static void conclude_instance(struct chrome *chrome, const struct pi_task_span *span, bool shown)
{
	struct pi_known_instance *instance =
		span->tag ? pi_instance_at(&chrome->instances, span->tag) : NULL;

	if (!instance)
		return;
	instance->end_ns = span->end_ns;
	instance->ended = true;
	instance->shown = shown;
	pi_instance_drop_metadata(instance);
}

/* Only nested tasks are sure to nest, as the slices of a thread must. */
static void write_span(struct chrome *chrome, const struct pi_task_span *span)
{
	struct pi_trace_events *trace = &chrome->trace;
	struct pi_track track = track_of(span->pid, span->tid, span->fiber);
	const char *category = *span->domain ? span->domain : pi_span_kind_name(span->kind);
	bool nested = span->kind == PI_TASK_NESTED;

	pi_trace_open(trace, nested ? "X" : "b", category, span->name, track, span->start_ns);
	if (nested)
		pi_trace_time(trace, "dur",
			      pi_since_start(trace->summary, span->end_ns) -
				      pi_since_start(trace->summary, span->start_ns));
	else
		pi_json_number(&trace->json, "id", ++chrome->last_id);
	write_arguments(chrome, span);
	pi_trace_close(trace);
	if (nested)
		return;
	pi_trace_open(trace, "e", category, span->name, track, span->end_ns);
	pi_json_number(&trace->json, "id", chrome->last_id);
	pi_trace_close(trace);
}

/* Whatever reaches into the query's range is shown whole. */
static bool is_shown(const struct pi_scan *scan, uint32_t pid, uint32_t tid, uint64_t start_ns,
		     uint64_t end_ns)
{
	uint64_t from_ns = scan->summary.start_ns + scan->query.from_ns;

	return pi_scan_selects(scan, pid, tid, PI_MAX(start_ns, PI_MIN(end_ns, from_ns)));
}

static bool begin_span(void *context, struct pi_task_span *span)
{
	return pi_instance_begin(&((struct chrome *)context)->instances, span);
}

static bool end_span(void *context, struct pi_task_span *span)
{
	struct chrome *chrome = context;
	const struct pi_task_filter *filter = chrome->scan->tasks;
	struct pi_task_row *row = filter ? pi_task_row_of(&chrome->rows, span) : NULL;

	if (filter && !row)
		return false;

	bool shown =
		is_shown(chrome->scan, span->pid, span->tid, span->start_ns, span->end_ns) &&
		(!filter || span->kind == PI_TASK_GC || pi_task_filter_takes(filter, row, span) ||
		 pi_task_filter_covers(filter, span->pid, span->tid, span->start_ns));
	if (shown)
		write_span(chrome, span);
	conclude_instance(chrome, span, shown);
	return true;
}

static void open_instant(struct chrome *chrome, const char *category, const char *name,
			 const struct pi_record *record, uint64_t fiber, unsigned scope)
{
	pi_trace_open(&chrome->trace, "i", category, name,
		      track_of(record->pid, record->tid, fiber), record->time_ns);
	pi_json_string(&chrome->trace.json, "s",
		       scope == PI_SCOPE_GLOBAL	   ? "g"
		       : scope == PI_SCOPE_PROCESS ? "p"
						   : "t");
}

/* A marker or a group, whose `moment` has all but its place and time. */
static bool add_moment(struct chrome *chrome, const struct pi_record *record,
		       struct pi_task_span moment, unsigned scope)
{
	bool shown = pi_scan_selects_moment(chrome->scan, record);

	moment.kind = PI_SPAN_KINDS;
	moment.pid = record->pid;
	moment.tid = record->tid;
	moment.start_ns = moment.end_ns = record->time_ns;
	if (!moment.name || !moment.domain || !pi_instance_begin(&chrome->instances, &moment))
		return false;
	if (shown) {
		open_instant(chrome, moment.domain, moment.name, record, moment.fiber, scope);
		write_arguments(chrome, &moment);
		pi_trace_close(&chrome->trace);
	}
	conclude_instance(chrome, &moment, shown);
	return true;
}

/* Sets *number to the instance that an id means, or to 0 if it means the current task and there is
 * none. */
static bool find_instance(struct chrome *chrome, const struct pi_record *record,
			  const struct pi_instance *id, uint32_t *number)
{
	struct pi_task_span *current = pi_tasks_innermost(&chrome->tasks, record->pid, record->tid);

	*number = pi_instance_is_set(id) ? pi_instance_named(&chrome->instances, record->pid, id)
		  : current		 ? pi_instance_of(&chrome->instances, current)
					 : 0;
	return *number || (!current && !pi_instance_is_set(id));
}

static bool add_metadata(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_metadata_record *metadata = &record->metadata;
	const char *key = pi_tasks_text(&chrome->tasks, metadata->key);
	const char *domain = pi_tasks_text(&chrome->tasks, metadata->domain);
	uint32_t number = 0;

	if (!key || !domain ||
	    (metadata->scope == PI_SCOPE_TASK &&
	     !find_instance(chrome, record, &metadata->id, &number)))
		return false;
	if (number && !pi_instance_at(&chrome->instances, number)->ended)
		return pi_instance_add_metadata(pi_instance_at(&chrome->instances, number), key,
						metadata);
	if (!pi_scan_selects_moment(chrome->scan, record))
		return true;
	open_instant(chrome, domain, key, record, 0, metadata->scope);
	pi_json_open(&chrome->trace.json, "args", '{');
	write_id(&chrome->trace.json, "id", &metadata->id);
	pi_json_string(&chrome->trace.json, "value", metadata->value);
	pi_json_close(&chrome->trace.json, '}');
	pi_trace_close(&chrome->trace);
	return true;
}

static bool add_relation(struct chrome *chrome, const struct pi_record *record)
{
	struct pi_known_relation known = { .relation = record->relation.relation };

	return find_instance(chrome, record, &record->relation.head, &known.head) &&
	       find_instance(chrome, record, &record->relation.tail, &known.tail) &&
	       (!known.head || !known.tail || pi_vector_push(&chrome->instances.relations, known));
}

static bool add_entity(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_entity_record *entity = &record->entity;

	if (entity->action == PI_ENTITY_DESTROY)
		pi_instance_forget_id(&chrome->instances, record->pid, &entity->id);
	return entity->action != PI_ENTITY_GROUP ||
	       add_moment(chrome, record,
			  (struct pi_task_span){
				  .name = pi_tasks_text(&chrome->tasks, entity->name),
				  .domain = pi_tasks_text(&chrome->tasks, entity->domain),
				  .id = entity->id,
				  .parent = entity->parent },
			  PI_SCOPE_THREAD);
}

static void write_counter(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_counter_record *counter = &record->counter;
	const char *domain = pi_names_string(chrome->tasks.names, counter->domain);
	double real = pi_counter_real((struct pi_counter_value){ counter->form, counter->value });

	if (!isfinite(real))
		return;
	pi_trace_open(&chrome->trace, "C", domain,
		      pi_names_string(chrome->tasks.names, counter->name),
		      track_of(record->pid, record->tid, 0), record->time_ns);
	pi_json_open(&chrome->trace.json, "args", '{');
	/* Readers tell counters apart by name and key, not by category. */
	pi_trace_key(&chrome->trace, *domain ? domain : "value");
	/* Perfetto gathers the digits on each side of the point in a signed 64-bit number. */
	if (counter->form == PI_NUMBER_REAL || fabs(real) >= 0x1p63)
		fprintf(chrome->trace.json.out, "%.16e", real);
	else
		pi_json_in_form(&chrome->trace.json, NULL, counter->form, counter->value);
	pi_json_close(&chrome->trace.json, '}');
	pi_trace_close(&chrome->trace);
}

static void write_hook(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_hook_record *hook = &record->hook;
	char name[40];

	snprintf(name, sizeof(name), "hook 0x%02x/%" PRId32, hook->major, hook->minor);
	open_instant(chrome, "hooks", name, record, 0, PI_SCOPE_THREAD);
	pi_json_open(&chrome->trace.json, "args", '{');
	if (hook->parts & PI_HOOK_DATA)
		pi_json_hex(&chrome->trace.json, "data", hook->data.bytes, hook->data.size);
	else
		pi_json_signed(&chrome->trace.json, "value", hook->value);
	pi_json_close(&chrome->trace.json, '}');
	pi_trace_close(&chrome->trace);
}

static void write_loss(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_event_summary *event =
		chrome->scan->summary.event_by_id[record->lost.event];

	if (!event || pi_has_stacks(event))
		return;
	open_instant(chrome, event->event.name, "records lost", record, 0, PI_SCOPE_PROCESS);
	pi_json_open(&chrome->trace.json, "args", '{');
	pi_json_number(&chrome->trace.json, "count", record->lost.weight);
	pi_json_close(&chrome->trace.json, '}');
	pi_trace_close(&chrome->trace);
}

/* A switch ends the state that the one before began. */
static bool add_switch(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_scan *scan = chrome->scan;
	struct pi_map_slot *turn =
		pi_map_put(&chrome->turns, pi_thread_key(record->pid, record->tid));

	if (!turn)
		return false;

	uint64_t start_ns = scan->summary.start_ns + (turn->number >> STATE_BITS);
	uint64_t end_ns = PI_MAX(record->time_ns, start_ns);
	unsigned state = turn->number & ((1u << STATE_BITS) - 1);
	struct pi_window window;
	turn->number = pi_since_start(&scan->summary, end_ns) << STATE_BITS |
		       (PI_MIN(record->context_switch.state, PI_STATES - 1) + 1u);
	if (state == 0 || !is_shown(scan, record->pid, record->tid, start_ns, end_ns) ||
	    (scan->tasks &&
	     !(pi_task_filter_window(scan->tasks, record->pid, record->tid, start_ns, &window) &&
	       window.start_ns < end_ns)))
		return true;
	pi_trace_open(&chrome->trace, "X", "sched", pi_state_name(state - 1),
		      (struct pi_track){ record->pid, PI_TRACK_SCHEDULE, record->tid }, start_ns);
	pi_trace_time(&chrome->trace, "dur", end_ns - start_ns);
	pi_trace_close(&chrome->trace);
	return true;
}

static bool add_record(struct chrome *chrome, const struct pi_record *record)
{
	const struct pi_marker_record *marker = &record->marker;

	switch (record->type) {
	case PI_RECORD_MARKER:
		return add_moment(chrome, record,
				  (struct pi_task_span){
					  .name = pi_tasks_text(&chrome->tasks, marker->name),
					  .domain = pi_tasks_text(&chrome->tasks, marker->domain),
					  .fiber = marker->fiber,
					  .id = marker->id },
				  marker->scope);
	case PI_RECORD_ENTITY:
		return add_entity(chrome, record);
	case PI_RECORD_METADATA:
		return add_metadata(chrome, record);
	case PI_RECORD_RELATION:
		return add_relation(chrome, record);
	case PI_RECORD_SWITCH:
		return add_switch(chrome, record);
	case PI_RECORD_COUNTER:
	case PI_RECORD_HOOK:
		if (pi_scan_selects_moment(chrome->scan, record))
			(record->type == PI_RECORD_HOOK ? write_hook : write_counter)(chrome,
										      record);
		return true;
	case PI_RECORD_LOST:
		write_loss(chrome, record);
		return true;
	default:
		return pi_tasks_add(&chrome->tasks, record);
	}
}

static bool observe(void *context, const struct pi_record *record)
{
	struct chrome *chrome = context;

	return add_record(chrome, record) && !chrome->trace.failed;
}

/* A flow holds on to the thread's slice at its time, so all but nested tasks get an empty one. */
static void write_flow_end(struct chrome *chrome, const struct pi_known_instance *instance,
			   const char *phase, const char *name)
{
	struct pi_trace_events *trace = &chrome->trace;
	struct pi_track track = track_of(instance->pid, instance->tid, instance->fiber);

	if (instance->kind != PI_TASK_NESTED) {
		pi_trace_open(trace, "X", "relation", instance->name, track, instance->start_ns);
		pi_trace_time(trace, "dur", 0);
		pi_trace_close(trace);
	}
	pi_trace_open(trace, phase, "relation", name, track, instance->start_ns);
	pi_json_number(&trace->json, "id", chrome->last_id);
	pi_json_string(&trace->json, "bp", "e");
	pi_trace_close(trace);
}

/* Readers want a flow to go forward in time, so one that does not gets the opposite name. */
static void write_flow(struct chrome *chrome, const struct pi_known_relation *known)
{
	static const char *const opposites[] = { "unknown",	    "needed_by",    "sibling_of",
						 "child_of",	    "continued_by", "parent_of",
						 "continuation_of", "successor_to" };
	const struct pi_known_instance *head = pi_instance_at(&chrome->instances, known->head);
	const struct pi_known_instance *tail = pi_instance_at(&chrome->instances, known->tail);
	bool forward = head->start_ns <= tail->start_ns;
	const char *name = forward || known->relation >= PI_COUNT(opposites)
				   ? pi_relation_name(known->relation)
				   : opposites[known->relation];

	if (!head->shown || !tail->shown || head == tail)
		return;
	chrome->last_id++;
	write_flow_end(chrome, forward ? head : tail, "s", name);
	write_flow_end(chrome, forward ? tail : head, "f", name);
}

static int check_query(const struct pi_query *query, struct pi_err *err)
{
	if (query->event || query->states || query->grouping || query->detail.lines ||
	    query->detail.tiers || pi_query_reshapes_stacks(query))
		return pi_fail(err, EINVAL,
			       "chrome has no samples, so it takes no --event, --state, --threads, "
			       "--processes, --lines, --tiers or filters of frames");
	return 0;
}

int pi_write_chrome(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct chrome chrome = {
		.scan = scan,
		.trace = { .json.out = out, .summary = &scan->summary },
		.tasks = { .names = pi_reader_names(scan->reader),
			   .on_begin = begin_span,
			   .on_end = end_span,
			   .context = &chrome },
	};
	int rc = check_query(&scan->query, err);

	if (rc < 0)
		return rc;
	pi_trace_begin(&chrome.trace);
	scan->observer = (struct pi_observer){ observe, &chrome };
	rc = pi_scan_summarize(scan, err);
	scan->observer = (struct pi_observer){ 0 };
	chrome.trace.failed |= rc == 0 && !pi_tasks_finish(&chrome.tasks);
	for (size_t i = 0; rc == 0 && i < chrome.instances.relations.count; i++)
		write_flow(&chrome, &chrome.instances.relations.items[i]);
	if (rc == 0 && chrome.trace.failed)
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0 && chrome.trace.count == 0 && !pi_query_has_filters(&scan->query))
		rc = pi_fail(err, ENODATA,
			     "has no tasks, hooks or context switches; record with -e itt, hooks "
			     "or sched");
	if (rc == 0)
		pi_trace_end(&chrome.trace);
	pi_tally_clear(&chrome.trace.tracks);
	pi_map_clear(&chrome.turns);
	pi_instances_clear(&chrome.instances);
	pi_task_rows_clear(&chrome.rows);
	pi_tasks_clear(&chrome.tasks);
	return rc;
}
