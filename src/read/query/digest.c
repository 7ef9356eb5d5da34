#include "read/query/digest.h"

#include <sys/mman.h>
#include <unistd.h>

#include "format/reader.h"
#include "format/writer.h"
#include "read/query/call_sums.h"
#include "read/query/start_up.h"
#include "read/query/summary.h"

/* A digest is kept if it is at most this part of its segment. */
#define LARGEST_PART 4
/* A call is stored if it has this part of its event's samples. `diff` looks at no smaller ones. */
#define LEAST_CALL_PART 500

struct digest {
	struct pi_writer *writer;
	struct pi_labels labels;
	struct pi_start_up start_up;
	struct pi_event_record events[PI_MAX_EVENTS]; /* without their texts */
	struct pi_call_sums sums[PI_MAX_EVENTS][PI_STATES];
	uint64_t weights[PI_MAX_EVENTS];
	PI_VECTOR(struct pi_sample_sum_record) sample_sums;
	PI_VECTOR(uint32_t) path;
	uint64_t code_bytes, copied, samples;
	uint64_t start_ns, first_ns, last_ns;
};

static bool count_sample(struct digest *digest, const struct pi_sample_record *sample)
{
	struct pi_sample_sum_record *sum = digest->sample_sums.items,
				    *end = pi_vector_end(&digest->sample_sums);
	struct pi_sample_record kind = { .event = sample->event,
					 .status = sample->status,
					 .state = sample->state,
					 .unsampled = sample->unsampled };

	while (sum < end &&
	       (sum->sample.event != kind.event || sum->sample.status != kind.status ||
		sum->sample.state != kind.state || sum->sample.unsampled != kind.unsampled))
		sum++;
	if (sum == end) {
		if (!pi_vector_push(&digest->sample_sums,
				    (struct pi_sample_sum_record){ .sample = kind }))
			return false;
		sum = &digest->sample_sums.items[digest->sample_sums.count - 1];
	}
	sum->sample.weight += sample->weight;
	sum->records++;
	sum->squares +=
		(uint64_t)sample->weight * (sample->unsampled == PI_SEEN ? sample->weight : 1);
	return (digest->weights[sample->event] += sample->weight) <= UINT32_MAX;
}

static bool sum_stack(struct digest *digest, const struct pi_sample_record *sample)
{
	bool is_whole = sample->status == PI_STACK_WHOLE;
	size_t depth = 0;

	if (!pi_vector_reserve(&digest->path, (size_t)sample->depth + 1))
		return false;

	uint32_t *path = digest->path.items;
	if ((!is_whole || sample->depth == 0) &&
	    !(path[depth++] = pi_labels_add_stored(
		      &digest->labels, PI_LABEL_MARKER,
		      pi_marker_texts[PI_MIN(sample->status, PI_STACK_BROKEN)], "")))
		return false;
	for (uint32_t i = is_whole ? pi_start_up_depth(&digest->start_up, &digest->labels,
						       sample->frames, sample->depth)
				   : 0;
	     i < sample->depth; i++)
		if (!(path[depth++] = pi_frame_label(&digest->labels, sample->frames[i])))
			return false;
	return pi_call_sums_add(&digest->sums[sample->event][pi_sample_state(sample)], path, depth,
				sample->weight);
}

static bool take_sample(struct digest *digest, const struct pi_record *record)
{
	const struct pi_event_record *event = &digest->events[record->sample.event];
	uint64_t span_ns = pi_has_spans(event) ? record->sample.weight * event->interval : 0;

	digest->samples++;
	digest->first_ns =
		PI_MIN(digest->first_ns, record->time_ns - PI_MIN(span_ns, record->time_ns));
	digest->last_ns = PI_MAX(digest->last_ns, record->time_ns);
	return event->unit != PI_UNIT_CALLS && count_sample(digest, &record->sample) &&
	       sum_stack(digest, &record->sample);
}

static bool take_entry(struct digest *digest, const struct pi_entry *entry)
{
	const struct pi_record *record = &entry->record;

	if (record->type == PI_RECORD_SESSION)
		digest->start_ns = record->time_ns;
	if (record->type == PI_RECORD_EVENT)
		digest->events[record->event.id] = record->event;
	/* The table of locks needs their stacks, so those are copied. */
	if (record->type == PI_RECORD_SAMPLE && !(digest->events[record->sample.event].traits &
						  (PI_TRAIT_LOCK_WAITS | PI_TRAIT_LOCK_HOLDERS)))
		return take_sample(digest, record);
	if (record->type == PI_RECORD_CODE) {
		digest->code_bytes += record->code.data.size;
	} else if (!entry->repeated) {
		pi_writer_add(digest->writer, record);
		digest->copied++;
	}
	/* It gives up early on a segment that is mostly other records. */
	return digest->copied < 100000 + digest->samples / LARGEST_PART;
}

static void write_total(struct digest *digest, struct pi_total_record total, uint32_t id)
{
	const struct pi_label *label = pi_label(&digest->labels, id);

	total.kind = label->kind;
	total.name = label->text;
	total.module = label->module;
	if (total.total > 0)
		pi_writer_add(digest->writer, &(struct pi_record){ .type = PI_RECORD_TOTAL,
								   .time_ns = digest->last_ns,
								   .total = total });
}

/* Sorted names compress to half the size. */
static int by_text(const void *left, const void *right, void *labels)
{
	return strcmp(pi_label(labels, *(const uint32_t *)left)->text,
		      pi_label(labels, *(const uint32_t *)right)->text);
}

static void write_totals(struct digest *digest, uint32_t event, uint8_t state)
{
	const struct pi_call_sums *sums = &digest->sums[event][state];
	struct pi_total_record total = { .event = event, .state = state };

	for (size_t i = 0; i < digest->path.count; i++) {
		uint32_t label = digest->path.items[i];

		if (label >= sums->labels.count)
			continue;
		total.self = sums->labels.items[label].self;
		total.total = sums->labels.items[label].total;
		write_total(digest, total, label);
	}
	total.self = 0;
	for (const struct pi_call_sum *call = sums->calls.items; call < pi_vector_end(&sums->calls);
	     call++) {
		total.total =
			call->total * LEAST_CALL_PART >= digest->weights[event] ? call->total : 0;
		total.caller = pi_label(&digest->labels, call->caller)->text;
		write_total(digest, total, call->callee);
	}
}

static bool write_sums(struct digest *digest)
{
	digest->path.count = 0;
	for (uint32_t label = 1; label < digest->labels.all.count; label++)
		if (!pi_vector_push(&digest->path, label))
			return false;
	if (digest->sample_sums.count == 0)
		return false;
	qsort_r(digest->path.items, digest->path.count, sizeof(uint32_t), by_text, &digest->labels);
	digest->sample_sums.items[0].code_bytes = digest->code_bytes;
	for (size_t i = 0; i < digest->sample_sums.count; i++)
		pi_writer_add(digest->writer,
			      &(struct pi_record){ .type = PI_RECORD_SAMPLE_SUM,
						   .time_ns = digest->last_ns,
						   .sample_sum = digest->sample_sums.items[i] });
	for (uint32_t event = 0; event < PI_MAX_EVENTS; event++)
		for (unsigned state = 0; state < PI_STATES; state++)
			write_totals(digest, event, (uint8_t)state);
	return true;
}

static void free_digest(struct digest *digest)
{
	if (!digest)
		return;
	for (size_t i = 0; i < (size_t)PI_MAX_EVENTS * PI_STATES; i++)
		pi_call_sums_clear(&digest->sums[i / PI_STATES][i % PI_STATES]);
	pi_writer_free(digest->writer);
	pi_labels_clear(&digest->labels);
	free(digest->start_up.by_frame.items);
	free(digest->sample_sums.items);
	free(digest->path.items);
	free(digest);
}
PI_DEFINE_CLEANUP(struct digest *, free_digest)

bool pi_make_digest(struct pi_buffer *segment, struct pi_buffer *out,
		    struct pi_directory_entry *place)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_of_segment(segment);
	PI_CLEANUP(free_digest) struct digest *digest = calloc(1, sizeof(*digest));
	PI_CLEANUP(pi_close) int fd = memfd_create("digest", MFD_CLOEXEC);
	struct pi_entry entry;
	struct pi_err ignored; /* without a digest, the segment itself is read */
	int rc;

	if (!reader || !digest || fd < 0 ||
	    !(digest->writer = pi_writer_new(fd, pi_reader_names(reader))))
		return false;
	digest->labels.names = pi_reader_names(reader);
	digest->labels.detail =
		(struct pi_label_detail){ .modules = true, .spelling = PI_SHORT_NAMES };
	digest->first_ns = UINT64_MAX;
	while ((rc = pi_reader_next(reader, &entry, &ignored)) > 0)
		if (!take_entry(digest, &entry))
			return false;
	if (rc < 0 || !write_sums(digest) || pi_writer_flush(digest->writer, &ignored) < 0)
		return false;
	place->first_ns = digest->first_ns - PI_MIN(digest->first_ns, digest->start_ns);
	place->last_ns = digest->last_ns - PI_MIN(digest->last_ns, digest->start_ns);

	size_t size = pi_writer_size(digest->writer);
	uint8_t *room = size <= place->size / LARGEST_PART ? pi_buffer_grow(out, size) : NULL;
	return room && pread(fd, room, size, 0) == (ssize_t)size;
}
