#include "read/views/profile/lock_table.h"

#include "base/hash.h"
#include "base/text.h"
#include "read/text/figures.h"

#define MOST_LOCKS 10
#define MOST_STACKS 3
#define MOST_FRAMES 6

enum role {
	LOCK,
	WAITER,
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

/* True for frames that say how a thread waits, and not why. */
static bool is_machinery(const char *name)
{
	static const char *const prefixes[] = {
		"java.util.concurrent.locks.",	     "java.util.concurrent.Semaphore.",
		"java.lang.VirtualThread.",	     "java.lang.System$",
		"jdk.internal.misc.VirtualThreads.", "jdk.internal.vm.Continuation.",
		"jdk.internal.misc.Unsafe.park",     "sun.misc.Unsafe.park"
	};

	for (size_t i = 0; i < PI_COUNT(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* The scans have strings of their own. */
static const char *keep(struct pi_lock_table *table, const char *name)
{
	return pi_names_string(table->names, pi_names_add_string(table->names, name, strlen(name)));
}

static bool add_path(struct pi_lock_table *table, const struct pi_scan *scan,
		     const struct pi_path *path, enum role role)
{
	struct pi_lock_row row = {
		.lock = keep(table, name_of(scan, path->labels[path->depth - 1])), .ns = path->value
	};

	if (role == WAITER && !add(table, row))
		return false;
	row.role = role;
	for (size_t i = path->depth - 1, count = 0; i-- > 0 && count < MOST_FRAMES;) {
		const char *name = name_of(scan, path->labels[i]);
		if (count > 0 || !is_machinery(name))
			row.frames[count++] = keep(table, name);
	}
	return add(table, row);
}

static int add_all(struct pi_lock_table *table, const struct pi_scan *first,
		   const struct pi_query *query, enum role role, struct pi_err *err)
{
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_again(first, query);
	struct pi_path path;
	int rc = 1;

	while (scan && (rc = pi_scan_next(scan, &path, err)) > 0 &&
	       add_path(table, scan, &path, role))
		continue;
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

	int rc = add_all(table, scan, &query, WAITER, err);

	/* These choose waiters, and a holder is another thread in other code. */
	query.threads.count = query.excluded_threads.count = 0;
	query.frames.focus.count = query.frames.exclude.count = 0;
	query.tasks = (struct pi_task_choice){ 0 };
	for (size_t i = 0; rc == 0 && i < scan->summary.event_count; i++) {
		query.event = scan->summary.events[i].event.name;
		if (scan->summary.events[i].event.traits & PI_TRAIT_LOCK_HOLDERS)
			rc = add_all(table, scan, &query, HOLDER, err);
	}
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
	const struct pi_lock_row *first = table->rows.items, *end = first + table->rows.count;
	uint64_t total = 0;
	size_t shown = 0;

	for (const struct pi_lock_row *row = first; row < end; row++)
		total += row->lock == lock && row->role == role ? row->ns : 0;
	for (const struct pi_lock_row *row = first; row < end && shown < MOST_STACKS; row++) {
		if (row->lock != lock || row->role != role)
			continue;
		fprintf(out, "  %-9s %6.2f%%  ",
			shown++		 ? ""
			: role == WAITER ? "waited in"
					 : "held in",
			pi_percent(row->ns, total));
		for (size_t i = 0; i < MOST_FRAMES && row->frames[i]; i++) {
			fputs(i ? " < " : "", out);
			pi_print_safe(out, row->frames[i]);
		}
		fputc('\n', out);
	}
	if (shown == 0)
		fputs("  Its waits were too few for a holder to be seen.\n", out);
}

void pi_print_locks(FILE *out, struct pi_lock_table *table)
{
	if (table->rows.count > 0)
		qsort(table->rows.items, table->rows.count, sizeof(*table->rows.items),
		      longest_first);
	for (size_t i = 0, shown = 0; i < table->rows.count && shown < MOST_LOCKS; i++) {
		const struct pi_lock_row *row = &table->rows.items[i];
		if (row->role != LOCK)
			continue;
		shown++;
		fprintf(out, "\n%s of waiting for ", pi_duration_figure(row->ns).text);
		pi_print_safe(out, row->lock);
		fputc('\n', out);
		print_stacks(out, table, row->lock, WAITER);
		print_stacks(out, table, row->lock, HOLDER);
	}
}

void pi_lock_table_clear(struct pi_lock_table *table)
{
	pi_names_free(table->names);
	pi_map_clear(&table->places);
	free(table->rows.items);
}
