/* The profile.proto of pprof, in gzip. */
#include "read/interchange/export.h"

#include "base/text.h"
#include "read/interchange/gzip.h"
#include "read/interchange/pprof/fields.h"
#include "read/interchange/protobuf.h"
#include "read/interchange/size_limit.h"
#include "read/query/samples.h"
#include "read/query/tally.h"
#include "read/views/summary/overview.h"

#define FULL_BATCH ((size_t)1 << 18)

/* What keeps samples apart. */
struct key {
	uint32_t node, pid, tid, state;
	const char *thread;
};

/* A mapping, location, function or string is written just before its first use. */
struct writer {
	FILE *out;
	const struct pi_scan *scan;
	struct pi_samples samples;
	struct pi_buffer buffer;
	struct pi_gzip gzip;
	struct pi_tally strings;
	struct pi_map locations, functions, mappings;
	PI_VECTOR(uint64_t) stack;
};

static void flush(struct writer *writer)
{
	struct pi_buffer *packed = &writer->gzip.packed;

	pi_gzip_add(&writer->gzip, writer->buffer.items, writer->buffer.count);
	if (packed->count > 0)
		fwrite(packed->items, 1, packed->count, writer->out);
	writer->buffer.count = packed->count = 0;
}

static uint64_t string(struct writer *writer, const char *text)
{
	struct pi_sum *sum = pi_tally_add(&writer->strings, text, strlen(text) + 1, 0);

	if (!sum) {
		writer->buffer.failed = true;
		return 0;
	}
	if (sum->value++ == 0)
		pi_proto_string(&writer->buffer, PPROF_STRING, text);
	return (uint64_t)(sum - writer->strings.sums.items);
}

/* Sets the key's id, counting from 1. True if it is new. */
static bool number(struct writer *writer, struct pi_map *map, uint64_t key, uint64_t *id)
{
	struct pi_map_slot *slot = pi_map_put(map, key);
	bool is_new = slot && slot->number == 0;

	if (is_new)
		slot->number = map->count;
	*id = slot ? slot->number : 0;
	writer->buffer.failed |= !slot;
	return is_new;
}

static uint64_t mapping_named(struct writer *writer, const char *path, const char *id_text)
{
	uint64_t id;
	uint64_t file = string(writer, path);
	uint64_t build_id = string(writer, id_text);

	if (!number(writer, &writer->mappings, (file + 1) << 32 | build_id, &id))
		return id;

	size_t start = pi_proto_begin(&writer->buffer, PPROF_MAPPING);
	pi_proto_number(&writer->buffer, PPROF_ID, id);
	pi_proto_number(&writer->buffer, PPROF_MAPPING_FILE, file);
	pi_proto_number(&writer->buffer, PPROF_MAPPING_BUILD_ID, build_id);
	pi_proto_number(&writer->buffer, PPROF_MAPPING_HAS_FUNCTIONS, 1);
	pi_proto_end(&writer->buffer, start);
	return id;
}

static uint64_t mapping_of(struct writer *writer, const struct pi_function *function)
{
	const struct pi_names *names = writer->scan->labels.names;
	const struct pi_module *module = pi_names_module(names, function->module);

	return mapping_named(writer,
			     function->kind == PI_FUNCTION_JAVA ? PPROF_JAVA_MAPPING
			     : function->kind == PI_FUNCTION_KERNEL
				     ? "[kernel.kallsyms]"
				     : pi_names_string(names, module->path),
			     pi_names_string(names, module->build_id));
}

/* pprof takes the first mapping for the program. */
static void put_program(struct writer *writer)
{
	const struct pi_names *names = writer->scan->labels.names;
	const struct pi_tree *tree = &writer->samples.tree;
	const char *command = writer->scan->summary.session.command ?: "";

	for (size_t i = 1; i < tree->nodes.count; i++) {
		uint32_t key = tree->nodes.items[i].label;
		const struct pi_function *function = pi_names_function(
			names, pi_names_frame(names, key & PI_KEY_LABEL ? 0 : key)->function);
		const char *path =
			pi_names_string(names, pi_names_module(names, function->module)->path);

		if (function->kind == PI_FUNCTION_NATIVE && *path == '/' && !strstr(path, ".so")) {
			mapping_of(writer, function);
			return;
		}
	}

	PI_CLEANUP(free) char *program = strndup(command, strcspn(command, " "));
	mapping_named(writer, program ?: "", "");
}

/* Without a system name, pprof takes the name as demangled and leaves it alone. */
static uint64_t function_named(struct writer *writer, const char *text, const char *path)
{
	uint64_t name = string(writer, text), file = string(writer, path), id;

	if (!number(writer, &writer->functions, (name + 1) << 32 | file, &id))
		return id;

	size_t start = pi_proto_begin(&writer->buffer, PPROF_FUNCTION);
	pi_proto_number(&writer->buffer, PPROF_ID, id);
	pi_proto_number(&writer->buffer, PPROF_FUNCTION_NAME, name);
	if (*path)
		pi_proto_number(&writer->buffer, PPROF_FUNCTION_FILE, file);
	pi_proto_end(&writer->buffer, start);
	return id;
}

static uint64_t location_of(struct writer *writer, uint32_t key)
{
	const struct pi_labels *labels = &writer->scan->labels;
	struct pi_buffer *buffer = &writer->buffer;
	uint64_t id;

	if (!number(writer, &writer->locations, key, &id))
		return id;

	const struct pi_frame *frame = pi_names_frame(labels->names, key & PI_KEY_LABEL ? 0 : key);
	const struct pi_function *function = pi_names_function(labels->names, frame->function);
	uint64_t mapping = mapping_of(writer, function);
	uint64_t named = function_named(writer, pi_key_label(labels, key)->text,
					pi_names_string(labels->names, frame->file));
	bool is_java = function->kind == PI_FUNCTION_JAVA;

	size_t start = pi_proto_begin(buffer, PPROF_LOCATION);
	pi_proto_number(buffer, PPROF_ID, id);
	pi_proto_number(buffer, PPROF_LOCATION_MAPPING, mapping);
	if (!is_java)
		pi_proto_number(buffer, PPROF_LOCATION_ADDRESS,
				function->address + frame->position);

	size_t line = pi_proto_begin(buffer, PPROF_LOCATION_LINE);
	pi_proto_number(buffer, PPROF_LINE_FUNCTION, named);
	if (is_java || frame->line)
		pi_proto_number(buffer, PPROF_LINE_NUMBER, frame->line ?: frame->position);
	pi_proto_end(buffer, line);
	pi_proto_end(buffer, start);
	return id;
}

static void put_pair(struct pi_buffer *buffer, unsigned field, uint64_t first,
		     unsigned second_field, uint64_t second)
{
	size_t start = pi_proto_begin(buffer, field);

	pi_proto_number(buffer, 1, first);
	pi_proto_number(buffer, second_field, second);
	pi_proto_end(buffer, start);
}

static void put_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
	uint64_t name_index = string(writer, name), unit_index = string(writer, unit);

	put_pair(&writer->buffer, field, name_index, PPROF_TYPE_UNIT, unit_index);
}

static void put_comment(void *context, const struct pi_fact *fact)
{
	struct writer *writer = context;
	char text[2048];

	snprintf(text, sizeof(text), "%s: %.*s", fact->topic,
		 (int)pi_utf8_prefix(fact->text, strlen(fact->text), sizeof(text) - 64),
		 fact->text);
	pi_proto_number(&writer->buffer, PPROF_COMMENT, string(writer, text));
}

/* As in Go's own profiles, samples come as a count and as time or bytes. */
static bool has_both_values(const struct pi_scan *scan)
{
	return scan->query.metric == PI_METRIC_SAMPLES &&
	       (pi_is_evenly_timed(scan->event) || pi_counts_bytes(scan->event));
}

static void put_header(struct writer *writer)
{
	const struct pi_scan *scan = writer->scan;
	const char *name = scan->event ? scan->event->event.name : "samples";
	const char *unit = pi_counts_bytes(scan->event) ? "bytes" : "count";
	struct pi_buffer *buffer = &writer->buffer;

	string(writer, "");
	if (has_both_values(scan))
		put_type(writer, PPROF_SAMPLE_TYPE, "samples", "count");
	if (pi_is_timed(scan->event) || scan->query.metric == PI_METRIC_NS)
		unit = "nanoseconds";
	put_type(writer, PPROF_SAMPLE_TYPE, name, unit);
	put_type(writer, PPROF_PERIOD_TYPE, name, unit);
	pi_proto_number(buffer, PPROF_PERIOD, scan->event ? scan->event->event.interval : 0);
	pi_proto_number(buffer, PPROF_TIME_NANOS,
			scan->summary.session.realtime_ns + scan->query.from_ns);
	pi_proto_number(buffer, PPROF_DURATION_NANOS, pi_scan_length_ns(scan));
	pi_overview(scan, PI_OVERVIEW_PROFILE, put_comment, writer);
}

static void put_sample(struct writer *writer, const struct key *key, uint64_t value)
{
	const struct pi_node *nodes = writer->samples.tree.nodes.items;
	const struct pi_scan *scan = writer->scan;
	struct pi_buffer *buffer = &writer->buffer;
	const struct {
		uint64_t key;
		unsigned field;
		uint64_t value;
	} labels[] = {
		{ string(writer, "thread"), PPROF_LABEL_TEXT, string(writer, key->thread) },
		{ string(writer, "pid"), PPROF_LABEL_NUMBER, key->pid },
		{ string(writer, "tid"), PPROF_LABEL_NUMBER, key->tid },
		{ string(writer, "state"), PPROF_LABEL_TEXT,
		  pi_has_states(scan->event) ? string(writer, pi_state_name(key->state)) : 0 },
	};

	writer->stack.count = 0;
	for (uint32_t node = key->node; node != 0; node = nodes[node].parent) {
		uint64_t location = location_of(writer, nodes[node].label);
		buffer->failed |= !pi_vector_push(&writer->stack, location);
	}

	size_t start = pi_proto_begin(buffer, PPROF_SAMPLE);
	size_t list = pi_proto_begin(buffer, PPROF_SAMPLE_LOCATIONS);
	for (size_t i = 0; i < writer->stack.count; i++)
		pi_buffer_varint(buffer, writer->stack.items[i]);
	pi_proto_end(buffer, list);
	list = pi_proto_begin(buffer, PPROF_SAMPLE_VALUES);
	pi_buffer_varint(buffer, value);
	if (has_both_values(scan))
		pi_buffer_varint(buffer, value * scan->event->event.interval);
	pi_proto_end(buffer, list);
	for (size_t i = 0; i < PI_COUNT(labels); i++)
		if (labels[i].value)
			put_pair(buffer, PPROF_SAMPLE_LABEL, labels[i].key, labels[i].field,
				 labels[i].value);
	pi_proto_end(buffer, start);
}

static int sum_up(struct pi_samples *samples, struct pi_tally *sums, struct pi_scan *scan,
		  struct pi_err *err)
{
	struct pi_path path;
	int rc;

	while ((rc = pi_scan_next(scan, &path, err)) > 0) {
		struct key key = { 0, path.record->pid, path.record->tid, path.state, NULL };
		key.thread = pi_thread_name(&scan->summary, key.pid, key.tid);
		key.pid = scan->query.sums ? 0 : key.pid; /* those of a fleet are made up */
		if ((rc = pi_samples_add(samples, scan, &path, &key.node, err)) < 0)
			break;
		if (!pi_tally_add(sums, &key, sizeof(key), path.value))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return rc;
}

/* Before compression. A stack is there once for each thread and state that has it. */
static int check_size(const struct writer *writer, const struct pi_tally *sums, struct pi_err *err)
{
	PI_CLEANUP(free)
	uint64_t *sizes =
		pi_stack_sizes(&writer->samples.tree, pi_varint_frame_size, &(unsigned){ 0 });
	double bytes = 0;

	if (!sizes)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 0; i < sums->sums.count; i++)
		bytes += (double)sizes[((const struct key *)sums->sums.items[i].key)->node];
	return pi_check_export_size(writer->scan, bytes, err);
}

int pi_write_pprof(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct writer writer = { .out = out, .scan = scan, .samples.by_frame = true };
	struct pi_tally sums = { 0 };
	int rc = sum_up(&writer.samples, &sums, scan, err) ?: check_size(&writer, &sums, err);

	if (rc == 0) {
		put_header(&writer);
		put_program(&writer);
		for (size_t i = 0; i < sums.sums.count && !ferror_unlocked(out); i++) {
			put_sample(&writer, sums.sums.items[i].key, sums.sums.items[i].value);
			if (writer.buffer.count >= FULL_BATCH)
				flush(&writer);
		}
		flush(&writer);
		pi_gzip_finish(&writer.gzip);
		flush(&writer);
	}
	if (rc == 0 && (writer.buffer.failed || writer.gzip.packed.failed))
		rc = pi_fail(err, ENOMEM, "out of memory");
	pi_tally_clear(&sums);
	pi_tally_clear(&writer.strings);
	pi_samples_clear(&writer.samples);
	pi_buffer_clear(&writer.buffer);
	pi_gzip_clear(&writer.gzip);
	pi_map_clear(&writer.locations);
	pi_map_clear(&writer.functions);
	pi_map_clear(&writer.mappings);
	free(writer.stack.items);
	return rc;
}
