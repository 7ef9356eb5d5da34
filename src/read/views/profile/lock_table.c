#include "read/views/profile/lock_table.h"

#include "base/hash.h"
#include "base/text.h"
#include "read/query/lock_takers.h"
#include "read/text/figures.h"

#define MOST_STACKS 3
#define MOST_FRAMES 6
#define LONGEST_NAME 600
#define UNKNOWN "[unknown]"

/* An instance is shown by itself if it has this part of the waits of its class. */
#define NOTABLE_PART 20

enum role {
	LOCK,
	WAITER,
	TAKER,
	HOLDER
};

/* Names are the table's own, so equal ones are the same pointer. */
struct pi_lock_row {
	const char *lock;
	enum role role;
	const char *frames[MOST_FRAMES]; /* innermost first */
	uint64_t ns;
};

static bool add(struct pi_lock_table *table, struct pi_lock_row row)
{
	uint64_t hash =
		pi_hash_bytes(row.frames, sizeof(row.frames), (uintptr_t)row.lock + row.role);
	struct pi_map_slot *slot = pi_map_put(&table->places, hash | 1);

	if (slot && slot->number) {
		table->rows.items[slot->number - 1].ns += row.ns;
		return true;
	}
	return slot && (slot->number = pi_vector_push(&table->rows, row) ? table->rows.count : 0);
}

static const char *name_of(const struct pi_scan *scan, uint32_t label)
{
	return pi_label(&scan->labels, label)->name;
}

/* The scans have strings of their own. */
static const char *keep(struct pi_lock_table *table, const char *name)
{
	return pi_names_string(table->names, pi_names_add_string(table->names, name, strlen(name)));
}

struct pass {
	struct pi_lock_table *table;
	struct pi_scan *scan;
	struct pi_lock_takers takers;
	struct pi_map instances; /* the time that was waited for each, by pi_lock_key() */
	struct pi_tally classes; /* the same by name */
};

static bool observe(void *context, const struct pi_record *record)
{
	struct pass *pass = context;

	return pi_lock_takers_observe(&pass->takers, pass->scan, record);
}

static bool add_instance(struct pass *pass, const struct pi_path *path)
{
	const char *class = name_of(pass->scan, path->labels[path->depth - 1]);
	struct pi_map_slot *slot = pi_map_put(&pass->instances, pi_lock_key(pass->scan, path));

	if (slot)
		slot->number += path->value;
	return slot && pi_tally_add(&pass->classes, class, strlen(class), path->value) &&
	       pi_lock_takers_add(&pass->takers, pass->scan, path);
}

static const char *lock_of(struct pass *pass, const struct pi_path *path)
{
	const char *class = name_of(pass->scan, path->labels[path->depth - 1]);
	const struct pi_sum *all = pi_tally_find(&pass->classes, class, strlen(class));
	const struct pi_map_slot *own =
		pi_map_find(&pass->instances, pi_lock_key(pass->scan, path));
	uint32_t instance = pi_lock_instance(pass->scan, path);
	char name[LONGEST_NAME];

	if (!all || !instance || pass->scan->query.detail.lines ||
	    (own && own->number == all->value))
		return keep(pass->table, class);
	if (own && own->number >= all->value / NOTABLE_PART)
		snprintf(name, sizeof(name), "%.512s #%u of process %u", class, instance,
			 path->record->pid);
	else
		snprintf(name, sizeof(name), "%.512s, various instances", class);
	return keep(pass->table, name);
}

static bool add_stack(struct pass *pass, const struct pi_path *path, struct pi_lock_row row)
{
	for (size_t i = path->depth - 1, count = 0; i-- > 0 && count < MOST_FRAMES;) {
		const char *name = name_of(pass->scan, path->labels[i]);
		if (count > 0 || !pi_is_lock_machinery(name))
			row.frames[count++] = keep(
				pass->table, pi_label(&pass->scan->labels, path->labels[i])->text);
	}
	row.frames[0] = row.frames[0] ?: keep(pass->table, "[hidden]");
	return add(pass->table, row);
}

static bool add_waiter(struct pass *pass, const struct pi_path *path)
{
	const char *lock = lock_of(pass, path);

	return add(pass->table, (struct pi_lock_row){ lock, LOCK, .ns = path->value }) &&
	       add_stack(pass, path, (struct pi_lock_row){ lock, WAITER, .ns = path->value });
}

static bool add_holder(struct pass *pass, const struct pi_path *path)
{
	const char *lock = lock_of(pass, path);
	uint32_t taker = pi_lock_taker(&pass->takers, pass->scan, path);
	const char *name = keep(pass->table, taker ? name_of(pass->scan, taker) : UNKNOWN);

	return add(pass->table, (struct pi_lock_row){ lock, TAKER, { name }, path->value }) &&
	       add_stack(pass, path, (struct pi_lock_row){ lock, HOLDER, .ns = path->value });
}

static int add_all(struct pass *pass, const struct pi_scan *first, const struct pi_query *query,
		   bool (*add_path)(struct pass *, const struct pi_path *), struct pi_err *err)
{
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pass->scan = pi_scan_again(first, query);
	struct pi_path path;
	int rc = 1;

	if (scan && add_path == add_instance)
		scan->observer = (struct pi_observer){ observe, pass };
	while (scan && (rc = pi_scan_next(scan, &path, err)) > 0 && add_path(pass, &path))
		continue;
	pass->scan = NULL;
	return rc > 0 ? pi_fail(err, ENOMEM, "out of memory") : rc;
}

int pi_lock_table_build(struct pi_lock_table *table, const struct pi_scan *scan, struct pi_err *err)
{
	struct pi_query query = scan->query;

	if (!scan->event || !(scan->event->event.traits & PI_TRAIT_LOCK_WAITS) || query.detail.unit)
		return 0;
	if (!(table->names = pi_names_new()))
		return pi_fail(err, ENOMEM, "out of memory");
	query.event = scan->event->event.name;
	query.metric = PI_METRIC_NS;
	query.grouping = PI_GROUP_NONE;

	struct pass pass = { .table = table };
	int rc = add_all(&pass, scan, &query, add_instance, err)
			 ?: add_all(&pass, scan, &query, add_waiter, err);

	/* These choose waiters, and a holder is another thread in other code. */
	query.threads.count = query.excluded_threads.count = 0;
	query.frames.focus.count = query.frames.exclude.count = 0;
	query.tasks = (struct pi_task_choice){ 0 };
	for (size_t i = 0; rc == 0 && i < scan->summary.event_count; i++) {
		query.event = scan->summary.events[i].event.name;
		if (!(scan->summary.events[i].event.traits & PI_TRAIT_LOCK_HOLDERS))
			continue;
		table->has_holders = true;
		rc = add_all(&pass, scan, &query, add_holder, err);
	}
	pi_lock_takers_clear(&pass.takers);
	pi_map_clear(&pass.instances);
	pi_tally_clear(&pass.classes);
	return rc;
}

static int longest_first(const void *left, const void *right)
{
	const struct pi_lock_row *a = left, *b = right;

	return (a->ns < b->ns) - (a->ns > b->ns) ?: strcmp(a->lock, b->lock);
}

static void print_stacks(FILE *out, const struct pi_lock_table *table, const char *lock,
			 enum role role)
{
	static const char *const titles[] = { [WAITER] = "waited in", "taken in", "held in" };
	const struct pi_lock_row *first = table->rows.items, *end = pi_vector_end(&table->rows);
	uint64_t total = 0;
	size_t shown = 0;

	for (const struct pi_lock_row *row = first; row < end; row++)
		total += row->lock == lock && row->role == role ? row->ns : 0;
	for (const struct pi_lock_row *row = first; row < end && shown < MOST_STACKS; row++) {
		if (row->lock != lock || row->role != role ||
		    (role == TAKER && row->ns == total && strcmp(row->frames[0], UNKNOWN) == 0))
			continue;
		fprintf(out, "  %-9s %6.2f%%  ", shown++ ? "" : titles[role],
			pi_percent(row->ns, total));
		for (size_t i = 0; i < MOST_FRAMES && row->frames[i]; i++) {
			fputs(i ? " < " : "", out);
			pi_print_safe(out, row->frames[i]);
		}
		fputc('\n', out);
	}
	if (shown == 0 && role == HOLDER && table->has_holders)
		fputs("  Its waits were too few for a holder to be seen.\n", out);
}

void pi_print_locks(FILE *out, struct pi_lock_table *table, size_t limit)
{
	if (table->rows.count > 0)
		qsort(table->rows.items, table->rows.count, sizeof(*table->rows.items),
		      longest_first);
	for (size_t i = 0, shown = 0; i < table->rows.count && shown < (limit ?: SIZE_MAX); i++) {
		const struct pi_lock_row *row = &table->rows.items[i];
		if (row->role != LOCK)
			continue;
		shown++;
		fprintf(out, "\n%s of waiting for ", pi_duration_figure(row->ns).text);
		pi_print_safe(out, row->lock);
		fputc('\n', out);
		for (enum role role = WAITER; role <= HOLDER; role++)
			print_stacks(out, table, row->lock, role);
	}
}

void pi_lock_table_clear(struct pi_lock_table *table)
{
	pi_names_free(table->names);
	pi_map_clear(&table->places);
	free(table->rows.items);
}
