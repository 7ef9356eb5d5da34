/* A trace for Perfetto, written while the recording is read. */
#include "read/interchange/export.h"

#include <inttypes.h>
#include <math.h>

#include "read/interchange/protobuf.h"
#include "read/interchange/size_limit.h"
#include "read/query/samples.h"
#include "read/views/timeline/events.h"

#define FULL_BATCH ((size_t)1 << 16)
#define MAX_LANES 1024
#define MAX_SAMPLES ((uint64_t)1 << 30)

/* The field numbers of perfetto_trace.proto, by message. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,
	PACKET_PERF_SAMPLE = 66,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,

	OWNER_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	PROCESS_NAME = 6,

	EVENT_CATEGORY = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME = 10,
	EVENT_TRACK = 11,
	EVENT_COUNTER_VALUE = 44,

	ANNOTATION_BOOL = 2,
	ANNOTATION_DOUBLE = 5,
	ANNOTATION_NAME = 10,

	INTERNED_CATEGORY = 1,
	INTERNED_EVENT_NAME = 2,
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19,

	ENTRY_ID = 1,
	ENTRY_TEXT = 2,
	FRAME_FUNCTION = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4,
	STACK_FRAME = 2,
	MAPPING_PATH = 7,

	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_STACK = 4,
};

enum {
	STATE_CLEARED = 1,
	NEEDS_STATE = 2
};

enum {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT,
	COUNTER
};

struct track_key {
	uint64_t parent;
	uint64_t kind;	/* of happening, or one of the two below */
	uint64_t which; /* a pid, tid, fiber, thread state or counter */
};

enum {
	PROCESS_TRACK = PI_TIMELINE_EVENT_KINDS,
	THREAD_TRACK
};

/* A track's uuid and a text's id are their places in a tally, plus 1. */
struct writer {
	FILE *out;
	struct pi_scan *scan;
	struct pi_buffer buffer;
	struct pi_tally tracks; /* the sum is a thread state's latest end, or the address of an
				   owner's name */
	struct pi_tally categories, event_names, paths, counters;
	struct pi_samples stacks;
	PI_VECTOR(bool) known_frames, known_stacks;
};

static size_t begin_packet(struct writer *writer, unsigned flags)
{
	struct pi_buffer *buffer = &writer->buffer;

	if (buffer->count >= FULL_BATCH) {
		fwrite(buffer->items, 1, buffer->count, writer->out);
		buffer->count = 0;
	}

	size_t start = pi_proto_begin(buffer, TRACE_PACKET);
	pi_proto_number(buffer, PACKET_SEQUENCE, 1);
	if (flags)
		pi_proto_number(buffer, PACKET_FLAGS, flags);
	return start;
}

/* A message that is a packet's only content. */
struct nest {
	size_t packet, message, entry;
};

static struct nest begin_message(struct writer *writer, unsigned field, const uint64_t *time_ns)
{
	struct nest nest = { .packet = begin_packet(writer,
						    field == PACKET_TRACK ? 0 : NEEDS_STATE) };

	if (time_ns)
		pi_proto_number(&writer->buffer, PACKET_TIMESTAMP,
				writer->scan->summary.start_ns + *time_ns);
	nest.message = pi_proto_begin(&writer->buffer, field);
	return nest;
}

static struct nest begin_entry(struct writer *writer, unsigned field, uint64_t id)
{
	struct nest nest = begin_message(writer, PACKET_INTERNED, NULL);

	nest.entry = pi_proto_begin(&writer->buffer, field);
	pi_proto_number(&writer->buffer, ENTRY_ID, id);
	return nest;
}

static void end(struct writer *writer, struct nest nest)
{
	if (nest.entry)
		pi_proto_end(&writer->buffer, nest.entry);
	pi_proto_end(&writer->buffer, nest.message);
	pi_proto_end(&writer->buffer, nest.packet);
}

/* Sets the key's id. True if it is new. */
static bool number(struct writer *writer, struct pi_tally *tally, const void *key, size_t size,
		   uint64_t *id)
{
	size_t before = tally->sums.count;
	struct pi_sum *sum = pi_tally_add(tally, key, size, 0);

	writer->buffer.failed |= !sum;
	*id = sum ? (uint64_t)(sum - tally->sums.items) + 1 : 0;
	return tally->sums.count > before;
}

static void put_text(struct writer *writer, unsigned field, uint64_t id, const char *text)
{
	struct nest nest = begin_entry(writer, field, id);

	pi_proto_string(&writer->buffer, ENTRY_TEXT, text);
	end(writer, nest);
}

static uint64_t intern(struct writer *writer, struct pi_tally *tally, unsigned field,
		       const char *text)
{
	uint64_t id;

	if (number(writer, tally, text, strlen(text) + 1, &id))
		put_text(writer, field, id, text);
	return id;
}

/* The track of a thread, or with tid 0 of a process. It is described anew for a new name. */
static uint64_t owner_track(struct writer *writer, uint32_t pid, uint32_t tid)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const char *name = tid ? pi_thread_name(summary, pid, tid) : pi_process_name(summary, pid);
	struct track_key key = { tid ? owner_track(writer, pid, 0) : 0,
				 tid ? THREAD_TRACK : PROCESS_TRACK, tid ? tid : pid };
	struct pi_buffer *buffer = &writer->buffer;
	uint64_t uuid;

	number(writer, &writer->tracks, &key, sizeof(key), &uuid);
	if (uuid == 0 || writer->tracks.sums.items[uuid - 1].value == (uintptr_t)name)
		return uuid;
	writer->tracks.sums.items[uuid - 1].value = (uintptr_t)name;

	struct nest nest = begin_message(writer, PACKET_TRACK, NULL);
	pi_proto_number(buffer, TRACK_UUID, uuid);
	if (pid || tid) {
		nest.entry = pi_proto_begin(buffer, tid ? TRACK_THREAD : TRACK_PROCESS);
		pi_proto_number(buffer, OWNER_PID, pid);
		if (tid)
			pi_proto_number(buffer, THREAD_TID, tid);
		pi_proto_string(buffer, tid ? THREAD_NAME : PROCESS_NAME, name);
	} else {
		pi_proto_string(buffer, TRACK_NAME, "recording");
	}
	end(writer, nest);
	return uuid;
}

static uint64_t child_track(struct writer *writer, struct track_key key, const char *name)
{
	uint64_t uuid;

	if (!number(writer, &writer->tracks, &key, sizeof(key), &uuid))
		return uuid;

	struct nest nest = begin_message(writer, PACKET_TRACK, NULL);
	pi_proto_number(&writer->buffer, TRACK_UUID, uuid);
	pi_proto_number(&writer->buffer, TRACK_PARENT, key.parent);
	pi_proto_string(&writer->buffer, TRACK_NAME, name);
	if (key.kind == PI_TIMELINE_EVENT_COUNTER)
		nest.entry = pi_proto_begin(&writer->buffer, TRACK_COUNTER);
	end(writer, nest);
	return uuid;
}

/* Slices on one track must nest, so those that overlap get further tracks of the same name. */
static uint64_t free_thread(struct writer *writer, uint64_t owner,
			    const struct pi_timeline_event *timeline_event)
{
	const char *name = pi_timeline_event_kind_name(timeline_event->kind);

	for (uint64_t thread_state = 0;; thread_state++) {
		uint64_t which = thread_state < MAX_LANES
					 ? thread_state
					 : thread_state + writer->tracks.sums.count;
		uint64_t uuid = child_track(
			writer, (struct track_key){ owner, timeline_event->kind, which }, name);
		if (uuid == 0)
			return 0;

		uint64_t *busy_until = &writer->tracks.sums.items[uuid - 1].value;
		if (*busy_until <= timeline_event->start_ns) {
			*busy_until = timeline_event->end_ns;
			return uuid;
		}
	}
}

static uint64_t track_of(struct writer *writer, const struct pi_timeline_event *timeline_event)
{
	bool on_fiber = timeline_event->kind == PI_TASK_NESTED && timeline_event->fiber;
	uint64_t owner = owner_track(writer, timeline_event->pid,
				     on_fiber ? 0 : timeline_event->tid),
		 which;
	char name[1024];

	if (on_fiber) {
		snprintf(name, sizeof(name), "virtual thread %" PRIu64, timeline_event->fiber);
		return child_track(
			writer, (struct track_key){ owner, PI_TASK_NESTED, timeline_event->fiber },
			name);
	}
	if (timeline_event->kind == PI_TIMELINE_EVENT_COUNTER) {
		snprintf(name, sizeof(name), "%.500s/%.500s", timeline_event->domain,
			 timeline_event->name);
		number(writer, &writer->counters, name, strlen(name), &which);
		return child_track(writer, (struct track_key){ owner, timeline_event->kind, which },
				   timeline_event->name);
	}
	if (timeline_event->kind == PI_TASK_NESTED ||
	    timeline_event->kind >= PI_TIMELINE_EVENT_HOOK)
		return owner;
	return free_thread(writer, owner, timeline_event);
}

static void put_event(struct writer *writer, uint64_t track, unsigned type,
		      const struct pi_timeline_event *timeline_event)
{
	struct pi_buffer *buffer = &writer->buffer;
	uint64_t name = 0, category = 0;

	if (type == SLICE_BEGIN || type == INSTANT) {
		name = intern(writer, &writer->event_names, INTERNED_EVENT_NAME,
			      timeline_event->name);
		category = intern(writer, &writer->categories, INTERNED_CATEGORY,
				  *timeline_event->domain
					  ? timeline_event->domain
					  : pi_timeline_event_kind_name(timeline_event->kind));
	}

	struct nest nest = begin_message(writer, PACKET_TRACK_EVENT,
					 type == SLICE_END ? &timeline_event->end_ns
							   : &timeline_event->start_ns);
	pi_proto_number(buffer, EVENT_TYPE, type);
	pi_proto_number(buffer, EVENT_TRACK, track);
	if (name) {
		pi_proto_number(buffer, EVENT_NAME, name);
		pi_proto_number(buffer, EVENT_CATEGORY, category);
	}
	if (type == COUNTER) {
		pi_proto_double(buffer, EVENT_COUNTER_VALUE, timeline_event->value);
	} else if (!isnan(timeline_event->value)) {
		nest.entry = pi_proto_begin(buffer, EVENT_ANNOTATION);
		pi_proto_string(buffer, ANNOTATION_NAME, "value");
		pi_proto_double(buffer, ANNOTATION_DOUBLE, timeline_event->value);
	} else if (type == SLICE_END && timeline_event->unfinished) {
		nest.entry = pi_proto_begin(buffer, EVENT_ANNOTATION);
		pi_proto_string(buffer, ANNOTATION_NAME, "unfinished");
		pi_proto_number(buffer, ANNOTATION_BOOL, 1);
	}
	end(writer, nest);
}

/* A nested task's begin is written when it comes, which settles the order of equal times. */
static bool on_begin(void *context, const struct pi_timeline_event *timeline_event)
{
	struct writer *writer = context;

	put_event(writer, track_of(writer, timeline_event), SLICE_BEGIN, timeline_event);
	return !writer->buffer.failed;
}

static bool on_end(void *context, const struct pi_timeline_event *timeline_event)
{
	struct writer *writer = context;
	uint64_t track = track_of(writer, timeline_event);

	if (timeline_event->kind >= PI_TIMELINE_EVENT_HOOK) {
		put_event(writer, track,
			  timeline_event->kind == PI_TIMELINE_EVENT_COUNTER ? COUNTER : INSTANT,
			  timeline_event);
	} else {
		if (timeline_event->kind != PI_TASK_NESTED)
			put_event(writer, track, SLICE_BEGIN, timeline_event);
		put_event(writer, track, SLICE_END, timeline_event);
	}
	return !writer->buffer.failed;
}

/* A frame and its name have the label for an id, and a mapping has its path's. */
static void put_frame(struct writer *writer, uint32_t id, uint32_t frame)
{
	const struct pi_names *names = writer->scan->labels.names;
	const struct pi_label *label = pi_label(&writer->scan->labels, id);
	const char *module = label->kind == PI_FUNCTION_JAVA ? "java" : label->module;
	struct pi_buffer *buffer = &writer->buffer;
	uint64_t mapping;
	struct nest nest;

	if (number(writer, &writer->paths, module, strlen(module) + 1, &mapping)) {
		put_text(writer, INTERNED_PATH, mapping, module);
		nest = begin_entry(writer, INTERNED_MAPPING, mapping);
		pi_proto_number(buffer, MAPPING_PATH, mapping);
		end(writer, nest);
	}
	put_text(writer, INTERNED_FUNCTION_NAME, id, label->text);
	nest = begin_entry(writer, INTERNED_FRAME, id);
	pi_proto_number(buffer, FRAME_FUNCTION, id);
	pi_proto_number(buffer, FRAME_MAPPING, mapping);
	pi_proto_number(buffer, FRAME_ADDRESS,
			pi_names_function(names, pi_names_frame(names, frame)->function)->address
				?: id);
	end(writer, nest);
}

static bool put_stack(struct writer *writer, const struct pi_path *path, uint32_t node)
{
	if (!pi_vector_extend(&writer->known_stacks, (size_t)node + 1) ||
	    !pi_vector_extend(&writer->known_frames, writer->scan->labels.all.count))
		return false;
	if (writer->known_stacks.items[node])
		return true;
	writer->known_stacks.items[node] = true;
	for (uint32_t i = 0; i < path->depth; i++) {
		if (!writer->known_frames.items[path->labels[i]])
			put_frame(writer, path->labels[i],
				  i < path->first_frame ? 0 : path->frames[i - path->first_frame]);
		writer->known_frames.items[path->labels[i]] = true;
	}

	struct nest nest = begin_entry(writer, INTERNED_STACK, node);
	for (uint32_t i = 0; i < path->depth; i++)
		pi_proto_number(&writer->buffer, STACK_FRAME, path->labels[i]);
	end(writer, nest);
	return true;
}

/* A packet has no weight, so a sample gives one for each of its intervals, unless those are bytes.
 */
static int put_sample(struct writer *writer, const struct pi_path *path, struct pi_err *err)
{
	const struct pi_scan *scan = writer->scan;
	const struct pi_record *record = path->record;
	uint64_t interval = pi_has_states(scan->event) ? scan->event->event.interval : 0;
	uint64_t last_ns = pi_since_start(&scan->summary, record->time_ns);
	uint32_t node;

	if (pi_is_exact(scan->event))
		return pi_fail(err, ENODATA,
			       "a call tree has no times for a trace; choose another event with "
			       "-e, or use pprof");
	if (scan->query.to_ns)
		last_ns = PI_MIN(last_ns, scan->query.to_ns - 1);

	int rc = pi_samples_add(&writer->stacks, scan, path, &node, err);
	if (rc < 0)
		return rc;
	if (!put_stack(writer, path, node))
		return pi_fail(err, ENOMEM, "out of memory");
	owner_track(writer, record->pid, record->tid);
	for (uint64_t left = pi_counts_bytes(scan->event) && scan->event->event.interval == 1
				     ? 1
				     : path->weight;
	     left-- > 0 && !ferror_unlocked(writer->out);) {
		uint64_t time_ns = last_ns - PI_MIN(last_ns, left * interval);
		struct nest nest = begin_message(writer, PACKET_PERF_SAMPLE, &time_ns);
		pi_proto_number(&writer->buffer, SAMPLE_PID, record->pid);
		pi_proto_number(&writer->buffer, SAMPLE_TID, record->tid);
		pi_proto_number(&writer->buffer, SAMPLE_STACK, node);
		end(writer, nest);
	}
	return 0;
}

static int write_trace(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct writer writer = { .out = out, .scan = scan };
	struct pi_timeline_events timeline_events = {
		.scan = scan, .on_end = on_end, .on_begin = on_begin, .context = &writer
	};
	struct pi_path path;
	int rc;

	pi_proto_end(&writer.buffer, begin_packet(&writer, STATE_CLEARED));
	pi_timeline_events_begin(&timeline_events);
	while ((rc = pi_scan_next(scan, &path, err)) > 0)
		if ((rc = put_sample(&writer, &path, err)) < 0)
			break;
	if (rc == 0 && (!pi_timeline_events_finish(&timeline_events) || writer.buffer.failed))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc == 0)
		fwrite(writer.buffer.items, 1, writer.buffer.count, out);

	pi_timeline_events_clear(&timeline_events);
	pi_buffer_clear(&writer.buffer);
	pi_samples_clear(&writer.stacks);
	pi_tally_clear(&writer.tracks);
	pi_tally_clear(&writer.categories);
	pi_tally_clear(&writer.event_names);
	pi_tally_clear(&writer.paths);
	pi_tally_clear(&writer.counters);
	free(writer.known_frames.items);
	free(writer.known_stacks.items);
	return rc;
}

/* A trace is written as it is read, so its size is found in a pass of its own. */
int pi_write_perfetto(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree tree = { 0 };
	int rc = pi_tree_build(&tree, scan, err)
			 ?: pi_check_tree_size(scan, &tree, pi_varint_frame_size, &(unsigned){ 1 },
					       err);

	pi_tree_clear(&tree);
	if (rc < 0)
		return rc;
	if (scan->samples > MAX_SAMPLES && !pi_is_exact(scan->event))
		return pi_fail(err, EFBIG, "has more than 2^30 samples; filter them, or use pprof");

	PI_CLEANUP(pi_scan_free) struct pi_scan *again = pi_scan_again(scan, &scan->query);
	return again ? write_trace(out, again, err) : pi_fail(err, ENOMEM, "out of memory");
}
