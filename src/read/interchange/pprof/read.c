/* Reads a profile of pprof. Each of its sample types becomes an event. */
#include "read/interchange/import.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/divisor.h"
#include "base/map.h"
#include "format/fields.h"
#include "read/interchange/pprof/fields.h"
#include "read/interchange/wire.h"

#define MAX_BYTES ((size_t)1 << 30)
/* A location of many lines may be named many times, so the file's size is no bound. */
#define MAX_FRAMES ((uint64_t)1 << 30)

typedef PI_VECTOR(uint64_t) numbers;

/* A sample type. */
struct column {
	const char *name, *unit;
	uint64_t divisor; /* of all its values */
	uint64_t interval;
	bool has_negatives; /* as in the difference of two profiles */
};

struct profile {
	struct pi_builder *builder;
	struct pi_err *err;
	struct pi_buffer data;
	uint64_t values[PPROF_FIELDS];
	PI_VECTOR(uint32_t) strings; /* ids in the name table */
	struct pi_map mappings, functions,
		locations; /* by id; of a location, start << 32 | count */
	PI_VECTOR(struct mapping) mapping_list;
	PI_VECTOR(uint32_t) frames; /* of the locations, each leaf first */
	struct column columns[PI_MAX_EVENTS];
	size_t column_count;
	unsigned shown; /* a bit for each column that becomes an event */
	bool has_states;
	struct pi_map threads, unnumbered; /* the name of each thread; the tid made up for a name */
	numbers sample_locations, sample_values;
	uint64_t pushed;
};

struct mapping {
	uint32_t module;
	uint8_t kind;
	uint64_t bias; /* from an address to its place in the file */
};

bool pi_looks_like_pprof(const struct pi_head *head)
{
	struct pi_cursor message = pi_cursor(head->bytes, head->size);
	struct pi_wire_field field;
	unsigned count = 0;

	/* The head may end inside any field, so the first two have to do. */
	for (; count < 2 && pi_wire_next(&message, &field); count++) {
		bool is_message = field.number <= PPROF_STRING || field.number == PPROF_PERIOD_TYPE;
		if (field.number == 0 || field.number >= PPROF_FIELDS ||
		    (field.number != PPROF_COMMENT && field.has_bytes != is_message))
			return false;
	}
	return count == 2 || (count == 1 && head->size == sizeof(head->bytes));
}

static int malformed(const struct profile *profile, const char *part)
{
	return pi_fail(profile->err, EBADMSG, "the pprof data has a malformed %s", part);
}

static int dangling(const struct profile *profile, const char *kind, uint64_t id)
{
	return pi_fail(profile->err, EBADMSG,
		       "the pprof data names the %s %" PRIu64 ", but lacks it", kind, id);
}

static int no_memory(const struct profile *profile)
{
	return pi_fail(profile->err, ENOMEM, "out of memory");
}

static int find_string(const struct profile *profile, uint64_t index, uint32_t *id)
{
	if (index >= profile->strings.count)
		return dangling(profile, "string", index);
	*id = profile->strings.items[index];
	return 0;
}

static const char *text_of(const struct profile *profile, uint32_t id)
{
	return pi_names_string(profile->builder->names, id);
}

static int define(struct profile *profile, struct pi_map *map, uint64_t id, uint64_t value)
{
	struct pi_map_slot *slot = pi_map_put(map, id);

	if (!slot)
		return id ? no_memory(profile) : malformed(profile, "id of 0");
	slot->number = value;
	return 0;
}

static int take_string(struct profile *profile, struct pi_cursor bytes)
{
	uint32_t id = 0;

	if (bytes.left > 0 && !(id = pi_names_add_string(profile->builder->names,
							 (const char *)bytes.at, bytes.left)))
		return no_memory(profile);
	return pi_vector_push(&profile->strings, id) ? 0 : no_memory(profile);
}

static int take_type(struct profile *profile, struct pi_cursor bytes)
{
	uint64_t values[PPROF_TYPE_UNIT + 1];
	uint32_t name = 0, unit = 0;

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "sample type");
	if (profile->column_count == PI_MAX_EVENTS)
		return pi_fail(profile->err, E2BIG, "has more than %d sample types", PI_MAX_EVENTS);

	int rc = find_string(profile, values[PPROF_TYPE_NAME], &name);
	if (rc == 0)
		rc = find_string(profile, values[PPROF_TYPE_UNIT], &unit);
	profile->columns[profile->column_count++] =
		(struct column){ .name = name ? text_of(profile, name) : "samples",
				 .unit = text_of(profile, unit) };
	return rc;
}

static int take_mapping(struct profile *profile, struct pi_cursor bytes)
{
	uint64_t values[PPROF_MAPPING_BUILD_ID + 1];
	struct pi_module module = { 0 };

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "mapping");

	int rc = find_string(profile, values[PPROF_MAPPING_FILE], &module.path);
	if (rc == 0)
		rc = find_string(profile, values[PPROF_MAPPING_BUILD_ID], &module.build_id);
	if (rc < 0)
		return rc;

	const char *path = text_of(profile, module.path);
	struct mapping mapping = { .kind = PI_FUNCTION_NATIVE,
				   .bias = values[PPROF_MAPPING_OFFSET] -
					   values[PPROF_MAPPING_START] };
	if (strcmp(path, PPROF_JAVA_MAPPING) == 0)
		mapping.kind = PI_FUNCTION_JAVA;
	else if (strncmp(path, "[kernel", strlen("[kernel")) == 0)
		mapping.kind = PI_FUNCTION_KERNEL;
	else if (*path && !(mapping.module = pi_names_add_module(profile->builder->names, module)))
		return no_memory(profile);
	if (!pi_vector_push(&profile->mapping_list, mapping))
		return no_memory(profile);
	return define(profile, &profile->mappings, values[PPROF_ID],
		      profile->mapping_list.count - 1);
}

static int take_function(struct profile *profile, struct pi_cursor bytes)
{
	uint64_t values[PPROF_FUNCTION_SYSTEM_NAME + 1];
	uint32_t name = 0;

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "function");

	int rc = find_string(profile, values[PPROF_FUNCTION_NAME], &name);
	if (rc == 0 && name == 0)
		rc = find_string(profile, values[PPROF_FUNCTION_SYSTEM_NAME], &name);
	return rc < 0 ? rc : define(profile, &profile->functions, values[PPROF_ID], name);
}

static int add_frame(struct profile *profile, struct pi_function function, uint64_t line)
{
	struct pi_names *names = profile->builder->names;
	struct pi_frame frame = { .function = pi_names_add_function(names, function) };

	/* A frame has room for a line only if it is Java. */
	if (function.kind == PI_FUNCTION_JAVA && line <= UINT32_MAX)
		frame.position = (uint32_t)line;

	uint32_t id = frame.function ? pi_names_add_frame(names, frame) : 0;
	return id && pi_vector_push(&profile->frames, id) ? 0 : no_memory(profile);
}

static int take_line(struct profile *profile, struct pi_function function, struct pi_cursor bytes)
{
	uint64_t values[PPROF_LINE_NUMBER + 1];

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "line");

	uint64_t id = values[PPROF_LINE_FUNCTION];
	const struct pi_map_slot *slot = pi_map_find(&profile->functions, id);
	if (id && !slot)
		return dangling(profile, "function", id);
	if (slot && slot->number) {
		function.name = (uint32_t)slot->number;
		function.address = 0;
	}
	return add_frame(profile, function, values[PPROF_LINE_NUMBER]);
}

static int take_location(struct profile *profile, struct pi_cursor bytes)
{
	uint64_t values[PPROF_LOCATION_ADDRESS + 1], start = profile->frames.count;
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE };
	int rc = 0;

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "location");

	const struct pi_map_slot *slot =
		pi_map_find(&profile->mappings, values[PPROF_LOCATION_MAPPING]);
	if (slot) {
		const struct mapping *mapping = &profile->mapping_list.items[slot->number];
		function.kind = mapping->kind;
		function.module = mapping->module;
		function.address = values[PPROF_LOCATION_ADDRESS] + mapping->bias;
	}
	for (struct pi_wire_field field; rc == 0 && pi_wire_next(&bytes, &field);)
		if (field.number == PPROF_LOCATION_LINE)
			rc = take_line(profile, function, field.bytes);
	if (rc == 0 && profile->frames.count == start)
		rc = add_frame(profile, function, 0);
	return rc < 0 ? rc
		      : define(profile, &profile->locations, values[PPROF_ID],
			       start << 32 | (profile->frames.count - start));
}

/* A repeated number comes packed or one by one. */
static int take_numbers(struct profile *profile, struct pi_wire_field field, numbers *list)
{
	bool pushed = field.has_bytes || pi_vector_push(list, field.value);

	while (pushed && field.bytes.left > 0 && list->count <= PI_MAX_DEPTH)
		pushed = pi_vector_push(list, pi_cursor_varint(&field.bytes));
	if (!pushed)
		return no_memory(profile);
	return field.bytes.failed || list->count > PI_MAX_DEPTH ? malformed(profile, "sample") : 0;
}

struct sample_labels {
	uint32_t thread; /* string */
	struct pi_record record;
	bool has_state;
};

static int take_label(struct profile *profile, struct pi_cursor bytes, struct sample_labels *labels)
{
	uint64_t values[PPROF_LABEL_NUMBER + 1];
	uint32_t key = 0, text = 0;

	if (!pi_wire_values(bytes, values, PI_COUNT(values)))
		return malformed(profile, "label");

	int rc = find_string(profile, values[PPROF_LABEL_KEY], &key);
	if (rc == 0)
		rc = find_string(profile, values[PPROF_LABEL_TEXT], &text);

	const char *name = text_of(profile, key);
	if (strcmp(name, "thread") == 0)
		labels->thread = text;
	else if (strcmp(name, "pid") == 0)
		labels->record.pid = (uint32_t)values[PPROF_LABEL_NUMBER];
	else if (strcmp(name, "tid") == 0)
		labels->record.tid = (uint32_t)values[PPROF_LABEL_NUMBER];
	for (unsigned state = 0; strcmp(name, "state") == 0 && state <= PI_STATE_STOPPED; state++) {
		if (strcmp(text_of(profile, text), pi_state_name(state)) == 0) {
			labels->record.sample.state = (uint8_t)state;
			labels->has_state = true;
		}
	}
	return rc;
}

static int parse_sample(struct profile *profile, struct pi_cursor bytes,
			struct sample_labels *labels)
{
	int rc = 0;

	*labels = (struct sample_labels){ 0 };
	profile->sample_locations.count = profile->sample_values.count = 0;
	for (struct pi_wire_field field; rc == 0 && pi_wire_next(&bytes, &field);) {
		if (field.number == PPROF_SAMPLE_LOCATIONS)
			rc = take_numbers(profile, field, &profile->sample_locations);
		else if (field.number == PPROF_SAMPLE_VALUES)
			rc = take_numbers(profile, field, &profile->sample_values);
		else if (field.number == PPROF_SAMPLE_LABEL)
			rc = take_label(profile, field.bytes, labels);
	}
	if (rc == 0 && (bytes.failed || profile->sample_values.count != profile->column_count))
		return malformed(profile, "sample");
	return rc;
}

static int inspect_sample(struct profile *profile, struct pi_cursor bytes)
{
	struct sample_labels labels;
	int rc = parse_sample(profile, bytes, &labels);

	for (size_t i = 0; rc == 0 && i < profile->column_count; i++) {
		uint64_t value = profile->sample_values.items[i];
		struct column *column = &profile->columns[i];
		column->has_negatives |= value > INT64_MAX;
		column->divisor = pi_common_divisor(column->divisor, value);
	}
	profile->has_states |= labels.has_state;
	return rc;
}

static int name_thread(struct profile *profile, struct sample_labels *labels)
{
	struct pi_record *record = &labels->record;
	struct pi_map_slot *slot;

	if (!labels->thread)
		return 0;
	if (record->tid == 0) {
		if (!(slot = pi_map_put(&profile->unnumbered, labels->thread)))
			return no_memory(profile);
		if (slot->number == 0)
			slot->number = profile->unnumbered.count;
		record->tid = (uint32_t)slot->number;
	}
	if (!(slot = pi_map_put(&profile->threads, (uint64_t)record->pid << 32 | record->tid)))
		return no_memory(profile);
	if (slot->number != labels->thread)
		pi_writer_add(
			profile->builder->writer,
			&(struct pi_record){ .type = PI_RECORD_THREAD,
					     .pid = record->pid,
					     .tid = record->tid,
					     .thread.name = text_of(profile, labels->thread) });
	slot->number = labels->thread;
	return 0;
}

static int fill_stack(struct profile *profile, uint8_t *status)
{
	struct pi_builder *builder = profile->builder;
	const struct pi_names *names = builder->names;

	builder->stack.count = 0;
	for (size_t i = profile->sample_locations.count; i-- > 0;) {
		uint64_t id = profile->sample_locations.items[i];
		const struct pi_map_slot *slot = pi_map_find(&profile->locations, id);
		if (!slot)
			return dangling(profile, "location", id);

		const uint32_t *frames = profile->frames.items + (slot->number >> 32);
		for (uint32_t j = (uint32_t)slot->number;
		     j-- > 0 && builder->stack.count <= PI_MAX_DEPTH;)
			if (!pi_vector_push(&builder->stack, frames[j]))
				return no_memory(profile);
	}
	profile->pushed += builder->stack.count;
	if (profile->pushed > MAX_FRAMES)
		return pi_fail(profile->err, E2BIG, "its stacks have more than 2^30 frames in all");
	if (builder->stack.count == 0)
		return 0;

	uint32_t root = pi_names_frame(names, builder->stack.items[0])->function;
	const char *name = text_of(profile, pi_names_function(names, root)->name);
	*status = pi_marker_status(name, strnlen(name, 16));
	if (*status != PI_STACK_WHOLE)
		memmove(builder->stack.items, builder->stack.items + 1,
			--builder->stack.count * sizeof(uint32_t));
	return 0;
}

static int take_sample(struct profile *profile, struct pi_cursor bytes)
{
	struct sample_labels labels;
	int rc = parse_sample(profile, bytes, &labels);

	if (rc == 0)
		rc = name_thread(profile, &labels);
	if (rc == 0)
		rc = fill_stack(profile, &labels.record.sample.status);
	for (uint32_t i = 0; rc == 0 && i < profile->column_count; i++) {
		labels.record.sample.event = i;
		if (profile->shown >> i & 1)
			rc = pi_builder_add(profile->builder, labels.record,
					    profile->sample_values.items[i] /
						    profile->columns[i].interval,
					    profile->err);
	}
	return rc;
}

static void declare_event(struct profile *profile, uint32_t id)
{
	struct pi_writer *writer = profile->builder->writer;
	struct column *column = &profile->columns[id];
	bool timed = strcmp(column->unit, "nanoseconds") == 0;
	struct pi_event_record event = {
		.id = id, .unit = PI_UNIT_COUNT, .name = column->name, .engine = PI_IMPORTED_ENGINE
	};
	char note[200];

	if (column->has_negatives) {
		snprintf(note, sizeof(note), "%.64s has negative values, and is left out.",
			 column->name);
		pi_writer_add(writer,
			      &(struct pi_record){ .type = PI_RECORD_NOTE, .note.text = note });
		return;
	}
	column->interval = 1;
	if (timed && (profile->has_states || strcmp(column->name, "cpu") == 0)) {
		event.unit = profile->has_states ? PI_UNIT_WALL_NS : PI_UNIT_CPU_NS;
		column->interval = PI_MAX(
			pi_common_divisor(column->divisor, profile->values[PPROF_PERIOD]), 1);
	} else if (*column->unit && strcmp(column->unit, "count") != 0) {
		snprintf(note, sizeof(note), "The samples of %.64s are %.64s.", column->name,
			 column->unit);
		pi_writer_add(writer,
			      &(struct pi_record){ .type = PI_RECORD_NOTE, .note.text = note });
	}
	event.interval = column->interval;
	profile->shown |= 1u << id;
	pi_writer_add(writer, &(struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
}

static int refuse_negatives(const struct profile *profile, const struct column *column)
{
	char others[PI_MAX_EVENTS * 48] = "";

	for (size_t i = 0; i < profile->column_count; i++)
		if (!profile->columns[i].has_negatives)
			snprintf(others + strlen(others), sizeof(others) - strlen(others),
				 "%s%.40s", *others ? " or " : ", or choose -e ",
				 profile->columns[i].name);
	return pi_fail(profile->err, ERANGE,
		       "%.64s has negative values; give 'pinspect diff' the two profiles whose "
		       "difference it is%s",
		       column->name, others);
}

static int check_wanted_column(const struct profile *profile, uint32_t by_default)
{
	const char *wanted = profile->builder->wanted_event ?: profile->columns[by_default].name;

	for (size_t i = 0; i < profile->column_count; i++)
		if (profile->columns[i].has_negatives &&
		    strcasecmp(profile->columns[i].name, wanted) == 0)
			return refuse_negatives(profile, &profile->columns[i]);
	return 0;
}

/* The profile's default type comes first, and so is ours. */
static int declare_events(struct profile *profile)
{
	size_t count = profile->column_count;
	uint32_t wanted = 0, first = (uint32_t)count - 1;

	if (count == 0)
		return pi_fail(profile->err, ENODATA, "the pprof data has no sample type");

	int rc = find_string(profile, profile->values[PPROF_DEFAULT_SAMPLE_TYPE], &wanted);
	if (rc < 0)
		return rc;
	pi_writer_add(
		profile->builder->writer,
		&(struct pi_record){ .type = PI_RECORD_SESSION,
				     .session.realtime_ns = profile->values[PPROF_TIME_NANOS] });

	/* A count of samples beside their time says the same twice. */
	bool redundant = count == 2 && strcmp(profile->columns[0].name, "samples") == 0 &&
			 strcmp(profile->columns[1].unit, "nanoseconds") == 0 &&
			 (profile->has_states || strcmp(profile->columns[1].name, "cpu") == 0);
	for (uint32_t i = 0; i < count && !redundant; i++)
		if (strcmp(profile->columns[i].name, text_of(profile, wanted)) == 0)
			first = i;
	if ((rc = check_wanted_column(profile, first)) < 0)
		return rc;
	declare_event(profile, first);
	for (uint32_t i = 0; i < count && !redundant; i++)
		if (i != first)
			declare_event(profile, i);
	return 0;
}

static int each(struct profile *profile, unsigned number,
		int (*take)(struct profile *, struct pi_cursor))
{
	struct pi_cursor message = pi_cursor(profile->data.items, profile->data.count);
	int rc = 0;

	for (struct pi_wire_field field; rc == 0 && pi_wire_next(&message, &field);)
		if (field.number == number)
			rc = take(profile, field.bytes);
	return rc;
}

static int read_whole(struct profile *profile, struct pi_stream *stream)
{
	if (!pi_buffer_read(&profile->data, stream->file, MAX_BYTES))
		return pi_fail(profile->err, errno,
			       errno == EFBIG ? "has more than 1 GB of pprof data" : "%m");
	if (!pi_wire_values(pi_cursor(profile->data.items, profile->data.count), profile->values,
			    PPROF_FIELDS))
		return pi_fail(profile->err, EBADMSG, "the pprof data is cut short or damaged");
	return 0;
}

int pi_import_pprof(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	/* Fields come in any order. Each of these refers only to those before it. */
	static const struct {
		unsigned field;
		int (*take)(struct profile *, struct pi_cursor);
	} passes[] = {
		{ PPROF_STRING, take_string },	   { PPROF_SAMPLE_TYPE, take_type },
		{ PPROF_MAPPING, take_mapping },   { PPROF_FUNCTION, take_function },
		{ PPROF_LOCATION, take_location }, { PPROF_SAMPLE, inspect_sample },
	};
	struct profile profile = { .builder = builder, .err = err };
	int rc = read_whole(&profile, stream);

	for (size_t i = 0; rc == 0 && i < PI_COUNT(passes); i++)
		rc = each(&profile, passes[i].field, passes[i].take);
	if (rc == 0)
		rc = declare_events(&profile);
	if (rc == 0)
		rc = each(&profile, PPROF_SAMPLE, take_sample);
	if (rc == 0)
		rc = pi_builder_end(builder, profile.values[PPROF_DURATION_NANOS], err);

	free(profile.data.items);
	free(profile.strings.items);
	free(profile.mapping_list.items);
	free(profile.frames.items);
	free(profile.sample_locations.items);
	free(profile.sample_values.items);
	pi_map_clear(&profile.mappings);
	pi_map_clear(&profile.functions);
	pi_map_clear(&profile.locations);
	pi_map_clear(&profile.threads);
	pi_map_clear(&profile.unnumbered);
	return rc;
}
