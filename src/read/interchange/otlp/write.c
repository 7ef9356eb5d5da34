#include "read/interchange/otlp/write.h"

#include "base/hash.h"
#include "read/interchange/export.h"
#include "read/interchange/otlp/dictionary.h"
#include "read/interchange/otlp/traces.h"
#include "read/interchange/protobuf.h"
#include "read/interchange/size_limit.h"

enum {
	RESOURCE_PROFILES = 1,
	DICTIONARY = 2,
	RESOURCE = 1,
	SCOPE_PROFILES = 2,
	RESOURCE_ATTRIBUTES = 1,
	KEY = 1,
	VALUE = 2,
	SCOPE = 1,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	PROFILES = 2,
	SAMPLE_TYPE = 1,
	SAMPLES = 2,
	TIME = 3,
	DURATION = 4,
	PERIOD_TYPE = 5,
	PERIOD = 6,
	PROFILE_ID = 7,
	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES = 2,
	SAMPLE_LINK = 3,
	SAMPLE_VALUES = 4,
};

/* What keeps samples apart. */
struct key {
	uint32_t pid, tid, node, state;
	uint64_t link;
};

struct writer {
	struct pi_otlp_dictionary dictionary;
	struct pi_traces traces;
	struct pi_map profiles; /* a buffer of them for each pid plus 1 */
};

void pi_profile_id(const struct pi_scan *scan, uint32_t part, uint64_t id[2])
{
	const char *event = scan->event->event.name;

	id[0] = pi_hash_bytes(event, strlen(event), scan->summary.session.id);
	id[1] = pi_hash_mix(pi_hash_mix(id[0], part), scan->query.from_ns);
}

static void put_type(struct writer *writer, struct pi_buffer *out, unsigned field, const char *type,
		     const char *unit)
{
	size_t start = pi_proto_begin(out, field);

	pi_proto_number(out, 1, pi_otlp_string(&writer->dictionary, type));
	pi_proto_number(out, 2, pi_otlp_string(&writer->dictionary, unit));
	pi_proto_end(out, start);
}

/* Receivers know CPU time as a count of samples with a period. */
static bool counts_samples(const struct pi_event_summary *event)
{
	return event->event.unit == PI_UNIT_CPU_NS || pi_is_exact(event);
}

static void put_head(struct writer *writer, struct pi_buffer *out, const struct pi_scan *scan,
		     uint32_t pid)
{
	const struct pi_event_summary *event = scan->event;
	const char *unit = pi_is_timed(event)	    ? "nanoseconds"
			   : pi_counts_bytes(event) ? "bytes"
						    : "count";
	uint64_t id[2];

	put_type(writer, out, SAMPLE_TYPE,
		 event->event.unit == PI_UNIT_CPU_NS ? "samples" : event->event.name,
		 counts_samples(event) ? "count" : unit);
	pi_proto_fixed(out, TIME, scan->summary.session.realtime_ns + scan->query.from_ns);
	pi_proto_number(out, DURATION, pi_scan_length_ns(scan));
	put_type(writer, out, PERIOD_TYPE, event->event.name, unit);
	pi_proto_number(out, PERIOD, event->event.interval);
	pi_profile_id(scan, pid, id);
	pi_proto_bytes(out, PROFILE_ID, id, sizeof(id));
}

static void put_sample(struct writer *writer, struct pi_buffer *out, const struct pi_scan *scan,
		       const struct pi_tree *tree, const struct pi_sum *sum)
{
	struct pi_otlp_dictionary *dictionary = &writer->dictionary;
	const struct key *key = sum->key;
	size_t start = pi_proto_begin(out, SAMPLES);

	pi_proto_number(out, SAMPLE_STACK,
			pi_otlp_stack(dictionary, &scan->labels, tree, key->node));
	if (key->tid) {
		pi_proto_number(
			out, SAMPLE_ATTRIBUTES,
			pi_otlp_attribute(dictionary, "thread.name",
					  pi_thread_name(&scan->summary, key->pid, key->tid), 0));
		pi_proto_number(out, SAMPLE_ATTRIBUTES,
				pi_otlp_attribute(dictionary, "thread.id", NULL, key->tid));
	}
	if (pi_has_states(scan->event))
		pi_proto_number(out, SAMPLE_ATTRIBUTES,
				pi_otlp_attribute(dictionary, "thread.state",
						  pi_state_name(key->state), 0));
	if (key->link)
		pi_proto_number(out, SAMPLE_LINK, key->link);
	pi_proto_number(out, SAMPLE_VALUES,
			sum->value *
				(counts_samples(scan->event) ? 1 : scan->event->event.interval));
	pi_proto_end(out, start);
}

static int by_pid(const void *left, const void *right)
{
	const struct key *a = ((const struct pi_sum *)left)->key,
			 *b = ((const struct pi_sum *)right)->key;

	return (a->pid > b->pid) - (a->pid < b->pid) ?: memcmp(a, b, sizeof(*a));
}

static bool put_profiles(struct writer *writer, const struct pi_scan *scan,
			 const struct pi_tree *tree, struct pi_tally *sums)
{
	const struct pi_sum *sum = sums->sums.items, *end = pi_vector_end(&sums->sums);

	qsort(sums->sums.items, sums->sums.count, sizeof(*sum), by_pid);
	while (sum < end) {
		uint32_t pid = ((const struct key *)sum->key)->pid;
		struct pi_map_slot *slot = pi_map_put(&writer->profiles, (uint64_t)pid + 1);
		struct pi_buffer *out =
			slot ? slot->pointer ?: (slot->pointer = calloc(1, sizeof(*out))) : NULL;

		if (!out)
			return false;

		size_t start = pi_proto_begin(out, PROFILES);
		put_head(writer, out, scan, pid);
		for (; sum < end && ((const struct key *)sum->key)->pid == pid; sum++)
			put_sample(writer, out, scan, tree, sum);
		pi_proto_end(out, start);
	}
	return true;
}

static int add_event(void *context, struct pi_scan *scan, struct pi_err *err)
{
	struct writer *writer = context;
	struct pi_samples samples = { .by_frame = true };
	struct pi_tally sums = { 0 };
	struct pi_path path;
	int rc;

	while ((rc = pi_scan_next(scan, &path, err)) > 0) {
		struct key key = { path.record->pid, path.record->tid, .state = path.state };
		const uint8_t *trace =
			pi_trace_at(&writer->traces, key.pid, key.tid, path.record->time_ns);

		key.link = trace ? pi_otlp_link(&writer->dictionary, trace) : 0;
		if ((rc = pi_samples_add(&samples, scan, &path, &key.node, err)) < 0)
			break;
		writer->dictionary.failed |= !pi_tally_add(&sums, &key, sizeof(key), path.value);
	}
	if (rc == 0 && sums.sums.count > 0 &&
	    (rc = pi_check_tree_size(scan, &samples.tree, pi_varint_frame_size, &(unsigned){ 0 },
				     err)) == 0)
		writer->dictionary.failed |= !put_profiles(writer, scan, &samples.tree, &sums);
	pi_map_clear(&writer->dictionary.locations);
	pi_tally_clear(&sums);
	pi_samples_clear(&samples);
	return rc;
}

static void put_attribute(struct pi_buffer *out, const char *key, const char *text, uint64_t number)
{
	size_t start = pi_proto_begin(out, RESOURCE_ATTRIBUTES);

	pi_proto_string(out, KEY, key);
	pi_otlp_put_value(out, VALUE, text, number);
	pi_proto_end(out, start);
}

static void put_resource(struct pi_buffer *out, const struct pi_summary *summary, uint32_t pid,
			 const struct pi_tags *tags)
{
	const char *program = pi_process_name(summary, pid);
	const char *host = pi_tags_value(tags, "host") ?: summary->session.host;
	size_t start = pi_proto_begin(out, RESOURCE);

	if (!pi_tags_value(tags, "service.name"))
		put_attribute(out, "service.name",
			      pi_tags_value(tags, "service")
				      ?: *program ? program
						  : "unknown_service",
			      0);
	if (host && *host && !pi_tags_value(tags, "host.name"))
		put_attribute(out, "host.name", host, 0);
	if (pid) {
		put_attribute(out, "process.pid", NULL, pid);
		put_attribute(out, "process.executable.name", program, 0);
	}
	for (size_t i = 0; i < tags->count; i++) {
		char key[PI_MAX_TAG + 1];
		size_t length = strcspn(tags->items[i], "=");

		snprintf(key, sizeof(key), "%.*s", (int)length, tags->items[i]);
		if (strcmp(key, "service") != 0 && strcmp(key, "host") != 0)
			put_attribute(out, key, tags->items[i] + length + 1, 0);
	}
	pi_proto_end(out, start);
}

static void put_process(struct pi_buffer *out, const struct pi_summary *summary, uint32_t pid,
			const struct pi_tags *tags, const struct pi_buffer *profiles)
{
	size_t start = pi_proto_begin(out, RESOURCE_PROFILES);

	put_resource(out, summary, pid, tags);

	size_t scoped = pi_proto_begin(out, SCOPE_PROFILES), scope = pi_proto_begin(out, SCOPE);
	pi_proto_string(out, SCOPE_NAME, "pinspect");
	pi_proto_string(out, SCOPE_VERSION, PI_VERSION);
	pi_proto_end(out, scope);
	pi_buffer_put(out, profiles->items, profiles->count);
	pi_proto_end(out, scoped);
	pi_proto_end(out, start);
	out->failed |= profiles->failed;
}

int pi_otlp_encode(struct pi_buffer *out, struct pi_scan *scan, const struct pi_tags *tags,
		   struct pi_err *err)
{
	struct writer writer = { .traces.scan = scan };

	pi_otlp_begin(&writer.dictionary);
	scan->observer = (struct pi_observer){ pi_traces_observe, &writer.traces };

	int rc = pi_export_survey(scan, err) ?: pi_export_each_event(scan, add_event, &writer, err);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&writer.profiles, slot));) {
		if (slot->pointer) {
			put_process(out, &scan->summary, (uint32_t)(slot->key - 1), tags,
				    slot->pointer);
			pi_buffer_clear(slot->pointer);
		}
		free(slot->pointer);
	}
	if (writer.profiles.count > 0)
		pi_otlp_put_dictionary(out, DICTIONARY, &writer.dictionary);
	pi_map_clear(&writer.profiles);
	pi_otlp_clear(&writer.dictionary);
	pi_traces_clear(&writer.traces);
	return rc ?: out->failed ? pi_fail(err, ENOMEM, "out of memory") : 0;
}

int pi_write_otlp(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	static const struct pi_tags none;
	PI_LOCAL_BUFFER(request);
	int rc = pi_otlp_encode(&request, scan, &none, err);

	if (rc == 0 && request.count > 0)
		fwrite(request.items, 1, request.count, out);
	return rc;
}
