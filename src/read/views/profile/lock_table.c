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

/* Names are those of the scan's labels, so equal ones are the same pointer. */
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

static const char *name_of(struct pi_scan *scan, uint32_t frame)
{
	return pi_function_name(&scan->labels, pi_names_frame(scan->labels.names, frame)->function)
		       ?: "[unknown]";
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

bool pi_lock_table_observe(struct pi_lock_table *table, const struct pi_record *record)
{
	struct pi_scan *scan = table->scan;
	const struct pi_sample_record *sample = &record->sample;

	if (record->type != PI_RECORD_SAMPLE || sample->depth == 0 || !scan->event ||
	    !(scan->event->event.traits & PI_TRAIT_LOCK_WAITS) ||
	    pi_query_has_filters(&scan->query))
		return true;

	const struct pi_event_summary *event = scan->summary.event_by_id[sample->event];
	if (event != scan->event && !(event->event.traits & PI_TRAIT_LOCK_HOLDERS))
		return true;

	struct pi_lock_row row = { .lock = name_of(scan, sample->frames[sample->depth - 1]),
				   .ns = sample->weight * event->event.interval };
	if (event == scan->event && !add(table, row))
		return false;
	row.role = event == scan->event ? WAITER : HOLDER;
	for (size_t i = sample->depth - 1, count = 0; i-- > 0 && count < MOST_FRAMES;) {
		const char *name = name_of(scan, sample->frames[i]);
		if (count > 0 || !is_machinery(name))
			row.frames[count++] = name;
	}
	return add(table, row);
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
	pi_map_clear(&table->places);
	free(table->rows.items);
}
