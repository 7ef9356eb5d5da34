#include "read/views/sched/schedule.h"

/* The part of a period that a query selects, in nanoseconds from the period's start. */
struct overlap {
	uint64_t from, to, length;
};

/* How much of a period that ends at `end` lies before `moment`. */
static uint64_t part_before(uint64_t moment, uint64_t end, uint64_t length)
{
	return length - PI_MIN(length, end - PI_MIN(end, moment));
}

/* Rounds so that the shares of adjoining ranges add up to the whole. */
static uint64_t share(uint64_t value, struct overlap overlap)
{
	return (uint64_t)((unsigned __int128)value * overlap.to / overlap.length -
			  (unsigned __int128)value * overlap.from / overlap.length);
}

/* False if nothing is left. */
static bool cut_to_range(struct pi_schedule *schedule, const struct pi_query *query, uint64_t end,
			 struct pi_activity *activity)
{
	struct pi_times_record *times = &activity->times;
	uint64_t length = pi_activity_length(activity);

	if (length == 0)
		return pi_query_has_time(query, end);

	struct overlap overlap = {
		.from = query->from_ns ? part_before(query->from_ns, end, length) : 0,
		.to = query->to_ns ? part_before(query->to_ns, end, length) : length,
		.length = length,
	};
	if (overlap.to <= overlap.from)
		return false;
	schedule->estimated |= overlap.to - overlap.from < length;
	*times = (struct pi_times_record){ .running_ns = share(times->running_ns, overlap),
					   .runnable_ns = share(times->runnable_ns, overlap),
					   .blocked_ns = share(times->blocked_ns, overlap),
					   .switches = share(times->switches, overlap) };
	return true;
}

/* NULL when memory is out. */
static struct pi_schedule_row *find_row(struct pi_schedule *schedule, uint32_t pid, uint32_t tid)
{
	struct pi_map_slot *slot = pi_map_put(&schedule->places, pi_thread_key(pid, tid));

	if (!slot)
		return NULL;
	if (slot->number == 0 &&
	    pi_vector_push(&schedule->rows, (struct pi_schedule_row){ .pid = pid, .tid = tid }))
		slot->number = schedule->rows.count;
	return slot->number ? &schedule->rows.items[slot->number - 1] : NULL;
}

bool pi_schedule_add(struct pi_schedule *schedule, const struct pi_summary *summary,
		     const struct pi_query *query, const struct pi_record *record)
{
	struct pi_activity activity = pi_activity_of(record);

	if (!activity.has)
		return true;

	const char *thread = pi_thread_name(summary, record->pid, record->tid);
	const char *process = pi_process_name(summary, record->pid);
	if (!pi_query_takes_thread(query, record->tid, thread) ||
	    !pi_patterns_match(&query->processes, record->pid, process) ||
	    !cut_to_range(schedule, query, pi_since_start(summary, record->time_ns), &activity))
		return true;

	bool by_process = query->grouping == PI_GROUP_PROCESSES;
	struct pi_schedule_row *row = find_row(schedule, record->pid, by_process ? 0 : record->tid);
	if (!row)
		return false;
	row->thread = thread;
	row->process = process;
	/* The summary's sums are no smaller than these, and they fit. */
	pi_activity_add(&row->activity, &activity);
	pi_activity_add(&schedule->total, &activity);
	return true;
}

static int compare_rows(const void *left, const void *right)
{
	const struct pi_schedule_row *a = left, *b = right;
	uint64_t a_ran = a->activity.times.running_ns, b_ran = b->activity.times.running_ns;

	if (a_ran != b_ran)
		return a_ran < b_ran ? 1 : -1;
	return pi_thread_key(a->pid, a->tid) < pi_thread_key(b->pid, b->tid) ? -1 : 1;
}

void pi_schedule_sort(struct pi_schedule *schedule)
{
	pi_map_clear(&schedule->places);
	if (schedule->rows.count > 0)
		qsort(schedule->rows.items, schedule->rows.count, sizeof(struct pi_schedule_row),
		      compare_rows);
}

void pi_schedule_clear(struct pi_schedule *schedule)
{
	free(schedule->rows.items);
	pi_map_clear(&schedule->places);
	*schedule = (struct pi_schedule){ 0 };
}
