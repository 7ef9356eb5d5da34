#include "read/html/timeline.h"

#include <math.h>

#include "base/text.h"
#include "read/html/pack.h"

#define BUDGET 60000 /* for each kind */
#define LONGEST_NAME 1000

struct pi_timeline_item {
	uint64_t start_ns, length_ns;
	uint64_t ordinal; /* among those of its name */
	double value;
	uint32_t thread, name;
	bool unfinished;
};

static bool is_kept(const struct pi_timeline_part *part, const struct pi_timeline_item *item)
{
	return item->length_ns >= part->least_ns &&
	       item->ordinal % ((uint64_t)1 << part->halvings) == 0;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct pi_timeline_item *a = left, *b = right;

	return (a->length_ns < b->length_ns) - (a->length_ns > b->length_ns);
}

/* Of spans, the longer half stays. Of moments, every other one of each name does. */
static void thin(struct pi_timeline_part *part, bool has_lengths)
{
	struct pi_timeline_item *items = part->items.items;
	size_t kept = 0;

	if (has_lengths) {
		qsort(items, part->items.count, sizeof(*items), compare_lengths);
		part->items.count = BUDGET / 2;
		part->least_ns = items[BUDGET / 2].length_ns + 1;
		return;
	}
	part->halvings = PI_MIN(part->halvings + 1, 63);
	for (size_t i = 0; i < part->items.count && kept < BUDGET * 3 / 4; i++)
		if (is_kept(part, &items[i]))
			items[kept++] = items[i];
	part->items.count = kept;
}

static char *append_name(char *out, const char *text)
{
	out = mempcpy(out, text, pi_utf8_prefix(text, strlen(text), LONGEST_NAME));
	*out = '\0';
	return out + 1;
}

bool pi_timeline_add(void *context, const struct pi_timeline_event *timeline_event)
{
	struct pi_timeline *timeline = context;
	struct pi_timeline_part *part = &timeline->parts[timeline_event->kind];
	struct pi_timeline_item item = { .start_ns = timeline_event->start_ns,
					 .length_ns =
						 timeline_event->end_ns - timeline_event->start_ns,
					 .value = timeline_event->value,
					 .unfinished = timeline_event->unfinished };
	char key[1 + 2 * (LONGEST_NAME + 1)];

	key[0] = (char)timeline_event->kind;
	char *end = append_name(append_name(key + 1, timeline_event->domain), timeline_event->name);
	const struct pi_sum *sum =
		pi_tally_add(&timeline->names, key, (size_t)(end - key), item.length_ns);
	if (!sum || !pi_vector_extend(&timeline->counts, timeline->names.sums.count))
		return false;
	item.name = (uint32_t)(sum - timeline->names.sums.items);
	item.ordinal = timeline->counts.items[item.name]++;
	part->seen++;
	if (!is_kept(part, &item))
		return true;
	if (!pi_threads_number(timeline->threads, timeline_event->pid, timeline_event->tid,
			       &item.thread) ||
	    !pi_vector_push(&part->items, item))
		return false;
	if (part->items.count > BUDGET)
		thin(part, timeline_event->kind < PI_TIMELINE_EVENT_HOOK);
	return true;
}

/* What holds another comes before it. */
static int compare_places(const void *left, const void *right)
{
	const struct pi_timeline_item *a = left, *b = right;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return compare_lengths(a, b);
}

/* Sets the place of each name that is in use, plus 1. */
static void put_names(struct pi_json *json, const struct pi_timeline *timeline, uint32_t *places)
{
	uint32_t count = 0;

	pi_json_open(json, "names", '[');
	for (unsigned kind = 0; kind < PI_TIMELINE_EVENT_KINDS; kind++) {
		for (size_t i = 0; i < timeline->parts[kind].items.count; i++) {
			uint32_t name = timeline->parts[kind].items.items[i].name;
			const struct pi_sum *sum = &timeline->names.sums.items[name];
			const char *domain = (const char *)sum->key + 1;
			if (places[name])
				continue;
			places[name] = ++count;
			pi_json_open(json, NULL, '{');
			pi_json_string(json, "text", domain + strlen(domain) + 1);
			pi_json_string(json, "domain", domain);
			pi_json_number(json, "count", timeline->counts.items[name]);
			pi_json_number(json, "total", sum->value);
			pi_json_close(json, '}');
		}
	}
	pi_json_close(json, ']');
}

static void put_part(struct pi_json *json, const struct pi_timeline_part *part, unsigned kind)
{
	pi_json_open(json, NULL, '{');
	pi_json_string(json, "kind", pi_timeline_event_kind_name(kind));
	pi_json_number(json, "seen", part->seen);
	pi_json_number(json, "least", part->least_ns);
	pi_json_open(json, "values", '[');
	for (size_t i = 0; kind >= PI_TIMELINE_EVENT_HOOK && i < part->items.count; i++) {
		uint64_t bits;
		memcpy(&bits, &part->items.items[i].value, sizeof(bits));
		pi_json_in_form(json, NULL, PI_NUMBER_REAL, bits);
	}
	pi_json_close(json, ']');
	pi_json_close(json, '}');
}

static void put_columns(struct pi_pack *pack, const struct pi_timeline_part *part,
			const uint32_t *places)
{
	const struct pi_timeline_item *items = part->items.items;
	size_t count = part->items.count;

	pi_pack_column(pack, i, count, items[i].thread);
	pi_pack_column(pack, i, count,
		       items[i].start_ns - (i && items[i].thread == items[i - 1].thread
						    ? items[i - 1].start_ns
						    : 0));
	pi_pack_column(pack, i, count, items[i].length_ns);
	pi_pack_column(pack, i, count, places[items[i].name] - 1);
	pi_pack_column(pack, i, count, items[i].unfinished);
}

bool pi_put_timeline(struct pi_json *json, const char *key, struct pi_timeline *timeline)
{
	PI_CLEANUP(free) uint32_t *places = calloc(timeline->names.sums.count + 1, sizeof(*places));
	struct pi_timeline_part *parts = timeline->parts;
	struct pi_pack pack;

	if (!places || !pi_pack_begin(&pack))
		return false;
	pi_json_open(&pack.json, NULL, '{');
	put_names(&pack.json, timeline, places);
	pi_json_open(&pack.json, "parts", '[');
	for (unsigned kind = 0; kind < PI_TIMELINE_EVENT_KINDS; kind++) {
		if (parts[kind].items.count == 0)
			continue;
		qsort(parts[kind].items.items, parts[kind].items.count,
		      sizeof(struct pi_timeline_item), compare_places);
		put_part(&pack.json, &parts[kind], kind);
	}
	pi_json_close(&pack.json, ']');
	pi_json_close(&pack.json, '}');
	for (unsigned kind = 0; kind < PI_TIMELINE_EVENT_KINDS; kind++)
		if (parts[kind].items.count > 0)
			put_columns(&pack, &parts[kind], places);
	return pi_pack_end(&pack, json, key);
}

void pi_timeline_clear(struct pi_timeline *timeline)
{
	for (unsigned kind = 0; kind < PI_TIMELINE_EVENT_KINDS; kind++)
		free(timeline->parts[kind].items.items);
	pi_tally_clear(&timeline->names);
	free(timeline->counts.items);
	*timeline = (struct pi_timeline){ 0 };
}
