#include "agent/jprof/dumps/delta.h"

#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

struct change {
	const char *name;
	long long objects, bytes, objects_now, bytes_now;
};

typedef PI_VECTOR(struct change) changes;

/* A class's line is "RANK: OBJECTS BYTES NAME", perhaps with a module after it. */
static bool add_lines(changes *all, char *text, bool is_now)
{
	while (text) {
		char *line = strsep(&text, "\n");
		long long objects, bytes;
		int start = 0;
		if (sscanf(line, "%*d: %lld %lld %n", &objects, &bytes, &start) != 2 || !start)
			continue;
		line += start;
		line[strcspn(line, " ")] = '\0';

		struct change now = { line, objects, bytes, objects, bytes };
		struct change earlier = { line, -objects, -bytes, 0, 0 };
		if (!pi_vector_push(all, is_now ? now : earlier))
			return false;
	}
	return true;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct change *)left)->name, ((const struct change *)right)->name);
}

static int by_bytes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes) ?: by_name(left, right);
}

static void add(struct change *sum, const struct change *change)
{
	sum->objects += change->objects;
	sum->bytes += change->bytes;
	sum->objects_now += change->objects_now;
	sum->bytes_now += change->bytes_now;
}

static void print_change(FILE *out, const struct change *change)
{
	fprintf(out, "%+12lld %+15lld %12lld %15lld  ", change->objects, change->bytes,
		change->objects_now, change->bytes_now);
	pi_print_safe(out, change->name);
	fputc('\n', out);
}

static void print_changes(FILE *out, struct change *items, size_t count)
{
	struct change total = { .name = "(total)" };
	size_t kept = 0;

	qsort(items, count, sizeof(*items), by_name);
	for (size_t i = 0; i < count; i++) {
		add(&total, &items[i]);
		if (kept > 0 && by_name(&items[kept - 1], &items[i]) == 0)
			add(&items[kept - 1], &items[i]);
		else
			items[kept++] = items[i];
	}
	qsort(items, kept, sizeof(*items), by_bytes);
	fprintf(out, "%12s %15s %12s %15s  class\n", "+objects", "+bytes", "objects", "bytes");
	for (size_t i = 0; i < kept; i++)
		if (items[i].objects || items[i].bytes)
			print_change(out, &items[i]);
	print_change(out, &total);
}

bool pi_delta_print(FILE *out, const char *before, const char *after)
{
	PI_CLEANUP(free) char *earlier = strdup(before);
	PI_CLEANUP(free) char *now = strdup(after);
	changes all = { 0 };
	bool done = earlier && now && pi_vector_reserve(&all, 1) &&
		    add_lines(&all, earlier, false) && add_lines(&all, now, true);

	if (done)
		print_changes(out, all.items, all.count);
	free(all.items);
	return done;
}
