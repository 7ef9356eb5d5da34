/* The layout of perf's records, which each event's attribute decides. */
#include "read/interchange/perf/importer.h"

#include "sys/perf/decode.h"

/* PERF_FORMAT_LOST, and PERF_SAMPLE_BRANCH_COUNTERS. */
#define READS_LOST (1 << 4)
#define BRANCHES_COUNT (1 << 19)

static uint64_t take_if(struct pi_cursor *body, uint64_t is_there)
{
	return is_there ? pi_cursor_fixed(body, 8) : 0;
}

static uint64_t words(uint64_t fields)
{
	return (uint64_t)__builtin_popcountll(fields);
}

static struct pi_cursor take_array(struct pi_cursor *body, uint64_t count, uint64_t size)
{
	size = PI_MIN(count, UINT32_MAX) * size;

	const uint8_t *bytes = pi_cursor_take(body, size);
	return pi_cursor(bytes, bytes ? size : 0);
}

/* All events have their id in the same place. */
static const struct pi_perf_attribute *attribute_of(const struct pi_perf_importer *importer,
						    struct pi_cursor body, bool is_sample)
{
	const struct pi_perf_attribute *first = importer->attributes.items;
	uint64_t type = first->attr.sample_type;

	if (importer->attributes.count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return first;
	if (type & PERF_SAMPLE_IDENTIFIER)
		pi_cursor_take(&body, is_sample ? 0 : body.left - 8);
	else if (is_sample)
		pi_cursor_take(&body, 8 * words(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
	else
		return first;

	uint64_t id = pi_cursor_fixed(&body, 8);
	const struct pi_map_slot *slot = id ? pi_map_find(&importer->by_id, id) : NULL;
	return slot ? first + slot->number - 1 : is_sample ? NULL : first;
}

/* Returns the counts of a group whose members can be told apart. */
static struct pi_cursor take_counts(struct pi_cursor *body, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? pi_cursor_fixed(body, 8) : 1;

	take_array(
		body,
		words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
		8);

	struct pi_cursor counts =
		take_array(body, count, 8 + 8 * words(format & (PERF_FORMAT_ID | READS_LOST)));
	return format & PERF_FORMAT_GROUP && format & PERF_FORMAT_ID ? counts : pi_cursor(NULL, 0);
}

bool pi_perf_next_count(struct pi_perf_sample *sample, uint64_t *id, uint64_t *count)
{
	if (sample->counts.left == 0)
		return false;
	*count = pi_cursor_fixed(&sample->counts, 8);
	*id = pi_cursor_fixed(&sample->counts, 8);
	take_if(&sample->counts, sample->attribute->attr.read_format & READS_LOST);
	return true;
}

static void take_stack(struct pi_cursor *body, const struct perf_event_attr *attr,
		       struct pi_perf_sample *sample)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->chain = take_array(body, pi_cursor_fixed(body, 8), 8);
	if (type & PERF_SAMPLE_RAW)
		pi_cursor_take(body, pi_cursor_fixed(body, 4));
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = pi_cursor_fixed(body, 8);

		take_if(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		take_array(body, count, attr->branch_sample_type & BRANCHES_COUNT ? 32 : 24);
	}

	uint64_t abi = take_if(body, type & PERF_SAMPLE_REGS_USER);
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		pi_perf_take_registers(body, attr->sample_regs_user, &sample->regs);

	struct pi_cursor copy = take_array(body, take_if(body, type & PERF_SAMPLE_STACK_USER), 1);
	uint64_t used = take_if(body, copy.left);
	if (abi == PERF_SAMPLE_REGS_ABI_64)
		sample->stack.pieces[0] =
			(struct pi_stack_piece){ sample->regs.r[PI_SP], PI_MIN(used, copy.left),
						 copy.at };
}

bool pi_perf_parse(const struct pi_perf_importer *importer, const struct perf_event_header *header,
		   struct pi_cursor body, struct pi_perf_sample *sample)
{
	bool is_sample = header->type == PERF_RECORD_SAMPLE;

	*sample = (struct pi_perf_sample){ 0 };
	if (importer->attributes.count == 0 ||
	    !(sample->attribute = attribute_of(importer, body, is_sample)))
		return false;

	const struct perf_event_attr *attr = &sample->attribute->attr;
	uint64_t type = attr->sample_type,
		 ids = type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	if (!is_sample) {
		pi_cursor_take(&body,
			       body.left - 8 * words(ids | (type & (PERF_SAMPLE_TIME |
								    PERF_SAMPLE_IDENTIFIER))));
		sample->time_ns = take_if(&body, attr->sample_id_all && type & PERF_SAMPLE_TIME);
		return true;
	}
	take_if(&body, type & PERF_SAMPLE_IDENTIFIER);
	sample->pc = take_if(&body, type & PERF_SAMPLE_IP);

	uint64_t task = take_if(&body, type & PERF_SAMPLE_TID);
	sample->pid = (uint32_t)task;
	sample->tid = (uint32_t)(task >> 32);
	sample->time_ns = take_if(&body, type & PERF_SAMPLE_TIME);
	take_array(&body, words(ids | (type & PERF_SAMPLE_ADDR)), 8);
	sample->period = take_if(&body, type & PERF_SAMPLE_PERIOD) ?: sample->attribute->interval;
	if (type & PERF_SAMPLE_READ)
		sample->counts = take_counts(&body, attr->read_format);
	take_stack(&body, attr, sample);
	return !body.failed;
}
