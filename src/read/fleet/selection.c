#include "read/fleet/selection.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/divisor.h"
#include "base/text.h"
#include "format/scaler.h"

#define LAST_SECOND (UINT32_MAX - PI_DAY_S) /* of a DateTime */
#define LABELS_SHOWN 12

#define IS_MACHINE(label) \
	"substring(" label ", 1, length('" PI_MACHINE_KEY "')) = '" PI_MACHINE_KEY "'"
#define MACHINE "arrayFirst(item -> " IS_MACHINE("item") ", labels)"
#define LOT "cityHash64(concat(host, " MACHINE "))"

/* Rows that name no machine are from one of those that have their host name, if there is any. */
#define COUNT_OF_MACHINES                                                       \
	"toUInt64(uniqExactIf(" LOT ", " MACHINE " != '') + uniqExact(host) - " \
	"uniqExactIf(host, " MACHINE " != ''))"

void pi_describe_selection(const struct pi_selection *selection, char *text)
{
	PI_LOCAL_BUFFER(words);

	for (size_t i = 0; i < selection->tags.count; i++)
		pi_buffer_printf(&words, "%s%s", i ? ", " : "", selection->tags.items[i]);
	if (selection->tags.count == 0)
		pi_buffer_printf(&words, "all hosts");
	if (selection->since_s)
		pi_buffer_printf(&words, ", since %s",
				 pi_clock_text(selection->since_s * PI_SECOND).text);
	if (selection->until_s)
		pi_buffer_printf(&words, ", until %s",
				 pi_clock_text(selection->until_s * PI_SECOND).text);

	const char *all = words.failed ? "" : (const char *)words.items;
	snprintf(text, PI_SUMS_CHOICE, "%.*s",
		 (int)pi_utf8_prefix(all, strlen(all), PI_SUMS_CHOICE - 1), all);
}

static void put_tags(struct pi_buffer *sql, const struct pi_tags *tags)
{
	for (size_t i = 0; i < tags->count; i++) {
		size_t first = 0;
		while (!pi_tags_share_key(tags->items[first], tags->items[i]))
			first++;
		if (first < i)
			continue;
		pi_buffer_printf(sql, i == 0 ? " PREWHERE (" : " AND (");
		for (size_t same = i; same < tags->count; same++) {
			if (!pi_tags_share_key(tags->items[same], tags->items[i]))
				continue;
			pi_buffer_printf(sql, same == i ? "has(labels, " : " OR has(labels, ");
			pi_sql_literal(sql, tags->items[same]);
			pi_buffer_printf(sql, ")");
		}
		pi_buffer_printf(sql, ")");
	}
}

void pi_put_selection(struct pi_buffer *sql, const struct pi_database *database,
		      const struct pi_selection *selection, const char *join)
{
	uint64_t since = PI_MIN(selection->since_s, LAST_SECOND);
	uint64_t until = PI_MIN(selection->until_s ?: LAST_SECOND, LAST_SECOND);

	pi_buffer_printf(sql, " FROM `%s`.profiles FINAL%s", database->name, join);
	put_tags(sql, &selection->tags);
	if (selection->first_host > 0 || selection->last_host < UINT64_MAX)
		pi_buffer_printf(sql, " %s " LOT " BETWEEN %" PRIu64 " AND %" PRIu64,
				 selection->tags.count > 0 ? "AND" : "PREWHERE",
				 selection->first_host, selection->last_host);
	pi_buffer_printf(
		sql,
		" WHERE day >= toDate(toUInt16(%" PRIu64 ")) AND day <= toDate(toUInt16(%" PRIu64
		")) AND minute >= toDateTime(%" PRIu64 ") AND minute < toDateTime(%" PRIu64 ")",
		since / PI_DAY_S, until / PI_DAY_S, since, until);
}

static int explain_nothing(struct pi_database *database, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	PI_LOCAL_BUFFER(labels);
	struct pi_cursor rows;

	pi_buffer_printf(
		&sql,
		"SELECT label, toUInt64(min(minute)), toUInt64(max(minute)) FROM `%s`.profiles "
		"ARRAY JOIN labels AS label WHERE event = '' AND NOT " IS_MACHINE(
			"label") " GROUP BY label "
				 "ORDER BY count() DESC, label LIMIT %d",
		database->name, LABELS_SHOWN);

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	uint64_t first = UINT32_MAX, last = 0;
	for (int i = 0; i < LABELS_SHOWN && rows.left > 0; i++) {
		struct pi_string label = pi_take_string(&rows);
		uint64_t from = pi_take_u64(&rows), to = pi_take_u64(&rows);
		pi_buffer_printf(&labels, "%s%.*s", i ? ", " : "", (int)PI_MIN(label.length, 60),
				 label.at);
		first = PI_MIN(first, from);
		last = PI_MAX(last, to);
	}
	if (rc < 0 || (rc = pi_database_check_rows(database, &rows, err)) < 0)
		return rc;
	if (labels.count == 0)
		return pi_fail(err, ENODATA, "the database has no profiles yet");
	return pi_fail(
		err, ENODATA,
		"no profile has those labels and times; the commonest labels, from %s to %s, "
		"are %s",
		pi_clock_text(first * PI_SECOND).text,
		pi_clock_text((last + PI_MINUTE_S) * PI_SECOND).text, (char *)labels.items);
}

static const char *take_text(struct pi_fleet_totals *totals, struct pi_cursor *rows)
{
	struct pi_string text = pi_take_string(rows);

	return pi_names_string(totals->strings,
			       pi_names_add_string(totals->strings, text.at, text.length));
}

static int fetch_minutes(struct pi_fleet_totals *totals, struct pi_database *database,
			 const struct pi_selection *selection, struct pi_err *err)
{
	uint64_t *const columns[] = {
		&totals->sums.hosts,
		&totals->sums.recordings,
		&totals->sums.incomplete,
		&totals->first_s,
		&totals->last_s,
		&totals->sums.recorded_ns,
		&totals->cpu_ns,
		&totals->cost.captures,
		&totals->cost.capture_ns,
		&totals->cost.recorder_cpu_ns,
		&totals->collections.count,
		&totals->collections.pause_ns,
	};
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	pi_buffer_printf(&sql,
			 "SELECT " COUNT_OF_MACHINES ", uniqExact(recording), "
			 "uniqExactIf(recording, incomplete = 1), toUInt64(min(minute)), "
			 "toUInt64(max(minute)), sum(recorded_ns), sum(cpu_ns), sum(captures), "
			 "sum(capture_ns), sum(recorder_ns), sum(pauses), sum(pause_ns), "
			 "groupUniqArrayArray(notes)");
	pi_put_selection(&sql, database, selection, "");
	pi_buffer_printf(&sql, " AND event = ''");

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	if (rc < 0 || rows.left == 0)
		return rc;
	for (size_t i = 0; i < PI_COUNT(columns); i++)
		*columns[i] = pi_take_u64(&rows);
	for (uint64_t count = pi_cursor_varint(&rows); count > 0 && !rows.failed; count--) {
		if (totals->note_count < PI_COUNT(totals->notes)) {
			totals->notes[totals->note_count++] = take_text(totals, &rows);
		} else {
			pi_take_string(&rows);
			totals->further_notes++;
		}
	}
	if (totals->first_s > totals->last_s || totals->last_s > UINT32_MAX)
		pi_cursor_fail(&rows);
	return pi_database_check_rows(database, &rows, err);
}

/* Hosts that sample at different intervals add up in one, as files do. */
static void add_interval(struct pi_event_totals *sum, const struct pi_event_totals *more)
{
	sum->shortest = PI_MIN(sum->shortest, more->shortest);
	sum->divisor = pi_common_divisor(sum->divisor, more->divisor);

	uint64_t common = pi_common_interval(sum->shortest, sum->divisor);
	double own = (double)sum->event.interval / (double)common;
	double other = (double)more->event.interval / (double)common;
	sum->mixes_intervals = true;
	sum->event.interval = common;
	sum->event.user_only |= more->event.user_only;
	sum->lost =
		(uint64_t)fmin(round((double)sum->lost * own + (double)more->lost * other), 0x1p62);
	sum->samples = sum->samples * own + more->samples * other;
	sum->squares = sum->squares * pow(own, 2) + more->squares * pow(other, 2);
}

static void take_event(struct pi_fleet_totals *totals, struct pi_cursor *rows)
{
	struct pi_event_totals found = { .event.name = take_text(totals, rows) };
	size_t i = 0;

	found.shortest = found.divisor = found.event.interval = pi_take_u64(rows);
	found.event.unit = pi_cursor_u8(rows);
	found.event.user_only = pi_cursor_u8(rows) != 0;
	found.event.engine = take_text(totals, rows);
	found.lost = pi_take_u64(rows);
	found.samples = (double)pi_take_u64(rows);
	found.squares = pi_take_double(rows);
	if (found.event.interval == 0 || !(found.squares >= 0) ||
	    found.event.unit == PI_UNIT_NONE || found.event.unit == PI_UNIT_CALLS ||
	    found.event.unit > PI_UNIT_WAIT_NS)
		pi_cursor_fail(rows);
	if (rows->failed)
		return;
	while (i < totals->event_count && totals->events[i].event.name != found.event.name)
		i++;
	found.event.id = (uint32_t)i;
	if (i < totals->event_count)
		add_interval(&totals->events[i], &found);
	else if (i < PI_MAX_EVENTS)
		totals->events[totals->event_count++] = found;
	else
		totals->has_further_events = true;
}

static int fetch_events(struct pi_fleet_totals *totals, struct pi_database *database,
			const struct pi_selection *selection, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	pi_buffer_printf(&sql, "SELECT event, period, min(unit), max(user_only), "
			       "arrayStringConcat(arraySort(groupUniqArray(engine)), ' or '), "
			       "sum(lost), sum(samples), sum(squares)");
	pi_put_selection(&sql, database, selection, "");
	pi_buffer_printf(&sql, " AND event != '' GROUP BY event, period "
			       "ORDER BY min(position), event != 'cpu', event, period");

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	while (rows.left > 0)
		take_event(totals, &rows);
	return rc < 0 ? rc : pi_database_check_rows(database, &rows, err);
}

int pi_fleet_totals_fetch(struct pi_fleet_totals *totals, struct pi_database *database,
			  const struct pi_selection *selection, struct pi_err *err)
{
	if (!(totals->strings = pi_names_new()))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = fetch_minutes(totals, database, selection, err);
	if (rc == 0 && totals->sums.hosts == 0)
		return explain_nothing(database, err);
	return rc < 0 ? rc : fetch_events(totals, database, selection, err);
}

void pi_fleet_totals_clear(struct pi_fleet_totals *totals)
{
	pi_names_free(totals->strings);
}

int pi_selection_split(struct pi_database *database, const struct pi_selection *selection,
		       uint64_t *last_hosts, size_t limit, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	pi_buffer_printf(&sql, "SELECT " LOT " AS lot");
	pi_put_selection(&sql, database, selection, "");
	pi_buffer_printf(&sql, " AND event = '' GROUP BY lot ORDER BY lot");

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	size_t hosts = rows.left / sizeof(uint64_t), groups = PI_MIN(hosts, limit);
	for (size_t i = 0; i < hosts; i++)
		last_hosts[i * groups / hosts] = pi_take_u64(&rows);
	if (rc < 0 || (rc = pi_database_check_rows(database, &rows, err)) < 0)
		return rc;
	return hosts > 0 ? (int)groups : explain_nothing(database, err);
}
