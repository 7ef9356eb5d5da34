/* A JDK Flight Recorder file of jdk.ExecutionSample events. */
#include "read/interchange/export.h"

#include <endian.h>

#include "base/clock.h"
#include "read/interchange/jfr/types.h"
#include "read/interchange/size_limit.h"
#include "read/query/samples.h"
#include "read/query/tally.h"

#define HEADER_SIZE 68
#define COMPRESSED_INTEGERS 1
#define NO_LINE UINT32_MAX
/* Readers keep an event's size, and some a chunk's, in a Java int. */
#define MAX_CHUNK ((size_t)INT32_MAX - (1 << 20))
#define LEAST_EVENT_SIZE 6

/* In this order async-profiler's converter gives them the right colours. */
enum {
	INTERPRETED,
	COMPILED,
	INLINED,
	NATIVE,
	CPP,
	KERNEL,
	C1_COMPILED
};
static const char *const frame_types[] = { "Interpreted", "JIT compiled", "Inlined",	"Native",
					   "C++",	  "Kernel",	  "C1 compiled" };

/* From 1, as HotSpot numbers them. */
static const char *const thread_states[] = { "STATE_RUNNABLE", "STATE_SLEEPING" };

struct method {
	uint64_t owner, name; /* symbols */
};

/* The keys of symbols and methods are their places in a tally, plus 1. A class has its symbol's. */
struct writer {
	const struct pi_scan *scan;
	const struct pi_samples *samples;
	struct pi_buffer chunk;
	struct pi_tally symbols, methods; /* a symbol's sum is not 0 if it names a class */
	struct pi_map method_of_key;
};

static uint64_t key_in(struct writer *writer, struct pi_tally *tally, const void *bytes,
		       size_t size, uint64_t amount)
{
	struct pi_sum *sum = pi_tally_add(tally, bytes, size, amount);

	writer->chunk.failed |= !sum;
	return sum ? (uint64_t)(sum - tally->sums.items) + 1 : 0;
}

static uint64_t symbol(struct writer *writer, const char *text, bool is_class)
{
	return key_in(writer, &writer->symbols, text, strlen(text) + 1, is_class);
}

/* What is not Java has its module for a class. */
static struct method spell_method(struct writer *writer, const struct pi_label *label)
{
	const char *dot = label->kind == PI_FUNCTION_JAVA ? strrchr(label->name, '.') : NULL;
	const char *module =
		label->kind == PI_FUNCTION_KERNEL && !*label->module ? "kernel" : label->module;

	if (!dot)
		return (struct method){ symbol(writer, module, true),
					symbol(writer, label->text, false) };

	size_t length = (size_t)(dot - label->name);
	PI_CLEANUP(free) char *owner = strndup(label->name, length);
	writer->chunk.failed |= !owner;
	for (char *at = owner; at && (at = strchr(at, '.'));)
		*at = '/';
	return (struct method){ symbol(writer, owner ? owner : "", true),
				symbol(writer, label->text + length + 1, false) };
}

static uint64_t method_of(struct writer *writer, uint32_t key)
{
	struct pi_map_slot *slot = pi_map_put(&writer->method_of_key, key);

	writer->chunk.failed |= !slot;
	if (slot && slot->number == 0) {
		struct method method =
			spell_method(writer, pi_key_label(&writer->scan->labels, key));
		slot->number = key_in(writer, &writer->methods, &method, sizeof(method), 0);
	}
	return slot ? slot->number : 0;
}

static unsigned type_of(const struct pi_frame *frame, const struct pi_function *function)
{
	if (function->kind == PI_FUNCTION_KERNEL)
		return KERNEL;
	if (function->kind != PI_FUNCTION_JAVA || frame->tier == PI_TIER_JNI)
		return NATIVE;
	if (frame->inlined)
		return INLINED;
	if (frame->tier == PI_TIER_INTERPRETER)
		return INTERPRETED;
	return frame->tier == PI_TIER_C1 ? C1_COMPILED : COMPILED;
}

static void put_stack(struct writer *writer, uint32_t leaf)
{
	const struct pi_node *nodes = writer->samples->tree.nodes.items;
	const struct pi_labels *labels = &writer->scan->labels;
	struct pi_buffer *chunk = &writer->chunk;
	bool truncated = false;
	size_t depth = 0;

	for (uint32_t node = leaf; node != 0; node = nodes[node].parent, depth++)
		truncated |= (nodes[node].label & PI_KEY_LABEL) &&
			     pi_key_label(labels, nodes[node].label)->kind == PI_LABEL_MARKER;
	pi_buffer_varint(chunk, leaf);
	pi_buffer_varint(chunk, truncated);
	pi_buffer_varint(chunk, depth);
	for (uint32_t node = leaf; node != 0; node = nodes[node].parent) {
		uint32_t key = nodes[node].label;
		const struct pi_frame *frame =
			pi_names_frame(labels->names, key & PI_KEY_LABEL ? 0 : key);
		const struct pi_function *function =
			pi_names_function(labels->names, frame->function);
		bool has_line = function->kind == PI_FUNCTION_JAVA && frame->position;
		pi_buffer_varint(chunk, method_of(writer, key));
		pi_buffer_varint(chunk, has_line ? frame->position : frame->line ?: NO_LINE);
		pi_buffer_varint(chunk, 0);
		pi_buffer_varint(chunk, type_of(frame, function));
	}
}

static void begin_pool(struct pi_buffer *chunk, enum pi_jfr_type type, size_t count)
{
	pi_buffer_varint(chunk, type);
	pi_buffer_varint(chunk, count);
}

static void put_words(struct pi_buffer *chunk, enum pi_jfr_type type, const char *const *words,
		      size_t count, unsigned first_key)
{
	begin_pool(chunk, type, count);
	for (size_t i = 0; i < count; i++) {
		pi_buffer_varint(chunk, first_key + i);
		pi_jfr_string(chunk, words[i]);
	}
}

static void put_threads(struct writer *writer)
{
	const struct pi_threads *threads = writer->samples->threads;
	struct pi_buffer *chunk = &writer->chunk;

	begin_pool(chunk, PI_JFR_THREAD, threads->ids.count);
	for (size_t i = 0; i < threads->ids.count; i++) {
		struct pi_thread_id id = threads->ids.items[i];
		const char *name = pi_thread_name(&writer->scan->summary, id.pid, id.tid);
		if (id.tid == 0 && !*name)
			name = pi_process_name(&writer->scan->summary, id.pid);
		pi_buffer_varint(chunk, i + 1);
		/* We do not know Java's id of a thread, and readers tell threads apart by it. */
		for (int twice = 0; twice < 2; twice++) {
			pi_jfr_string(chunk, name);
			pi_buffer_varint(chunk, id.tid);
		}
		pi_buffer_varint(chunk, 0);
	}
}

static void put_stacks(struct writer *writer)
{
	const struct pi_tree *tree = &writer->samples->tree;
	size_t count = 0;

	for (size_t i = 1; i < tree->nodes.count; i++)
		count += tree->nodes.items[i].self > 0;
	begin_pool(&writer->chunk, PI_JFR_STACK, count);
	for (uint32_t i = 1; i < tree->nodes.count && writer->chunk.count < MAX_CHUNK; i++)
		if (tree->nodes.items[i].self > 0)
			put_stack(writer, i);
}

static void put_numbers(struct pi_buffer *chunk, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pi_buffer_varint(chunk, numbers[i]);
}

static void put_names(struct writer *writer)
{
	uint64_t descriptor = symbol(writer, "()V", false), classes = 0;
	const struct pi_sum *symbols = writer->symbols.sums.items;
	struct pi_buffer *chunk = &writer->chunk;

	begin_pool(chunk, PI_JFR_METHOD, writer->methods.sums.count);
	for (size_t i = 0; i < writer->methods.sums.count; i++) {
		const struct method *method = writer->methods.sums.items[i].key;
		put_numbers(chunk,
			    (uint64_t[]){ i + 1, method->owner, method->name, descriptor, 0, 0 },
			    6);
	}
	begin_pool(chunk, PI_JFR_SYMBOL, writer->symbols.sums.count);
	for (size_t i = 0; i < writer->symbols.sums.count; i++) {
		pi_buffer_varint(chunk, i + 1);
		pi_jfr_string(chunk, symbols[i].key);
		classes += symbols[i].value > 0;
	}
	begin_pool(chunk, PI_JFR_CLASS, classes);
	for (size_t i = 0; i < writer->symbols.sums.count; i++)
		if (symbols[i].value > 0)
			put_numbers(chunk, (uint64_t[]){ i + 1, 0, i + 1, 0, 0 }, 5);
}

static void put_constants(struct writer *writer)
{
	struct pi_buffer *chunk = &writer->chunk;
	size_t start = chunk->count;
	/* The JDK refuses an empty pool. */
	bool has_samples = writer->samples->all.count > 0;

	/* The start, the duration, the distance to earlier constants, their kind, and the pools. */
	put_numbers(chunk, (uint64_t[]){ PI_JFR_CONSTANTS, 0, 0, 0, 1, has_samples ? 7 : 2 }, 6);
	put_words(chunk, PI_JFR_FRAME_TYPE, frame_types, PI_COUNT(frame_types), 0);
	put_words(chunk, PI_JFR_THREAD_STATE, thread_states, PI_COUNT(thread_states), 1);
	if (has_samples) {
		put_threads(writer);
		put_stacks(writer);
		put_names(writer);
	}
	pi_jfr_end_event(chunk, start);
}

/* An event has no weight, so a sample gives one for each of its intervals. */
static void put_events(struct writer *writer, const struct pi_sample *sample)
{
	const struct pi_event_summary *event = writer->scan->event;
	uint64_t interval = pi_has_states(event) ? event->event.interval : 0;
	struct pi_buffer *chunk = &writer->chunk;

	for (uint64_t left = sample->value; left-- > 0 && chunk->count < MAX_CHUNK;) {
		size_t start = chunk->count;
		uint64_t time = sample->time_ns - PI_MIN(sample->time_ns, left * interval);
		put_numbers(chunk,
			    (uint64_t[]){ PI_JFR_SAMPLE, PI_MIN(time, INT64_MAX),
					  sample->thread + 1, sample->node,
					  sample->state > PI_STATE_RUNNABLE ? 2 : 1 },
			    5);
		pi_jfr_end_event(chunk, start);
	}
}

static bool put_chunk(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	struct pi_buffer *chunk = &writer->chunk;

	pi_buffer_grow(chunk, HEADER_SIZE);
	pi_jfr_metadata(chunk);
	for (size_t i = 0; i < writer->samples->all.count && !chunk->failed; i++)
		put_events(writer, &writer->samples->all.items[i]);

	size_t constants = chunk->count;
	put_constants(writer);
	if (chunk->failed)
		return false;

	/* A tick is a nanosecond, and tick 0 is the start. */
	uint64_t fields[] = { chunk->count,
			      constants,
			      HEADER_SIZE,
			      summary->session.realtime_ns,
			      summary->last_ns - summary->start_ns,
			      0,
			      PI_SECOND };
	uint32_t features = htobe32(COMPRESSED_INTEGERS);
	for (size_t i = 0; i < PI_COUNT(fields); i++)
		fields[i] = htobe64(fields[i]);

	uint8_t *at = mempcpy(chunk->items, "FLR\0\0\2\0\0", 8);
	memcpy(mempcpy(at, fields, sizeof(fields)), &features, sizeof(features));
	return true;
}

static int too_large(struct pi_err *err)
{
	return pi_fail(err, EFBIG,
		       "as JFR it would take more than 2 GB; filter the samples, or "
		       "use pprof");
}

int pi_write_jfr(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_threads threads = { 0 };
	struct pi_samples samples = { .threads = &threads, .by_frame = true };
	struct writer writer = { .scan = scan, .samples = &samples };
	int rc = pi_samples_build(&samples, scan, err);

	if (rc == 0 && pi_is_exact(scan->event))
		rc = pi_fail(err, ENODATA,
			     "JFR holds samples, and a call tree has none; use pprof");
	if (rc == 0 && scan->total > MAX_CHUNK / LEAST_EVENT_SIZE)
		rc = too_large(err);
	/* Besides its method, a frame has a line, a bytecode index and a type. */
	if (rc == 0)
		rc = pi_check_tree_size(scan, &samples.tree, pi_varint_frame_size, &(unsigned){ 3 },
					err);
	if (rc == 0 && !put_chunk(&writer))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0 && writer.chunk.count >= MAX_CHUNK)
		rc = too_large(err);
	if (rc == 0)
		fwrite(writer.chunk.items, 1, writer.chunk.count, out);
	pi_buffer_clear(&writer.chunk);
	pi_tally_clear(&writer.symbols);
	pi_tally_clear(&writer.methods);
	pi_map_clear(&writer.method_of_key);
	pi_samples_clear(&samples);
	pi_threads_clear(&threads);
	return rc;
}
