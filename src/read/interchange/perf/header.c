/* What perf.data says beside its records: the events, the machine and the build ids. */
#include "read/interchange/perf/importer.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"

#define BUILD_ID_SIZE 20
#define HAS_BUILD_ID_SIZE (1 << 15)

enum feature {
	BUILD_IDS = 2,
	HOST,
	RELEASE,
	ARCHITECTURE = 6,
	CPUS,
	COMMAND = 11,
	EVENT_NAMES,
	SAMPLE_TIMES = 21,
	CLOCK_DATA = 29,
};

bool pi_perf_add_attribute(struct pi_perf_importer *importer, struct pi_cursor attr,
			   struct pi_cursor ids)
{
	struct pi_perf_attribute attribute = { .event = -1 };

	if (attr.left > 0)
		memcpy(&attribute.attr, attr.at, PI_MIN(attr.left, sizeof(attribute.attr)));
	if (importer->attributes.count == PI_PERF_MOST_ATTRIBUTES ||
	    !pi_vector_push(&importer->attributes, attribute))
		return false;
	while (ids.left >= sizeof(uint64_t)) {
		struct pi_map_slot *slot = pi_map_put(&importer->by_id, pi_cursor_fixed(&ids, 8));

		if (slot)
			slot->number = importer->attributes.count;
	}
	return true;
}

const char *pi_perf_take_text(struct pi_cursor *body, uint64_t size)
{
	const char *text = (const char *)pi_cursor_take(body, size);

	return text && size > 0 && memchr(text, '\0', size) ? text : "";
}

static const char *take_string(struct pi_perf_importer *importer, struct pi_cursor *body)
{
	const char *text = pi_perf_take_text(body, pi_cursor_fixed(body, 4));

	return pi_arena_string(&importer->texts, text, strlen(text));
}

const char *pi_perf_hex(struct pi_perf_importer *importer, const uint8_t *bytes, size_t size)
{
	char digits[2 * BUILD_ID_SIZE + 1] = "";

	for (size_t i = 0; i < PI_MIN(size, BUILD_ID_SIZE); i++)
		snprintf(digits + 2 * i, 3, "%02x", bytes[i]);
	return pi_arena_string(&importer->texts, digits, strlen(digits));
}

static uint64_t key_of(const char *path)
{
	return pi_hash_bytes(path, strlen(path), 0) | 1;
}

static void take_build_id(struct pi_perf_importer *importer, struct pi_cursor *records)
{
	pi_cursor_take(records, 4);

	uint64_t misc = pi_cursor_fixed(records, 2), size = pi_cursor_fixed(records, 2);
	pi_cursor_take(records, 4);

	const uint8_t *id = pi_cursor_take(records, BUILD_ID_SIZE + 4);
	const char *path = pi_perf_take_text(records, size - 16 - BUILD_ID_SIZE);
	struct pi_map_slot *slot =
		id && *path ? pi_map_put(&importer->build_ids, key_of(path)) : NULL;
	if (slot)
		slot->pointer = (void *)pi_perf_hex(
			importer, id, misc & HAS_BUILD_ID_SIZE ? id[BUILD_ID_SIZE] : BUILD_ID_SIZE);
}

const char *pi_perf_build_id_of(const struct pi_perf_importer *importer, const char *path)
{
	return pi_map_get(&importer->build_ids, key_of(path));
}

static void take_command(struct pi_perf_importer *importer, struct pi_cursor body)
{
	PI_LOCAL_BUFFER(command);

	for (uint64_t left = pi_cursor_fixed(&body, 4); left > 0 && !body.failed; left--)
		pi_buffer_printf(&command, "%s%s", command.count ? " " : "",
				 pi_perf_take_text(&body, pi_cursor_fixed(&body, 4)));
	if (command.count > 0)
		importer->session.command =
			pi_arena_string(&importer->texts, (char *)command.items, command.count);
}

static void take_names(struct pi_perf_importer *importer, struct pi_cursor body)
{
	uint64_t count = pi_cursor_fixed(&body, 4), size = pi_cursor_fixed(&body, 4);

	for (size_t i = 0; i < PI_MIN(count, importer->attributes.count); i++) {
		pi_cursor_take(&body, size);

		uint64_t ids = pi_cursor_fixed(&body, 4);
		importer->attributes.items[i].name = take_string(importer, &body);
		pi_cursor_take(&body, ids * sizeof(uint64_t));
	}
}

void pi_perf_take_feature(struct pi_perf_importer *importer, uint64_t feature,
			  struct pi_cursor body)
{
	switch (feature) {
	case BUILD_IDS:
		while (body.left > 0)
			take_build_id(importer, &body);
		break;
	case HOST:
		importer->session.host = take_string(importer, &body);
		break;
	case RELEASE:
		importer->session.kernel = take_string(importer, &body);
		break;
	case ARCHITECTURE:
		importer->machine = take_string(importer, &body);
		break;
	case CPUS:
		importer->session.processors = (uint32_t)(pi_cursor_fixed(&body, 8) >> 32);
		break;
	case COMMAND:
		take_command(importer, body);
		break;
	case EVENT_NAMES:
		take_names(importer, body);
		break;
	case SAMPLE_TIMES:
		pi_cursor_take(&body, 8);
		importer->clock_ns = pi_cursor_fixed(&body, 8);
		break;
	case CLOCK_DATA:
		pi_cursor_take(&body, 8);
		importer->wall_clock_ns = pi_cursor_fixed(&body, 8);
		importer->clock_ns = pi_cursor_fixed(&body, 8);
		break;
	default:
		break;
	}
}

struct pi_event_record pi_perf_event(char *name, uint64_t period)
{
	char *modifiers = strrchr(name, ':');

	if (modifiers && !modifiers[1 + strspn(modifiers + 1, "ukhpPGHSDIWeb")])
		*modifiers = '\0';
	else
		modifiers = NULL;

	bool is_clock = strncmp(name, "cpu-clock", 9) == 0 || strncmp(name, "task-clock", 10) == 0;
	return (struct pi_event_record){
		.unit = is_clock && period ? PI_UNIT_CPU_NS : PI_UNIT_COUNT,
		.user_only = modifiers && strchr(modifiers + 1, 'u') && !strchr(modifiers + 1, 'k'),
		.interval = period ?: 1,
		.name = is_clock ? "cpu"
			: *name	 ? name
				 : "samples",
		.engine = "perf record",
		.traits = PI_TRAIT_STACKS,
	};
}

static void declare(struct pi_perf_importer *importer, struct pi_perf_attribute *attribute, int id)
{
	const struct perf_event_attr *attr = &attribute->attr;
	bool is_clock =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	char name[128];

	if (attribute->name || is_clock)
		snprintf(name, sizeof(name), "%s", attribute->name ?: "cpu-clock");
	else
		snprintf(name, sizeof(name), "event%d", id + 1);

	/* At a frequency, a counter's period changes with each sample, but a clock's does not. */
	struct pi_event_record event =
		pi_perf_event(name, !attr->freq ? PI_MIN(attr->sample_period, UINT32_MAX)
				    : is_clock	? PI_SECOND / PI_MAX(attr->sample_freq, 1)
						: 0);
	event.id = (uint32_t)(attribute->event = id);
	attribute->interval = event.interval;
	pi_builder_put(importer->builder,
		       (struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
}

void pi_perf_begin(struct pi_perf_importer *importer, uint64_t time_ns)
{
	int events = 0;

	importer->has_begun = true;
	importer->session.realtime_ns =
		importer->wall_clock_ns + time_ns - (importer->clock_ns ?: time_ns);
	pi_builder_start(importer->builder, time_ns, importer->session);
	for (size_t i = 0; i < importer->attributes.count; i++) {
		struct pi_perf_attribute *attribute = &importer->attributes.items[i];

		if (attribute->attr.type == PERF_TYPE_SOFTWARE &&
		    attribute->attr.config == PERF_COUNT_SW_DUMMY)
			continue;
		if (events < PI_MAX_EVENTS)
			declare(importer, attribute, events);
		else if (events == PI_MAX_EVENTS)
			pi_builder_note(importer->builder,
					"Only the file's first %d events were read.", events);
		events++;
	}
}
