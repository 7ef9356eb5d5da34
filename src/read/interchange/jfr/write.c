/* A JDK Flight Recorder file of one chunk, in which each event has a type of its own. */
#include "read/interchange/export.h"

#include <endian.h>
#include <inttypes.h>

#include "base/clock.h"
#include "read/interchange/jfr/activity.h"
#include "read/interchange/jfr/chunk.h"
#include "read/interchange/size_limit.h"

#define COMPRESSED_INTEGERS 1
/* Readers keep an event's size, and some a chunk's, in a Java int. */
#define MAX_CHUNK ((size_t)INT32_MAX - (1 << 20))
#define LEAST_EVENT_SIZE 6

struct writer {
	struct pi_buffer chunk;
	struct pi_jfr_pools pools;
	bool has_execution_samples;

	/* Of the current event. */
	const struct pi_scan *scan;
	const struct pi_tree *tree;
	enum pi_jfr_type type;
};

static enum pi_jfr_type type_of(const struct writer *writer, const struct pi_event_summary *event)
{
	uint32_t traits = event->event.traits;
	bool has_classes = pi_ends_in_classes(event), stays = traits & PI_TRAIT_SURVIVORS;

	if (pi_has_states(event))
		return PI_JFR_T_WALL;
	if (has_classes && traits & PI_TRAIT_ALLOCATIONS)
		return stays ? PI_JFR_T_LIVE : PI_JFR_T_ALLOCATION;
	if (has_classes && traits & (PI_TRAIT_LOCK_WAITS | PI_TRAIT_EXCEPTIONS))
		return traits & PI_TRAIT_EXCEPTIONS ? PI_JFR_T_EXCEPTION : PI_JFR_T_MONITOR;
	if (traits & PI_TRAIT_NATIVE_BLOCKS && !stays)
		return PI_JFR_T_MALLOC;
	if (traits & (PI_TRAIT_COMPILATIONS | PI_TRAIT_DEOPTIMIZATIONS))
		return traits & PI_TRAIT_COMPILATIONS ? PI_JFR_T_COMPILATION
						      : PI_JFR_T_DEOPTIMIZATION;
	return !writer->has_execution_samples && (event->event.unit == PI_UNIT_CPU_NS ||
						  event->event.unit == PI_UNIT_COUNT)
		       ? PI_JFR_T_EXECUTION
		       : PI_JFR_T_OTHER;
}

static void put_setting(struct pi_buffer *chunk, const char *name, const char *value)
{
	size_t start = chunk->count;

	pi_jfr_numbers(chunk, PI_JFR_T_SETTING, 0, PI_JFR_T_EXECUTION);
	pi_jfr_string(chunk, name);
	pi_jfr_string(chunk, value);
	pi_jfr_end_event(chunk, start);
}

/* Under async-profiler's names, which its converter reads. */
static void put_settings(struct writer *writer, const struct pi_event_record *event)
{
	char interval[24];

	snprintf(interval, sizeof(interval), "%" PRIu64, event->interval);
	put_setting(&writer->chunk, writer->type == PI_JFR_T_WALL ? "wall" : "interval", interval);
	if (writer->type == PI_JFR_T_EXECUTION)
		put_setting(&writer->chunk, "event", event->name);
}

static void put_event(struct writer *writer, const struct pi_sample *sample)
{
	const struct pi_labels *labels = &writer->scan->labels;
	const struct pi_event_record *event = &writer->scan->event->event;
	const struct pi_node *leaf = &writer->tree->nodes.items[sample->node];
	const struct pi_frame *frame =
		pi_names_frame(labels->names, leaf->label & PI_KEY_LABEL ? 0 : leaf->label);
	struct pi_buffer *chunk = &writer->chunk;
	struct pi_jfr_pools *pools = &writer->pools;
	enum pi_jfr_type type = writer->type;
	bool has_class = event->traits & PI_TRAIT_CLASS_LEAF && type != PI_JFR_T_OTHER &&
			 type != PI_JFR_T_EXECUTION && frame->function;
	uint64_t class =
		has_class ? pi_jfr_class_key(pools, pi_key_label(labels, leaf->label)->name) : 0;
	uint64_t stack = type == PI_JFR_T_COMPILATION
				 ? 0
				 : pi_jfr_stack_key(pools, labels, writer->tree,
						    has_class ? leaf->parent : sample->node);
	uint64_t amount = sample->value * event->interval, time = sample->time_ns,
		 thread = sample->thread + 1;
	size_t start = chunk->count;

	if (type == PI_JFR_T_MONITOR || type == PI_JFR_T_WALL)
		time -= PI_MIN(amount - (type == PI_JFR_T_WALL ? event->interval : 0), time);
	pi_jfr_numbers(chunk, type, time);
	switch (type) {
	case PI_JFR_T_EXECUTION:
		pi_jfr_numbers(chunk, thread, stack, PI_JFR_ON_CPU);
		break;
	case PI_JFR_T_WALL:
		pi_jfr_numbers(chunk, thread, stack,
			       sample->state > PI_STATE_RUNNABLE ? PI_JFR_SLEEPING
								 : PI_JFR_RUNNABLE,
			       sample->value);
		break;
	case PI_JFR_T_ALLOCATION:
	case PI_JFR_T_MALLOC:
		pi_jfr_numbers(chunk, thread, stack, class, amount);
		break;
	case PI_JFR_T_LIVE:
		pi_jfr_numbers(chunk, thread, stack, class, amount, time);
		break;
	case PI_JFR_T_MONITOR:
		pi_jfr_numbers(chunk, amount, thread, stack, class, 0, frame->position);
		break;
	case PI_JFR_T_EXCEPTION:
		pi_jfr_numbers(chunk, thread, stack, 0, class, sample->value);
		break;
	case PI_JFR_T_COMPILATION:
		pi_jfr_numbers(chunk, 0, thread, pi_jfr_method_key(pools, labels, leaf->label),
			       frame->tier == PI_TIER_C2 ? 4 : 3, true, frame->osr);
		break;
	case PI_JFR_T_DEOPTIMIZATION:
		pi_jfr_numbers(chunk, thread, stack, pi_jfr_method_key(pools, labels, leaf->label));
		break;
	default:
		pi_jfr_numbers(chunk, thread, stack, amount);
		pi_jfr_string(chunk, event->name);
	}
	pi_jfr_end_event(chunk, start);
}

static int too_large(struct pi_err *err)
{
	return pi_fail(err, EFBIG,
		       "as JFR it would take more than 2 GB; filter the samples, or use pprof");
}

static bool is_full(const struct writer *writer)
{
	return writer->chunk.count + writer->pools.stacks.count >= MAX_CHUNK;
}

static int put_events(void *context, struct pi_scan *scan, struct pi_err *err)
{
	struct writer *writer = context;
	struct pi_samples samples = { .threads = &writer->pools.threads, .by_frame = true };
	/* Besides its method, a frame has a line, a bytecode index and a type. */
	int rc = pi_samples_build(&samples, scan, err)
			 ?: pi_check_tree_size(scan, &samples.tree, pi_varint_frame_size,
					       &(unsigned){ 3 }, err);

	if (rc == 0) {
		writer->scan = scan;
		writer->tree = &samples.tree;
		writer->type = type_of(writer, scan->event);
		writer->has_execution_samples |= writer->type == PI_JFR_T_EXECUTION;
	}
	if (rc == 0 && writer->type <= PI_JFR_T_WALL)
		put_settings(writer, &scan->event->event);

	/* These have no weight, so a sample gives one for each of its intervals. */
	bool repeats = writer->type == PI_JFR_T_EXECUTION || writer->type == PI_JFR_T_COMPILATION ||
		       writer->type == PI_JFR_T_DEOPTIMIZATION;
	if (rc == 0 && repeats && scan->total > MAX_CHUNK / LEAST_EVENT_SIZE)
		rc = too_large(err);
	for (size_t i = 0; rc == 0 && i < samples.all.count && !writer->chunk.failed; i++)
		for (uint64_t left = repeats ? samples.all.items[i].value : 1;
		     left > 0 && !is_full(writer); left--)
			put_event(writer, &samples.all.items[i]);
	pi_jfr_pools_end_scan(&writer->pools);
	pi_samples_clear(&samples);
	return rc;
}

static void finish_chunk(struct writer *writer, const struct pi_summary *summary, uint32_t pid)
{
	struct pi_buffer *chunk = &writer->chunk;
	size_t start = chunk->count;

	pi_jfr_numbers(chunk, PI_JFR_T_JVM, 0);
	pi_jfr_string(chunk, summary->session.command ?: "");
	pi_jfr_numbers(chunk, pid);
	pi_jfr_end_event(chunk, start);
	start = chunk->count;
	pi_jfr_put_pools(chunk, &writer->pools, summary);
	if (chunk->failed)
		return;

	/* A tick is a nanosecond, and tick 0 is the start. */
	uint64_t fields[] = { chunk->count,
			      start,
			      PI_JFR_HEADER_SIZE,
			      summary->session.realtime_ns,
			      summary->last_ns - summary->start_ns,
			      0,
			      PI_SECOND };
	uint32_t features = htobe32(COMPRESSED_INTEGERS);
	for (size_t i = 0; i < PI_COUNT(fields); i++)
		fields[i] = htobe64(fields[i]);

	uint8_t *at = mempcpy(chunk->items, "FLR\0\0\2\0\0", 8);
	memcpy(mempcpy(at, fields, sizeof(fields)), &features, sizeof(features));
}

int pi_write_jfr(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct writer writer = { 0 };
	struct pi_jfr_activity activity = { scan, &writer.pools, .chunk = &writer.chunk };

	pi_buffer_grow(&writer.chunk, PI_JFR_HEADER_SIZE);
	pi_jfr_metadata(&writer.chunk);
	scan->observer = (struct pi_observer){ pi_jfr_activity_observe, &activity };

	int rc = pi_export_survey(scan, err);
	if (rc == 0 && pi_is_exact(scan->event))
		rc = pi_fail(err, ENODATA,
			     "JFR holds samples, and a call tree has none; use pprof");
	if (rc == 0 && (rc = pi_export_each_event(scan, put_events, &writer, err)) == 0)
		finish_chunk(&writer, &scan->summary, activity.first_pid);
	if (rc == 0 && writer.chunk.failed)
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0 && writer.chunk.count >= MAX_CHUNK)
		rc = too_large(err);
	if (rc == 0)
		fwrite(writer.chunk.items, 1, writer.chunk.count, out);
	pi_tasks_clear(&activity.tasks);
	pi_jfr_pools_clear(&writer.pools);
	pi_buffer_clear(&writer.chunk);
	return rc;
}
