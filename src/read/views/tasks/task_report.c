#include "read/views/tasks/task_report.h"

#include "base/clock.h"
#include "format/rss.h"

#define MAX_COUNTERS (1u << 18)

double pi_counter_real(struct pi_counter_value value)
{
	double real;

	memcpy(&real, &value.bits, sizeof(real));
	return value.form == PI_NUMBER_REAL	? real
	       : value.form == PI_NUMBER_SIGNED ? (double)(int64_t)value.bits
						: (double)value.bits;
}

static bool is_less(struct pi_counter_value a, struct pi_counter_value b)
{
	if (a.form != b.form || a.form == PI_NUMBER_REAL)
		return pi_counter_real(a) < pi_counter_real(b);
	return a.form == PI_NUMBER_SIGNED ? (int64_t)a.bits < (int64_t)b.bits : a.bits < b.bits;
}

static bool add_span(void *context, struct pi_task_span *span)
{
	struct pi_task_report *report = context;
	const struct pi_scan *scan = report->scan;
	struct pi_task_row *row = pi_task_row_of(&report->rows, span);

	if (!row)
		return false;
	if (!pi_scan_selects(scan, span->pid, span->tid, span->start_ns) ||
	    (scan->tasks && !pi_task_filter_takes(scan->tasks, row, span)))
		return true;
	return pi_task_row_add(row, span);
}

/* The slots become twice as long. */
static void widen(struct pi_counter_row *row)
{
	for (size_t i = 0; i < PI_COUNTER_SLOTS / 2; i++) {
		struct pi_counter_slot first = row->slots[2 * i], second = row->slots[2 * i + 1];
		if (first.used && second.used)
			second.greatest = PI_MAX(first.greatest, second.greatest);
		row->slots[i] = second.used ? second : first;
	}
	memset(row->slots + PI_COUNTER_SLOTS / 2, 0, sizeof(row->slots) / 2);
	row->slot_ns *= 2;
}

static uint64_t since_range_began(const struct pi_scan *scan, uint64_t time_ns)
{
	uint64_t since = pi_since_start(&scan->summary, time_ns);

	return since - PI_MIN(since, scan->query.from_ns);
}

static void add_value(struct pi_counter_row *row, struct pi_counter_value value, uint64_t at_ns)
{
	double real = pi_counter_real(value);

	while (at_ns / row->slot_ns >= PI_COUNTER_SLOTS)
		widen(row);

	struct pi_counter_slot *slot = &row->slots[at_ns / row->slot_ns];
	*slot = (struct pi_counter_slot){ true, slot->used ? PI_MAX(slot->greatest, real) : real,
					  real };
	if (row->updates == 0 || is_less(value, row->least))
		row->least = value;
	if (row->updates == 0 || is_less(row->greatest, value))
		row->greatest = value;
	if (at_ns >= row->last_ns)
		row->last = value;
	row->last_ns = PI_MAX(row->last_ns, at_ns);
	row->updates++;
}

static bool add_counter(struct pi_task_report *report, const struct pi_record *record)
{
	const struct pi_counter_record *counter = &record->counter;
	struct pi_mark_key key = { pi_tasks_text(&report->tasks, counter->name),
				   pi_tasks_text(&report->tasks, counter->domain), record->pid };
	struct pi_sum *place = key.name && key.domain
				       ? pi_tally_add(&report->counter_places, &key, sizeof(key), 0)
				       : NULL;

	if (!place)
		return false;
	if (place->value == 0) {
		struct pi_counter_row row = {
			.name = key.name, .domain = key.domain, .pid = record->pid, .slot_ns = PI_US
		};
		if (report->counters.count == MAX_COUNTERS ||
		    !pi_vector_push(&report->counters, row))
			return false;
		place->value = report->counters.count;
	}
	add_value(&report->counters.items[place->value - 1],
		  (struct pi_counter_value){ counter->form, counter->value },
		  since_range_began(report->scan, record->time_ns));
	return true;
}

static bool add_marker(struct pi_task_report *report, const struct pi_marker_record *marker)
{
	struct pi_mark_key key = { pi_tasks_text(&report->tasks, marker->name),
				   pi_tasks_text(&report->tasks, marker->domain), 0 };

	return key.name && key.domain && pi_tally_add(&report->markers, &key, sizeof(key), 1);
}

bool pi_task_report_observe(void *context, const struct pi_record *record)
{
	struct pi_task_report *report = context;
	const struct pi_scan *scan = report->scan;

	/* Until an event with stacks turns up, it may be itt that the scan settles for. */
	if (scan->event && !pi_has_annotations(scan->event))
		return true;
	report->tasks.names = pi_reader_names(scan->reader);
	report->tasks.on_end = add_span;
	report->tasks.context = report;
	if (record->type != PI_RECORD_COUNTER && record->type != PI_RECORD_MARKER)
		return pi_tasks_add(&report->tasks, record);
	if (!pi_scan_selects_moment(scan, record) ||
	    (record->type == PI_RECORD_COUNTER &&
	     strcmp(pi_names_string(report->tasks.names, record->counter.domain), PI_RSS_DOMAIN) ==
		     0))
		return true;
	return record->type == PI_RECORD_COUNTER ? add_counter(report, record)
						 : add_marker(report, &record->marker);
}

static int by_total(const void *left, const void *right)
{
	const struct pi_task_row *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return strcmp(a->name, b->name) ?: strcmp(a->domain, b->domain) ?: a->kind - b->kind;
}

static int by_count(const void *left, const void *right)
{
	const struct pi_sum *a = left, *b = right;
	const struct pi_mark_key *first = a->key, *second = b->key;

	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return strcmp(first->name, second->name) ?: strcmp(first->domain, second->domain);
}

bool pi_task_report_finish(struct pi_task_report *report)
{
	const struct pi_scan *scan = report->scan;
	uint64_t length_ns = since_range_began(scan, scan->summary.last_ns);
	size_t kept = 0;

	if (!pi_tasks_finish(&report->tasks))
		return false;
	for (size_t i = 0; i < report->rows.all.count; i++) {
		struct pi_task_row *row = &report->rows.all.items[i];
		if (!pi_durations_percentile(&row->durations, 50, &row->median_ns) ||
		    !pi_durations_percentile(&row->durations, 99, &row->p99_ns))
			return false;
	}
	for (size_t i = 0; i < report->rows.all.count; i++)
		if (report->rows.all.items[i].durations.count || report->rows.all.items[i].partial)
			report->rows.all.items[kept++] = report->rows.all.items[i];
	report->rows.all.count = kept;
	if (kept > 1)
		qsort(report->rows.all.items, kept, sizeof(struct pi_task_row), by_total);
	if (report->markers.sums.count > 1)
		qsort(report->markers.sums.items, report->markers.sums.count, sizeof(struct pi_sum),
		      by_count);

	if (scan->query.to_ns)
		length_ns = PI_MIN(length_ns, scan->query.to_ns - scan->query.from_ns - 1);
	report->length_ns = length_ns;
	for (size_t i = 0; i < report->counters.count; i++)
		while (length_ns / report->counters.items[i].slot_ns >= PI_COUNTER_SLOTS)
			widen(&report->counters.items[i]);
	return true;
}

void pi_task_report_clear(struct pi_task_report *report)
{
	pi_task_rows_clear(&report->rows);
	pi_tally_clear(&report->markers);
	pi_tally_clear(&report->counter_places);
	free(report->counters.items);
	pi_tasks_clear(&report->tasks);
}
