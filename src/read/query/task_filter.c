#include "read/query/task_filter.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "format/reader.h"
#include "format/vitals.h"
#include "read/query/scan.h"
#include "read/query/summary.h"

#define TRACE_ID_DIGITS 32

/* A time that a virtual thread spent on one carrier. */
struct ride {
	uint32_t tid;
	struct pi_window when;
};

typedef PI_VECTOR(struct ride) ride_list;

struct pass {
	struct pi_task_filter *filter;
	struct pi_tasks tasks;
	struct pi_task_rows rows;
	struct pi_map rides;   /* of each virtual thread, since its outermost task began */
	struct pi_map carried; /* by thread: the key of its virtual thread's rides */
	bool has_itt;
};

/* Pointers differ from pass to pass, and texts do not. */
static uint64_t limit_key(const struct pi_task_row *row)
{
	return pi_hash_bytes(row->name, strlen(row->name),
			     pi_hash_bytes(row->domain, strlen(row->domain), row->kind));
}

static bool is_handoff(const struct pi_task_span *span)
{
	return span->parent.d3 && strcmp(span->domain, PI_HANDOFF_DOMAIN) == 0;
}

/* What the JVM does, and work for other tasks, are chosen only by name. */
static bool takes_name(const struct pi_patterns *names, const struct pi_task_row *row)
{
	bool takes_all = names->count == 0 || strcmp(names->items[0], "*") == 0;

	return pi_patterns_match_name(names, row->name) &&
	       !(takes_all && (strcmp(row->domain, PI_VITALS_DOMAIN) == 0 ||
			       strcmp(row->domain, PI_HANDOFF_DOMAIN) == 0));
}

/* It may be given as a whole traceparent header. */
static bool has_trace_id(const struct pi_patterns *names, const struct pi_task_span *span)
{
	char digits[TRACE_ID_DIGITS + 1];

	if ((uint8_t)span->id.d3 != PI_HAS_TRACE_ID)
		return false;
	for (size_t i = 0; i < names->count; i++) {
		if (strlen(names->items[i]) < TRACE_ID_DIGITS)
			continue;
		snprintf(digits, sizeof(digits), "%016" PRIx64 "%016" PRIx64, span->id.d1,
			 span->id.d2);
		if (strcasestr(names->items[i], digits))
			return true;
	}
	return false;
}

static bool is_named(const struct pi_task_filter *filter, struct pi_task_row *row)
{
	const struct pi_task_choice *choice = &filter->choice;

	if (!row->judged) {
		uint64_t key = limit_key(row);
		const struct pi_sum *limit = pi_tally_find(&filter->limits, &key, sizeof(key));
		row->judged = true;
		row->wanted = takes_name(&choice->names, row);
		row->limit_ns = limit ? limit->value : choice->slower_than_ns;
	}
	return row->wanted;
}

bool pi_task_filter_takes(const struct pi_task_filter *filter, struct pi_task_row *row,
			  const struct pi_task_span *span)
{
	/* A task that never ended is at least as slow as it looks; one whose end was lost need not
	 * be. */
	const struct pi_task_choice *choice = &filter->choice;

	return (is_named(filter, row) || has_trace_id(&choice->names, span)) &&
	       span->status != PI_SPAN_END_LOST &&
	       (!choice->only_slow ||
		(pi_span_length(span) > row->limit_ns) != choice->takes_the_rest) &&
	       (!choice->within ||
		pi_scan_selects(choice->within, span->pid, span->tid, span->start_ns));
}

static bool measure_span(void *context, struct pi_task_span *span)
{
	struct pass *pass = context;
	struct pi_task_row *row = pi_task_row_of(&pass->rows, span);

	return row && (!is_named(pass->filter, row) || pi_task_row_add(row, span));
}

static uint64_t fiber_key(uint32_t pid, uint64_t fiber)
{
	return pi_hash_mix(pid, pi_hash_mix(0, fiber)) | 1;
}

static bool add_mount(struct pass *pass, const struct pi_record *record)
{
	struct pi_map_slot *carrier =
		pi_map_put(&pass->carried, pi_thread_key(record->pid, record->tid));

	if (!carrier)
		return false;

	ride_list *rides = carrier->number ? pi_map_get(&pass->rides, carrier->number) : NULL;
	struct ride *last = rides && rides->count > 0 ? &rides->items[rides->count - 1] : NULL;
	if (last && last->tid == record->tid)
		last->when.end_ns = PI_MIN(last->when.end_ns, record->time_ns);
	carrier->number = record->mount.fiber ? fiber_key(record->pid, record->mount.fiber) : 0;
	if (!carrier->number)
		return true;

	struct pi_map_slot *slot = pi_map_put(&pass->rides, carrier->number);
	rides = slot ? slot->pointer ?: (slot->pointer = calloc(1, sizeof(*rides))) : NULL;
	return rides &&
	       pi_vector_push(rides, (struct ride){ record->tid, { record->time_ns, UINT64_MAX } });
}

static bool add_rides(struct pass *pass, struct pi_windows *windows,
		      const struct pi_task_span *span)
{
	const ride_list *rides = pi_map_get(&pass->rides, fiber_key(span->pid, span->fiber));

	for (size_t i = rides ? rides->count : 0;
	     i-- > 0 && rides->items[i].when.end_ns > span->start_ns;) {
		const struct ride *ride = &rides->items[i];
		struct pi_window both = { PI_MAX(ride->when.start_ns, span->start_ns),
					  PI_MIN(ride->when.end_ns, span->end_ns) };
		if (!pi_windows_add(windows, span->pid, ride->tid, both))
			return false;
	}
	return true;
}

static void free_rides(ride_list *rides)
{
	if (rides)
		free(rides->items);
	free(rides);
}

static uint32_t thread_of(const struct pi_task_span *span)
{
	return span->fiber		       ? PI_VIRTUAL_TID | (uint32_t)span->fiber
	       : pi_span_is_process_wide(span) ? 0
					       : span->tid;
}

/* A virtual thread has samples of its own while it is parked, and else its carriers have them. */
static bool add_span(struct pass *pass, struct pi_windows *windows, const struct pi_task_span *span)
{
	return pi_windows_add(windows, span->pid, thread_of(span),
			      (struct pi_window){ span->start_ns, span->end_ns }) &&
	       (!span->fiber || add_rides(pass, windows, span));
}

static void leave_span(struct pass *pass, const struct pi_task_span *span)
{
	if (span->fiber && span->depth == 0) {
		free_rides(pi_map_get(&pass->rides, fiber_key(span->pid, span->fiber)));
		pi_map_remove(&pass->rides, fiber_key(span->pid, span->fiber));
	}
}

static bool choose_span(void *context, struct pi_task_span *span)
{
	struct pass *pass = context;
	struct pi_task_filter *filter = pass->filter;
	struct pi_task_row *row = pi_task_row_of(&pass->rows, span);
	bool done = row != NULL;

	filter->named +=
		row && (is_named(filter, row) || has_trace_id(&filter->choice.names, span));
	filter->has_handoffs |= is_handoff(span);
	if (row && pi_task_filter_takes(filter, row, span)) {
		filter->chosen++;
		if (!span->is_recursive)
			filter->chosen_ns +=
				PI_MIN(pi_span_length(span), UINT64_MAX - filter->chosen_ns);
		done = add_span(pass, &filter->own, span);
	}
	leave_span(pass, span);
	return done;
}

static bool follow_span(void *context, struct pi_task_span *span)
{
	struct pass *pass = context;
	struct pi_task_filter *filter = pass->filter;
	uint32_t origin = (uint32_t)span->parent.d1;
	bool done = !is_handoff(span) ||
		    !pi_windows_cover(&filter->own, span->pid, origin, span->parent.d2) ||
		    (add_span(pass, &filter->handed, span) &&
		     pi_windows_add(&filter->queued, span->pid, origin,
				    (struct pi_window){ span->parent.d3, span->start_ns }) &&
		     pi_windows_add(&filter->served, span->pid, origin,
				    (struct pi_window){ span->start_ns, span->end_ns }));

	leave_span(pass, span);
	return done;
}

static bool take_record(struct pass *pass, const struct pi_record *record)
{
	if (record->type == PI_RECORD_EVENT) {
		pass->has_itt |= (record->event.traits & PI_TRAIT_TASKS) != 0;
		pass->filter->has_wall |= record->event.unit == PI_UNIT_WALL_NS;
	}
	if (record->type == PI_RECORD_MOUNT && pass->tasks.on_end != measure_span)
		return add_mount(pass, record);
	return pi_tasks_add(&pass->tasks, record);
}

static bool set_limits(struct pass *pass)
{
	struct pi_task_filter *filter = pass->filter;

	filter->least_limit_ns = UINT64_MAX;
	for (size_t i = 0; i < pass->rows.all.count; i++) {
		const struct pi_task_row *row = &pass->rows.all.items[i];
		uint64_t key = limit_key(row), limit_ns;
		if (!row->wanted)
			continue;
		if (!pi_durations_percentile(&row->durations, filter->choice.percentile,
					     &limit_ns) ||
		    !pi_tally_add(&filter->limits, &key, sizeof(key), limit_ns))
			return false;
		filter->least_limit_ns = PI_MIN(filter->least_limit_ns, limit_ns);
		filter->greatest_limit_ns = PI_MAX(filter->greatest_limit_ns, limit_ns);
	}
	return true;
}

static int refuse_names(const struct pass *pass, struct pi_err *err)
{
	char list[400] = "";
	size_t used = 0, listed = PI_MIN(pass->rows.all.count, 5);

	if (!pass->has_itt)
		return pi_fail(err, ENODATA,
			       "has no tasks; record with --trace, -e auto or -e itt,cpu,wall");
	if (listed == 0)
		return pi_fail(err, ENODATA, "has no tasks: the program began none");
	for (size_t i = 0; i < listed; i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%.60s", i ? ", " : "",
				 pass->rows.all.items[i].name);
	return pi_fail(err, ENODATA, "has no task '%.100s'; it has %s%s",
		       pass->filter->choice.names.items[0], list,
		       pass->rows.all.count > listed ? " and more" : "");
}

static void clear_pass(struct pass *pass)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&pass->rides, slot));)
		free_rides(slot->pointer);
	pi_map_clear(&pass->rides);
	pi_map_clear(&pass->carried);
	pi_task_rows_clear(&pass->rows);
	pi_tasks_clear(&pass->tasks);
}

static int run_pass(struct pi_task_filter *filter, int fd, const struct pi_series *series,
		    pi_span_sink *on_end, struct pi_err *err)
{
	if (!series && lseek(fd, 0, SEEK_SET) < 0)
		return pi_fail(err, errno,
			       "choosing tasks needs a file that can be read twice: %m");

	PI_CLEANUP(pi_reader_free)
	struct pi_reader *reader = series ? pi_reader_of_series(series) : pi_reader_new(fd);
	if (!reader)
		return pi_fail(err, ENOMEM, "out of memory");

	struct pass pass = {
		.filter = filter,
		.tasks = { .names = pi_reader_names(reader), .on_end = on_end, .context = &pass },
	};
	struct pi_entry entry;
	bool fits = true;
	int rc = 0;
	while (fits && (rc = pi_reader_next(reader, &entry, err)) > 0)
		fits = take_record(&pass, &entry.record);
	if (!fits || (rc == 0 && (!pi_tasks_finish(&pass.tasks) ||
				  (on_end == measure_span && !set_limits(&pass)))))
		rc = pi_fail(
			err, ENOMEM,
			"out of memory, or more than 67 million tasks chosen; try --slower-than");
	else if (rc == 0 && on_end == choose_span && filter->named == 0)
		rc = refuse_names(&pass, err);
	clear_pass(&pass);
	return rc;
}

int pi_task_filter_new(int fd, const struct pi_series *series, const struct pi_task_choice *choice,
		       struct pi_task_filter **out, struct pi_err *err)
{
	struct pi_task_filter *filter = calloc(1, sizeof(*filter));
	off_t offset = lseek(fd, 0, SEEK_CUR);

	if (!filter)
		return pi_fail(err, ENOMEM, "out of memory");
	filter->choice = *choice;

	int rc = choice->percentile > 0 ? run_pass(filter, fd, series, measure_span, err) : 0;
	if (rc == 0)
		rc = run_pass(filter, fd, series, choose_span, err);
	pi_windows_merge(&filter->own);
	if (rc == 0 && filter->has_handoffs)
		rc = run_pass(filter, fd, series, follow_span, err);
	lseek(fd, offset, SEEK_SET);
	if (rc < 0) {
		pi_task_filter_free(filter);
		return rc;
	}
	pi_windows_merge(&filter->handed);
	pi_windows_merge(&filter->queued);
	pi_windows_merge(&filter->served);
	*out = filter;
	return 0;
}

void pi_task_filter_free(struct pi_task_filter *filter)
{
	if (!filter)
		return;
	pi_windows_clear(&filter->own);
	pi_windows_clear(&filter->handed);
	pi_windows_clear(&filter->queued);
	pi_windows_clear(&filter->served);
	pi_tally_clear(&filter->limits);
	free(filter);
}

bool pi_task_filter_window(const struct pi_task_filter *filter, uint32_t pid, uint32_t tid,
			   uint64_t from_ns, struct pi_window *window)
{
	const struct pi_window *found[] = { pi_windows_after(&filter->own, pid, tid, from_ns),
					    pi_windows_after(&filter->own, pid, 0, from_ns),
					    pi_windows_after(&filter->handed, pid, tid, from_ns) };
	const struct pi_window *next = NULL;

	for (size_t i = 0; i < PI_COUNT(found); i++)
		if (found[i] && (!next || found[i]->start_ns < next->start_ns))
			next = found[i];
	if (next)
		*window = (struct pi_window){ PI_MAX(next->start_ns, from_ns), next->end_ns };
	return next != NULL;
}
