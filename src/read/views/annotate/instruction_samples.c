#include "read/views/annotate/instruction_samples.h"

#define MAX_INLINED 256
#define MAX_CODE_BYTES ((size_t)1 << 30)

static bool keep_code(struct pi_instruction_samples *spots, struct pi_code_record code)
{
	struct pi_code_id id = { spots->recording, code.number };

	if (code.data.size == 0 || pi_instruction_samples_code(spots, id))
		return true;

	void *copy = spots->bytes.total < MAX_CODE_BYTES
			     ? pi_arena_alloc(&spots->bytes, code.data.size)
			     : NULL;
	if (!copy)
		return false;
	code.data.bytes = memcpy(copy, code.data.bytes, code.data.size);
	return pi_vector_push(&spots->code, code) &&
	       pi_tally_add(&spots->ids, &id, sizeof(id), spots->code.count);
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pi_instruction_samples *spots = context;

	/* After damage the same session comes again. */
	if (record->type == PI_RECORD_SESSION && record->time_ns != spots->session_ns) {
		spots->session_ns = record->time_ns;
		spots->recording++;
	}
	return record->type != PI_RECORD_CODE || keep_code(spots, record->code);
}

static bool add_path(struct pi_instruction_samples *spots, const struct pi_names *names,
		     const struct pi_path *path)
{
	const struct pi_sample_record *sample = &path->record->sample;
	uint32_t words[sizeof(struct pi_sampled_instruction) / sizeof(uint32_t) + MAX_INLINED];
	struct pi_sampled_instruction spot = { .depth = 1 };

	if (sample->depth == 0)
		return true;

	const uint32_t *end = sample->frames + sample->depth, *first = end - 1;
	for (; spot.depth < PI_MIN(sample->depth, MAX_INLINED) &&
	       pi_names_frame(names, *first)->inlined;
	     first--)
		spot.depth++;
	if (sample->code) {
		spot.code = (struct pi_code_id){ spots->recording, sample->code };
		spot.pid = path->record->pid;
		spot.offset = sample->offset;
	}

	size_t size = spot.depth * sizeof(*first);
	memcpy(mempcpy(words, &spot, sizeof(spot)), first, size);
	return pi_tally_add(&spots->ticks, words, sizeof(spot) + size, path->weight);
}

int pi_instruction_samples_build(struct pi_instruction_samples *spots, struct pi_scan *scan,
				 struct pi_err *err)
{
	struct pi_path path;
	int rc;

	scan->observer = (struct pi_observer){ observe, spots };
	while ((rc = pi_scan_next(scan, &path, err)) > 0)
		if (!add_path(spots, scan->labels.names, &path))
			return pi_fail(err, ENOMEM, "out of memory");
	return rc;
}

const struct pi_code_record *pi_instruction_samples_code(const struct pi_instruction_samples *spots,
							 struct pi_code_id id)
{
	const struct pi_sum *place = pi_tally_find(&spots->ids, &id, sizeof(id));

	return place ? &spots->code.items[place->value - 1] : NULL;
}

void pi_instruction_samples_clear(struct pi_instruction_samples *spots)
{
	pi_tally_clear(&spots->ticks);
	pi_tally_clear(&spots->ids);
	free(spots->code.items);
	pi_arena_clear(&spots->bytes);
	*spots = (struct pi_instruction_samples){ 0 };
}
