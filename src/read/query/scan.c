#include "read/query/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "format/branch_trace.h"
#include "format/series.h"
#include "read/query/short_name.h"

/* One thread's latest path, and what follows from its names. */
struct pi_scan_thread {
	const char *thread_name, *process_name;
	bool selected;
	uint32_t group;
	uint32_t marker;
	uint32_t unchanged;	    /* frames, since the latest path */
	uint32_t start_up;	    /* the frames that it left out at the root */
	uint32_t kept;		    /* of its frames, by the current sample */
	PI_VECTOR(uint32_t) frames; /* only if stacks are reshaped */
	PI_VECTOR(uint32_t) labels;
	pi_prefix_cache cache;
};

/* Takes the reader, which may be NULL. */
static struct pi_scan *scan_with(struct pi_reader *reader, const struct pi_query *query)
{
	struct pi_scan *scan = reader ? calloc(1, sizeof(*scan)) : NULL;

	if (!scan) {
		pi_reader_free(reader);
		return NULL;
	}
	scan->reader = reader;
	scan->query = *query;
	scan->labels.names = pi_reader_names(scan->reader);
	scan->labels.detail = query->detail;
	scan->symbolizer =
		(struct pi_symbolizer){ query->symbols, .names = pi_reader_names(reader) };
	scan->frame_filter =
		(struct pi_frame_filter){ .query = &scan->query, .labels = &scan->labels };
	return scan;
}

struct pi_scan *pi_scan_new(int fd, const struct pi_query *query)
{
	struct pi_scan *scan = scan_with(pi_reader_new(fd), query);
	struct stat file;

	if (!scan)
		return NULL;
	scan->fd = fd;
	scan->size = fstat(fd, &file) == 0 ? (uint64_t)file.st_size : 0;
	return scan;
}

struct pi_scan *pi_scan_of_series(const struct pi_series *series, const struct pi_query *query)
{
	struct pi_scan *scan = scan_with(pi_reader_of_series(series), query);
	const struct pi_period *period = &query->period;
	uint64_t start_ns = series->parts.items[0].start_ns;

	if (!scan)
		return NULL;
	scan->fd = -1;
	scan->series = series;
	scan->size = series->bytes;
	if (period->since_ns > start_ns)
		scan->query.from_ns = period->since_ns - start_ns;
	if (period->until_ns > start_ns)
		scan->query.to_ns = period->until_ns - start_ns;
	return scan;
}

struct pi_scan *pi_scan_again(const struct pi_scan *scan, const struct pi_query *query)
{
	struct pi_scan *again = scan->series ? pi_scan_of_series(scan->series, query)
				: lseek(scan->fd, 0, SEEK_SET) == 0 ? pi_scan_new(scan->fd, query)
								    : NULL;

	if (!again)
		return NULL;
	again->progress = scan->progress;
	again->symbolizer.store = scan->symbolizer.store;
	pi_reader_copy_intervals(again->reader, scan->reader);
	return again;
}

static void forget_threads(struct pi_scan *scan)
{
	for (size_t i = 0; i < scan->thread_states.count; i++) {
		free(scan->thread_states.items[i].labels.items);
		free(scan->thread_states.items[i].frames.items);
		free(scan->thread_states.items[i].cache.items);
	}
	scan->thread_states.count = 0;
}

void pi_scan_free(struct pi_scan *scan)
{
	if (!scan)
		return;
	forget_threads(scan);
	free(scan->thread_states.items);
	pi_frame_filter_clear(&scan->frame_filter);
	pi_symbolizer_clear(&scan->symbolizer);
	pi_labels_clear(&scan->labels);
	pi_task_filter_free(scan->tasks);
	pi_schedule_clear(&scan->schedule);
	pi_summary_clear(&scan->summary);
	pi_reader_free(scan->reader);
	free(scan);
}

static int check_exact(const struct pi_query *query, const struct pi_event_record *event,
		       struct pi_err *err)
{
	if (query->from_ns || query->to_ns)
		return pi_fail(err, ENODATA, "call trees have no times for %s",
			       pi_period_is_set(&query->period) ? "--since and --until"
								: "--from and --to");
	if (query->metric == PI_METRIC_CALLS || (query->metric == PI_METRIC_NS && event->interval))
		return 0;
	return pi_fail(err, ENODATA, "the event %s has no metric '%s'; it has calls%s", event->name,
		       pi_metric_names[query->metric], event->interval ? " and ns" : " only");
}

/* Fails if the selected event lacks what the query needs. */
static int check_event(const struct pi_scan *scan, struct pi_err *err)
{
	const struct pi_query *query = &scan->query;
	const struct pi_event_record *event = &scan->event->event;
	bool timed = pi_is_timed(scan->event), sized = pi_counts_bytes(scan->event);

	if (!pi_has_stacks(scan->event) && !query->stacks_optional)
		return pi_fail(err, ENODATA, "the event %s has no stacks; %s", event->name,
			       pi_is_sched(scan->event)
				       ? "'pinspect report -e sched' gives each thread's times"
			       : pi_is_itt(scan->event)
				       ? "'pinspect report -e itt' sums up its tasks"
				       : "'pinspect dump' lists its records");
	if (!pi_has_stacks(scan->event) &&
	    (pi_query_reshapes_stacks(query) || query->grouping >= PI_GROUP_POOLS))
		return pi_fail(err, ENODATA, "the event %s has no stacks to filter or to group",
			       event->name);
	if ((query->from_ns || query->to_ns) && pi_is_imported(scan->event))
		return pi_fail(err, ENODATA, "imported samples have no times for --from and --to");
	if (pi_query_has_tasks(query) && !pi_is_itt(scan->event) &&
	    (!pi_has_stacks(scan->event) || pi_is_exact(scan->event)))
		return pi_fail(err, ENODATA, "--task and --slower-than are not for the event %s",
			       event->name);
	if (query->states && !pi_has_states(scan->event))
		return pi_fail(err, ENODATA,
			       "the event %s has no thread states; --state needs -e wall",
			       event->name);
	if (query->metric == PI_METRIC_INSTRUCTIONS && (event->traits & PI_TRAIT_INSTRUCTIONS))
		return 0;
	if (pi_is_exact(scan->event))
		return check_exact(query, event, err);
	if (query->metric == PI_METRIC_SAMPLES || (query->metric == PI_METRIC_NS && timed) ||
	    (query->metric == PI_METRIC_BYTES && sized))
		return 0;
	return pi_fail(err, ENODATA, "the event %s has no metric '%s'; it has samples%s",
		       event->name, pi_metric_names[query->metric],
		       timed   ? " and ns"
		       : sized ? " and bytes"
			       : " only");
}

static bool is_wanted(const struct pi_scan *scan, const struct pi_event_summary *event)
{
	const struct pi_query *query = &scan->query;

	if (query->event)
		return strcasecmp(query->event, event->event.name) == 0;
	if (query->metric == PI_METRIC_INSTRUCTIONS)
		return event->event.traits & PI_TRAIT_INSTRUCTIONS;
	if (query->metric == PI_METRIC_BYTES)
		return pi_counts_bytes(event);
	if (query->metric == PI_METRIC_CALLS)
		return pi_is_exact(event);
	/* What made a task slow may be that it waited. */
	if (scan->tasks && scan->tasks->has_wall && query->metric <= PI_METRIC_NS)
		return pi_has_states(event);
	return query->states ? pi_has_states(event) : pi_has_stacks(event);
}

static int choose_event(struct pi_scan *scan, struct pi_err *err)
{
	for (size_t i = 0; i < scan->summary.event_count && !scan->event; i++)
		if (is_wanted(scan, &scan->summary.events[i]))
			scan->event = &scan->summary.events[i];
	if (pi_is_exact(scan->event) && scan->query.metric == PI_METRIC_SAMPLES)
		scan->query.metric = PI_METRIC_CALLS;
	if (scan->event && scan->query.in_own_unit && scan->query.metric == PI_METRIC_SAMPLES)
		scan->query.metric = pi_own_metric(scan->event);
	return scan->event ? check_event(scan, err) : 0;
}

static void choose_partner(struct pi_scan *scan)
{
	const char *name = scan->event->event.name;
	const char *other = strcmp(name, "cycles") == 0		? "instructions"
			    : strcmp(name, "instructions") == 0 ? "cycles"
								: NULL;

	for (size_t i = 0; other && i < scan->summary.event_count; i++)
		if (strcmp(scan->summary.events[i].event.name, other) == 0)
			scan->partner = &scan->summary.events[i];
}

static int report_missing_event(const struct pi_scan *scan, struct pi_err *err)
{
	char names[512] = "none";
	size_t used = 0;

	for (size_t i = 0; i < scan->summary.event_count && used < sizeof(names); i++)
		used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
				 scan->summary.events[i].event.name);
	return pi_fail(err, ENODATA, "has no event '%s'; it has %s", scan->query.event, names);
}

/* At the end, if no event was the wanted one. */
static int settle_for_event(struct pi_scan *scan, struct pi_err *err)
{
	if (scan->query.event)
		return report_missing_event(scan, err);
	for (size_t i = 0; i < scan->summary.event_count; i++)
		if (i == 0 || pi_is_itt(&scan->summary.events[i]) ||
		    (pi_is_sched(&scan->summary.events[i]) && !pi_is_itt(scan->event)))
			scan->event = &scan->summary.events[i];
	return scan->event ? check_event(scan, err) : 0;
}

/* Of `weight` ticks, an interval apart and the last at `last`, those before `moment`. */
static uint32_t ticks_before(uint64_t moment, uint64_t last, uint32_t weight, uint64_t interval)
{
	if (moment > last)
		return weight;
	if (moment == 0 || interval == 0)
		return 0;
	return weight - 1 - (uint32_t)PI_MIN((last - moment) / interval, weight - 1);
}

/* Of a sample's ticks in the range, those at which its thread was inside a chosen task. */
static uint32_t weight_in_tasks(const struct pi_scan *scan, const struct pi_record *record,
				uint64_t interval)
{
	uint64_t last = record->time_ns, start_ns = scan->summary.start_ns, length;
	uint32_t weight = record->sample.weight, inside = 0;
	uint64_t from = __builtin_mul_overflow(interval, weight - 1, &length) || length > last
				? 0
				: last - length;
	uint64_t to = scan->query.to_ns ? PI_MIN(start_ns + scan->query.to_ns, last + 1) : last + 1;
	struct pi_window window;

	if (scan->query.from_ns)
		from = PI_MAX(from, start_ns + scan->query.from_ns);
	for (; from < to &&
	       pi_task_filter_window(scan->tasks, record->pid, record->tid, from, &window) &&
	       window.start_ns < to;
	     from = window.end_ns)
		inside += ticks_before(PI_MIN(window.end_ns, to), last, weight, interval) -
			  ticks_before(window.start_ns, last, weight, interval);
	return inside;
}

/* A range may hold only some of the intervals of a wait. */
static uint32_t weight_in_range(const struct pi_scan *scan, const struct pi_record *record)
{
	const struct pi_query *query = &scan->query;
	uint64_t last = pi_since_start(&scan->summary, record->time_ns);
	uint64_t interval = pi_has_spans(&scan->event->event) ? scan->event->event.interval : 0;
	uint32_t weight = record->sample.weight;

	if (scan->tasks)
		return weight_in_tasks(scan, record, interval);
	return (query->to_ns ? ticks_before(query->to_ns, last, weight, interval) : weight) -
	       ticks_before(query->from_ns, last, weight, interval);
}

bool pi_scan_selects(const struct pi_scan *scan, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	const struct pi_query *query = &scan->query;
	const struct pi_summary *summary = &scan->summary;

	return pi_query_has_time(query, pi_since_start(summary, time_ns)) &&
	       (query->processes.count == 0 ||
		pi_patterns_match(&query->processes, pid, pi_process_name(summary, pid))) &&
	       (pi_query_takes_thread(query, tid, pi_thread_name(summary, pid, tid)));
}

bool pi_scan_selects_moment(const struct pi_scan *scan, const struct pi_record *record)
{
	return pi_scan_selects(scan, record->pid, record->tid, record->time_ns) &&
	       (!scan->tasks ||
		pi_task_filter_covers(scan->tasks, record->pid, record->tid, record->time_ns));
}

static uint32_t pool_label(struct pi_scan *scan, const char *thread)
{
	PI_CLEANUP(free) char *name = strdup(*thread ? thread : "unnamed");

	if (!name)
		return 0;
	pi_make_pool_name(name);
	return pi_labels_add(&scan->labels, PI_LABEL_GROUP, "[%s]", name);
}

/* Applies the filters and the grouping anew if the thread or its process has a new name. */
static bool identify(struct pi_scan *scan, struct pi_scan_thread *thread_state,
		     const struct pi_record *record)
{
	const struct pi_query *query = &scan->query;
	const char *thread = pi_thread_name(&scan->summary, record->pid, record->tid);
	const char *process = pi_process_name(&scan->summary, record->pid);

	if (thread == thread_state->thread_name && process == thread_state->process_name)
		return true;
	thread_state->thread_name = thread;
	thread_state->process_name = process;
	for (size_t i = 0; i < query->excluded_threads.count; i++)
		if (pi_patterns_match(
			    &(struct pi_patterns){ { query->excluded_threads.items[i] }, 1 },
			    record->tid, thread))
			scan->excluded_threads |= 1u << i;
	thread_state->selected = pi_query_takes_thread(query, record->tid, thread) &&
				 pi_patterns_match(&query->processes, record->pid, process);
	if (!thread_state->selected || query->grouping == PI_GROUP_NONE)
		return true;

	bool by_thread = pi_groups_threads(query->grouping);
	const char *name = by_thread ? thread : process;
	if (by_thread && record->tid == 0 && (record->pid || record->sample.unsampled != PI_SEEN))
		thread_state->group =
			pi_labels_add(&scan->labels, PI_LABEL_GROUP, "[unknown thread]");
	else if (query->grouping == PI_GROUP_POOLS)
		thread_state->group = pool_label(scan, name);
	else if (query->sums || query->grouping == PI_GROUP_PROGRAMS)
		thread_state->group = pi_labels_add(&scan->labels, PI_LABEL_GROUP, "[%s]",
						    *name ? name : "unnamed");
	else
		thread_state->group =
			pi_labels_add(&scan->labels, PI_LABEL_GROUP, "[%s%s%s=%" PRIu32 "]", name,
				      *name ? " " : "", by_thread ? "tid" : "pid",
				      by_thread ? record->tid : record->pid);
	thread_state->labels.count = 0;
	return thread_state->group != 0;
}

/* A wait for a CPU is learnt of late, and is given the stack of the next sample. If the task has
 * ended by then, the time is the task's but the stack is not. */
static bool has_later_stack(const struct pi_scan *scan, const struct pi_record *record)
{
	unsigned state = pi_sample_state(&record->sample);

	return scan->tasks && scan->event->event.unit != PI_UNIT_WAIT_NS &&
	       (state == PI_STATE_RUNNING || state == PI_STATE_RUNNABLE) &&
	       !pi_task_filter_covers(scan->tasks, record->pid, record->tid, record->time_ns);
}

/* Returns 1 with the filtered sample in the scan, 0 if it is left out, or -ENOMEM. */
static int filter_frames(struct pi_scan *scan, struct pi_scan_thread *thread_state,
			 const struct pi_record *record)
{
	struct pi_sample_record *sample = &scan->filtered.sample;

	scan->filtered = *record;
	if (has_later_stack(scan, record))
		*sample = (struct pi_sample_record){ .event = sample->event,
						     .weight = sample->weight,
						     .status = PI_STACK_TRUNCATED,
						     .state = sample->state };

	scan->frame_filter.ends_in_classes = pi_ends_in_classes(scan->event);

	uint32_t depth = sample->depth;
	int rc = pi_frame_filter_apply(&scan->frame_filter, sample);
	if (rc <= 0)
		return rc;
	if (!pi_query_reshapes_stacks(&scan->query)) {
		uint32_t start_up = depth - sample->depth,
			 unchanged = PI_MIN(thread_state->unchanged, depth);

		thread_state->kept = start_up == thread_state->start_up
					     ? unchanged - PI_MIN(unchanged, start_up)
					     : 0;
		thread_state->start_up = start_up;
		thread_state->unchanged = depth;
		return 1;
	}
	if (!pi_vector_reserve(&thread_state->frames, sample->depth))
		return -ENOMEM;
	for (thread_state->kept = 0;
	     thread_state->kept < PI_MIN(sample->depth, thread_state->frames.count) &&
	     thread_state->frames.items[thread_state->kept] == sample->frames[thread_state->kept];)
		thread_state->kept++;
	for (uint32_t i = thread_state->kept; i < sample->depth; i++)
		thread_state->frames.items[i] = sample->frames[i];
	thread_state->frames.count = sample->depth;
	return 1;
}

/* Sets the label that goes before the sample's frames, or 0. False when memory is out. */
static bool find_marker(struct pi_scan *scan, const struct pi_sample_record *sample,
			uint32_t *marker)
{
	unsigned which = PI_MIN(sample->status, PI_STACK_BROKEN);

	*marker = 0;
	if (which == PI_STACK_WHOLE && sample->depth > 0)
		return true;
	if (which == PI_STACK_WHOLE && scan->entry.record.sample.depth > 0)
		which = PI_ALL_HIDDEN;
	if (!scan->markers[which])
		scan->markers[which] =
			pi_labels_add(&scan->labels, PI_LABEL_MARKER, "%s", pi_marker_texts[which]);
	*marker = scan->markers[which];
	return *marker != 0;
}

static bool label_path(struct pi_scan *scan, struct pi_scan_thread *thread_state,
		       const struct pi_sample_record *sample, struct pi_path *path)
{
	uint32_t marker;

	if (!find_marker(scan, sample, &marker))
		return false;

	uint32_t first = (thread_state->group != 0) + (marker != 0), depth = first + sample->depth;
	if (!pi_vector_reserve(&thread_state->labels, depth) ||
	    !pi_vector_reserve(&thread_state->cache, depth))
		return false;

	uint32_t *labels = thread_state->labels.items;
	uint32_t kept = thread_state->labels.count > 0 && marker == thread_state->marker
				? first + thread_state->kept
				: 0;
	if (thread_state->group)
		labels[0] = thread_state->group;
	if (marker)
		labels[first - 1] = marker;
	for (uint32_t i = PI_MAX(kept, first); i < depth; i++) {
		labels[i] = pi_frame_label(&scan->labels, sample->frames[i - first]);
		if (labels[i] == 0)
			return false;
	}
	thread_state->labels.count = depth;
	thread_state->marker = marker;

	*path = (struct pi_path){ .labels = labels,
				  .depth = depth,
				  .first_frame = first,
				  .frames = sample->frames,
				  .group = thread_state->group,
				  .state = pi_sample_state(sample),
				  .kept = kept,
				  .cache = &thread_state->cache };
	return true;
}

static int weigh_node(struct pi_scan *scan, struct pi_path *path)
{
	const struct pi_sample_record *node = &path->record->sample;

	path->weight = (uint32_t)PI_MIN(PI_MAX(node->calls, 1), UINT32_MAX);
	path->value = scan->query.metric == PI_METRIC_NS ? node->ns : node->calls;
	path->value = PI_MIN(path->value, UINT64_MAX - scan->total);
	scan->samples += node->calls;
	scan->total += path->value;
	return 1;
}

static uint64_t value_of(const struct pi_scan *scan, uint64_t weight)
{
	return scan->query.metric == PI_METRIC_NS || scan->query.metric == PI_METRIC_BYTES
		       ? weight * scan->event->event.interval
		       : weight;
}

/* Takes a record that only a digest has. Returns 0 or -ENOMEM. */
static int take_stored(struct pi_scan *scan, const struct pi_record *record)
{
	const struct pi_total_record *stored = &record->total;
	bool is_sum = record->type == PI_RECORD_SAMPLE_SUM;
	const struct pi_event_summary *event =
		scan->summary.event_by_id[is_sum ? record->sample.event : stored->event];

	if (is_sum && event == scan->event) {
		scan->states[pi_sample_state(&record->sample)] += record->sample.weight;
		scan->samples += record->sample.weight;
		scan->total += value_of(scan, record->sample.weight);
		scan->stored_squares += record->sample_sum.squares;
	}
	if (is_sum || !event || (event != scan->event && event != scan->partner) ||
	    (*stored->caller && !scan->totals.wants_calls))
		return 0;

	uint64_t worth = event == scan->event ? value_of(scan, 1) : 1;
	struct pi_stored_total total = {
		.label = pi_labels_add_stored(&scan->labels, stored->kind, stored->name,
					      stored->module),
		.caller = *stored->caller ? pi_labels_add_stored(&scan->labels, PI_LABEL_MARKER,
								 stored->caller, "")
					  : 0,
		.state = PI_MIN(stored->state, PI_STATES - 1),
		.self = stored->self * worth,
		.total = stored->total * worth,
		.is_of_partner = event != scan->event,
	};
	return total.label && scan->totals.add(scan->totals.context, &total) ? 0 : -ENOMEM;
}

void pi_scan_accept_totals(struct pi_scan *scan, struct pi_totals_sink sink)
{
	const struct pi_query *query = &scan->query;

	if (!query->symbols && !pi_query_has_filters(query) && !pi_query_reshapes_stacks(query) &&
	    !query->grouping && !query->detail.lines && !query->detail.tiers &&
	    query->detail.spelling == PI_SHORT_NAMES && query->frames.folds_start_up &&
	    pi_reader_skip(scan->reader, (struct pi_skipping){ .all = true }))
		scan->totals = sink;
}

/* Returns 1 with a path, 0 if the query leaves the sample out, or -ENOMEM. */
static int select_sample(struct pi_scan *scan, const struct pi_entry *entry, struct pi_path *path)
{
	const struct pi_record *record = &entry->record;
	uint64_t segment = pi_reader_health(scan->reader)->segments;

	if (segment != scan->segment)
		forget_threads(scan);
	scan->segment = segment;
	if (!pi_vector_extend(&scan->thread_states, (size_t)entry->thread_state + 1))
		return -ENOMEM;

	struct pi_scan_thread *thread_state = &scan->thread_states.items[entry->thread_state];
	thread_state->unchanged = PI_MIN(thread_state->unchanged, entry->kept);

	const struct pi_event_summary *event = scan->summary.event_by_id[record->sample.event];
	bool is_partner = scan->partner && event == scan->partner;
	if (event != scan->event && !is_partner)
		return 0;

	uint32_t weight = weight_in_range(scan, record);
	unsigned states = scan->query.states;
	if (weight == 0 || (states && !(states >> pi_sample_state(&record->sample) & 1)))
		return 0;
	if (!identify(scan, thread_state, record))
		return -ENOMEM;
	if (!thread_state->selected)
		return 0;

	int rc = filter_frames(scan, thread_state, record);
	if (rc <= 0)
		return rc;
	record = &scan->filtered;
	if (!label_path(scan, thread_state, &record->sample, path))
		return -ENOMEM;
	path->record = record;
	if (is_partner) {
		path->partner_samples = weight;
		return 1;
	}
	path->weight = weight;
	if (pi_is_exact(event))
		return weigh_node(scan, path);
	path->value = value_of(scan, weight);
	scan->states[path->state] += weight;
	scan->samples += weight;
	scan->total += path->value;
	return 1;
}

static int next_entry(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_entry *entry = &scan->entry;
	int rc = pi_query_has_tasks(&scan->query) && !scan->tasks
			 ? pi_task_filter_new(scan->fd, scan->series, &scan->query.tasks,
					      &scan->tasks, err)
			 : 0;

	if (rc < 0)
		return rc;
	if (!scan->summary.has_time && (scan->query.from_ns || scan->query.to_ns))
		pi_reader_skip(scan->reader, (struct pi_skipping){ .from_ns = scan->query.from_ns,
								   .to_ns = scan->query.to_ns });
	rc = pi_reader_next(scan->reader, entry, err);
	if (scan->progress && (rc <= 0 || ++scan->entries % 4096 == 0))
		scan->progress(pi_reader_position(scan->reader), rc > 0 ? scan->size : 0);
	if (rc == 0)
		pi_schedule_sort(&scan->schedule);
	if (rc == 0 && !scan->event)
		return settle_for_event(scan, err);
	if (rc <= 0)
		return rc;
	if (scan->symbolizer.store && !pi_symbolize(&scan->symbolizer, entry))
		return pi_fail(err, ENOMEM, "out of memory");
	rc = pi_summary_add(&scan->summary, &entry->record, err);
	if (rc == 0 && !scan->event)
		rc = choose_event(scan, err);
	if (rc == 0 && entry->record.type == PI_RECORD_EVENT && scan->event &&
	    scan->query.with_cpi && scan->samples == 0)
		choose_partner(scan);
	/* Until an event with stacks turns up, it may be sched that we settle for. */
	if (rc == 0 && (!scan->event || pi_is_sched(scan->event)) &&
	    !pi_schedule_add(&scan->schedule, &scan->summary, &scan->query, &entry->record))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0 && scan->observer.observe &&
	    !scan->observer.observe(scan->observer.context, &entry->record))
		rc = pi_fail(err, ENOMEM, "out of memory");
	return rc < 0 ? rc : 1;
}

int pi_scan_next(struct pi_scan *scan, struct pi_path *path, struct pi_err *err)
{
	const struct pi_entry *entry = &scan->entry;
	int rc;

	while ((rc = next_entry(scan, err)) > 0) {
		rc = entry->record.type == PI_RECORD_SAMPLE ? select_sample(scan, entry, path)
		     : (entry->record.type == PI_RECORD_SAMPLE_SUM ||
			entry->record.type == PI_RECORD_TOTAL) &&
				     scan->totals.add
			     ? take_stored(scan, &entry->record)
			     : 0;
		if (rc < 0)
			return pi_fail(err, ENOMEM, "out of memory, or more than 1 GB of names");
		if (rc > 0)
			break;
	}
	return rc;
}

int pi_scan_summarize(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_path path;
	int rc;

	scan->query.stacks_optional = true;
	if (!pi_period_is_set(&scan->query.period))
		pi_reader_skip(scan->reader, (struct pi_skipping){ .all = true, .checks = true });
	do
		rc = pi_period_is_set(&scan->query.period) ? pi_scan_next(scan, &path, err)
							   : next_entry(scan, err);
	while (rc > 0);
	return rc;
}
