#include "read/fleet/fetch.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "base/clock.h"
#include "read/fleet/frames.h"
#include "read/fleet/thinning.h"
#include "read/interchange/builder.h"
#include "read/text/figures.h"

#define MAX_WEIGHT ((uint64_t)1 << 53)
#define MISSING_NAME "[not in the database]"

typedef PI_VECTOR(struct pi_stack_sum) sum_list;

struct fetch {
	struct pi_database *database;
	const struct pi_selection *selection;
	const struct pi_query *query;
	struct pi_fleet_totals totals;
	struct pi_builder builder;
	struct pi_frame_lookup lookup;
	sum_list sums[PI_MAX_EVENTS];
	struct pi_map processes; /* its name's string → whether the query selects it */
	uint32_t missing_frame;
	uint64_t nameless; /* samples that have it */
};

static void add_record(struct fetch *fetch, struct pi_record record)
{
	pi_writer_add(fetch->builder.writer, &record);
}

__attribute__((format(printf, 2, 3))) static void add_note(struct fetch *fetch, const char *format,
							   ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	add_record(fetch, (struct pi_record){ .type = PI_RECORD_NOTE, .note.text = text });
}

static int add_event(struct fetch *fetch, const struct pi_event_totals *totals, struct pi_err *err)
{
	const struct pi_event_record *event = &totals->event;

	add_record(fetch, (struct pi_record){ .type = PI_RECORD_EVENT, .event = *event });
	if (totals->lost > 0)
		add_record(fetch, (struct pi_record){ .type = PI_RECORD_LOST,
						      .lost = { event->id, totals->lost } });
	if (totals->mixes_intervals)
		add_note(fetch,
			 "The hosts sample %.64s at different intervals. Each sample counts as so "
			 "many of the one that is shown, so the shares are right.",
			 event->name);
	if (totals->samples > (double)MAX_WEIGHT)
		return pi_fail(err, EOVERFLOW, "has more than 2^53 samples; choose fewer");
	return 0;
}

static int add_totals(struct fetch *fetch, struct pi_err *err)
{
	const struct pi_fleet_totals *totals = &fetch->totals;
	struct pi_collections_record collections = totals->collections;
	struct pi_cost_record cost = totals->cost;
	int rc = 0;

	add_record(fetch,
		   (struct pi_record){ .type = PI_RECORD_SESSION,
				       .session = { .realtime_ns = totals->first_s * PI_SECOND,
						    .version = PI_VERSION } });
	for (size_t i = 0; rc == 0 && i < totals->event_count; i++)
		rc = add_event(fetch, &totals->events[i], err);
	if (totals->cpu_ns > 0)
		add_record(fetch, (struct pi_record){ .type = PI_RECORD_USAGE,
						      .usage.cpu_ns = totals->cpu_ns });
	/* The tables do not say what is uncounted. With no stack taken by us, the kernel took
	 * all. */
	cost.uncounted = cost.captures == 0 ? PI_UNCOUNTED_SAMPLES : 0;
	if (totals->cost.recorder_cpu_ns > 0 || totals->cost.captures > 0)
		add_record(fetch, (struct pi_record){ .type = PI_RECORD_COST, .cost = cost });
	if (collections.count > 0)
		add_record(fetch, (struct pi_record){ .type = PI_RECORD_COLLECTIONS,
						      .collections = collections });
	for (size_t i = 0; i < totals->note_count; i++)
		add_note(fetch, "%s", totals->notes[i]);
	if (totals->further_notes > 0)
		add_note(fetch, "The recordings have %zu more notes; choose fewer with --label.",
			 totals->further_notes);
	if (totals->has_further_events)
		add_note(fetch, "Only %d of the events are here; choose fewer hosts with --label.",
			 PI_MAX_EVENTS);
	return rc;
}

/* A process's made-up pid is the number of its name. False when memory is out. */
static bool take_process(struct fetch *fetch, struct pi_cursor *rows, uint32_t *pid, bool *selected)
{
	struct pi_string text = pi_take_string(rows);

	*pid = pi_names_add_string(fetch->builder.names, text.at, text.length);

	struct pi_map_slot *slot = pi_map_find(&fetch->processes, *pid);
	if (!slot) {
		const char *name = pi_names_string(fetch->builder.names, *pid);
		if (!(slot = pi_map_put(&fetch->processes, *pid)))
			return false;
		slot->number = pi_patterns_match_name(&fetch->query->processes, name);
		add_record(fetch, (struct pi_record){ .type = PI_RECORD_PROCESS,
						      .pid = *pid,
						      .process.name = name });
	}
	*selected = slot->number;
	return true;
}

static int add_sample(struct fetch *fetch, uint32_t event, const struct pi_stack_sum *sum,
		      struct pi_err *err)
{
	struct pi_record record = { .pid = sum->process,
				    .sample = { .event = event,
						.status = pi_stack_status(sum->stack),
						.state = pi_stack_state(sum->stack) } };

	if (fetch->totals.events[event].event.unit == PI_UNIT_CPU_NS)
		PI_SWAP(record.sample.state, record.sample.unsampled);
	return pi_builder_add(&fetch->builder, record, sum->weight, err);
}

static int take_sums(struct fetch *fetch, uint32_t event, bool by_process, struct pi_cursor *rows,
		     struct pi_err *err)
{
	unsigned states = fetch->query->states;
	uint64_t total = 0;
	int rc = 0;

	while (rc == 0 && rows->left > 0) {
		struct pi_stack_sum sum = { 0 };
		bool selected = true;
		if (by_process && !take_process(fetch, rows, &sum.process, &selected))
			return pi_fail(err, ENOMEM, "out of memory");
		sum.stack = pi_take_u64(rows);
		sum.weight = pi_take_u64(rows);
		if (sum.weight > MAX_WEIGHT - total || pi_stack_status(sum.stack) > PI_STACK_BROKEN)
			pi_cursor_fail(rows);
		if (rows->failed)
			break;
		total += sum.weight;
		/* What the query leaves out counts for the totals, and needs no frames. */
		if (!selected || (states && !(states >> pi_stack_state(sum.stack) & 1)))
			rc = add_sample(fetch, event, &sum, err);
		else if (!pi_vector_push(&fetch->sums[event], sum))
			rc = pi_fail(err, ENOMEM, "out of memory");
	}
	return rc < 0 ? rc : pi_database_check_rows(fetch->database, rows, err);
}

static int fetch_sums(struct fetch *fetch, const struct pi_event_totals *totals, struct pi_err *err)
{
	const struct pi_query *query = fetch->query;
	bool by_process = query->processes.count > 0 || query->grouping != PI_GROUP_NONE;
	const char *key = by_process ? "process, stack" : "stack";
	uint64_t interval = totals->event.interval;
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	/* A hash of the stack decides which way it is rounded, so that rare ones get their
	 * share. */
	if (interval != totals->divisor)
		pi_buffer_printf(&sql,
				 "SELECT %s, toUInt64(sum(weight * (period / %" PRIu64
				 ")) + intHash64(stack) %% 1024 / 1024)",
				 key, interval);
	else if (totals->mixes_intervals)
		pi_buffer_printf(&sql, "SELECT %s, sum(weight * intDiv(period, %" PRIu64 "))", key,
				 interval);
	else
		pi_buffer_printf(&sql, "SELECT %s, sum(weight)", key);
	pi_put_selection(&sql, fetch->database, fetch->selection,
			 " ARRAY JOIN stacks AS stack, weights AS weight");
	/* Another interval may have arrived since the totals. */
	pi_buffer_printf(&sql,
			 totals->mixes_intervals ? " AND period %% %" PRIu64 " = 0"
						 : " AND period = %" PRIu64,
			 totals->divisor);
	pi_buffer_printf(&sql, " AND event = ");
	pi_sql_literal(&sql, totals->event.name);
	pi_buffer_printf(&sql, " GROUP BY %s", key);
	return pi_database_select(fetch->database, &sql, NULL, &rows, err)
		       ?: take_sums(fetch, totals->event.id, by_process, &rows, err);
}

static bool is_cpi_part(const char *event)
{
	return strcasecmp(event, "cycles") == 0 || strcasecmp(event, "instructions") == 0;
}

static bool is_wanted(const struct pi_query *query, const char *event)
{
	return !query->event || strcasecmp(query->event, event) == 0 ||
	       (query->with_cpi && is_cpi_part(query->event) && is_cpi_part(event));
}

static int sum_event(struct fetch *fetch, const struct pi_event_totals *totals, struct pi_err *err)
{
	sum_list *sums = &fetch->sums[totals->event.id];
	int rc = fetch_sums(fetch, totals, err);

	if (rc < 0)
		return rc;

	size_t distinct = sums->count;
	uint64_t threshold = pi_thin_stacks(
		sums->items, &sums->count, fetch->query->fleet.max_stacks ?: PI_DEFAULT_MAX_STACKS);
	if (threshold > 0)
		add_note(fetch,
			 "Of %s stacks of %.64s, those with fewer than %s samples are represented "
			 "by a "
			 "fair draw. The totals are exact; for every stack, add --max-stacks 0.",
			 pi_count_figure(distinct).text, totals->event.name,
			 pi_count_figure(threshold).text);
	/* Kish's effective sample size; the draw adds noise of its own. */
	fetch->totals.sums.samples_an_observation[totals->event.id] =
		PI_MAX(totals->squares / PI_MAX(totals->samples, 1), 1) + (double)threshold;
	for (size_t i = 0; i < sums->count; i++)
		if (pi_stack_has_frames(sums->items[i].stack) &&
		    !pi_map_put(&fetch->lookup.stacks, sums->items[i].stack))
			return pi_fail(err, ENOMEM, "out of memory");
	return 0;
}

struct named_sum {
	const struct pi_stack_sum *sum;
	const struct pi_found_stack *stack; /* or NULL */
};

/* Neighbours then share their callers, which is what writing and reading are fast at. */
static int compare_stacks(const void *left, const void *right)
{
	const struct pi_found_stack *a = ((const struct named_sum *)left)->stack;
	const struct pi_found_stack *b = ((const struct named_sum *)right)->stack;

	if (!a || !b)
		return !b - !a;
	return memcmp(a->frames, b->frames, PI_MIN(a->depth, b->depth) * sizeof(uint32_t))
		       ?: (a->depth > b->depth) - (a->depth < b->depth);
}

static int add_named_sample(struct fetch *fetch, uint32_t event, const struct named_sum *named,
			    struct pi_err *err)
{
	uint32_t depth =
		named->stack ? named->stack->depth : pi_stack_has_frames(named->sum->stack);
	bool lacks = false;

	if (!pi_vector_reserve(&fetch->builder.stack, depth))
		return pi_fail(err, ENOMEM, "out of memory");
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t frame = named->stack ? named->stack->frames[i] : 0;
		fetch->builder.stack.items[i] = frame ?: fetch->missing_frame;
		lacks |= !frame;
	}
	fetch->builder.stack.count = depth;
	fetch->nameless += lacks ? named->sum->weight : 0;
	return add_sample(fetch, event, named->sum, err);
}

static int add_samples(struct fetch *fetch, uint32_t event, struct pi_err *err)
{
	const sum_list *sums = &fetch->sums[event];
	PI_CLEANUP(free) struct named_sum *named = calloc(sums->count + 1, sizeof(*named));
	int rc = 0;

	if (!named)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 0; i < sums->count; i++)
		named[i] = (struct named_sum){ &sums->items[i], pi_map_get(&fetch->lookup.stacks,
									   sums->items[i].stack) };
	qsort(named, sums->count, sizeof(*named), compare_stacks);
	for (size_t i = 0; rc == 0 && i < sums->count; i++)
		rc = add_named_sample(fetch, event, &named[i], err);
	return rc;
}

static int name_stacks(struct fetch *fetch, struct pi_err *err)
{
	struct pi_names *names = fetch->builder.names;
	struct pi_function missing = { .name = pi_names_add_string(names, MISSING_NAME,
								   strlen(MISSING_NAME)),
				       .kind = PI_FUNCTION_STUB };

	fetch->missing_frame = pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, missing) });
	if (!fetch->missing_frame)
		return pi_fail(err, ENOMEM, "out of memory");
	fetch->lookup.names = names;
	fetch->lookup.first_day = (uint32_t)(fetch->totals.first_s / PI_DAY_S);
	fetch->lookup.last_day = (uint32_t)(fetch->totals.last_s / PI_DAY_S);
	return pi_frame_lookup_fetch(&fetch->lookup, fetch->database, err);
}

static int write_recording(struct fetch *fetch, struct pi_err *err)
{
	const struct pi_fleet_totals *totals = &fetch->totals;
	int rc = add_totals(fetch, err);

	for (size_t i = 0; rc == 0 && i < totals->event_count; i++)
		if (is_wanted(fetch->query, totals->events[i].event.name))
			rc = sum_event(fetch, &totals->events[i], err);
	if (rc == 0)
		rc = name_stacks(fetch, err);
	for (uint32_t i = 0; rc == 0 && i < totals->event_count; i++)
		rc = add_samples(fetch, i, err);
	if (rc < 0)
		return rc;
	if (fetch->nameless > 0)
		add_note(fetch,
			 "%s samples have frames that are " MISSING_NAME
			 ": a replica lags, or has lost them.",
			 pi_count_figure(fetch->nameless).text);
	return pi_builder_end(&fetch->builder,
			      (totals->last_s + PI_MINUTE_S - totals->first_s) * PI_SECOND, err);
}

int pi_fleet_fetch(struct pi_database *database, const struct pi_selection *selection,
		   const struct pi_query *query, int fd, struct pi_sums *sums, struct pi_err *err)
{
	struct fetch fetch = { .database = database, .selection = selection, .query = query };
	int rc = pi_fleet_totals_fetch(&fetch.totals, database, selection, err)
			 ?: pi_builder_begin(&fetch.builder, fd, err)
			 ?: write_recording(&fetch, err);

	*sums = fetch.totals.sums;
	pi_describe_selection(selection, sums->choice);
	for (size_t i = 0; i < PI_MAX_EVENTS; i++)
		free(fetch.sums[i].items);
	pi_map_clear(&fetch.processes);
	pi_frame_lookup_clear(&fetch.lookup);
	pi_builder_clear(&fetch.builder);
	pi_fleet_totals_clear(&fetch.totals);
	return rc;
}
