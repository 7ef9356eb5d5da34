#include "read/views/annotate/instruction_samples.h"

#define MAX_INLINED 256
#define MAX_CODE_BYTES ((size_t)1 << 30)

static bool keep_code(struct pi_instruction_samples *samples, struct pi_code_record code)
{
	struct pi_code_id id = { samples->recording, code.number };

	if (code.data.size == 0 || pi_instruction_samples_code(samples, id))
		return true;

	void *copy = samples->bytes.total < MAX_CODE_BYTES
			     ? pi_arena_alloc(&samples->bytes, code.data.size)
			     : NULL;
	if (!copy)
		return false;
	code.data.bytes = memcpy(copy, code.data.bytes, code.data.size);
	return pi_vector_push(&samples->code, code) &&
	       pi_tally_add(&samples->ids, &id, sizeof(id), samples->code.count);
}

static bool observe(void *context, const struct pi_record *record)
{
	struct pi_instruction_samples *samples = context;

	/* After damage the same session comes again. */
	if (record->type == PI_RECORD_SESSION && record->time_ns != samples->session_ns) {
		samples->session_ns = record->time_ns;
		samples->recording++;
	}
	return record->type != PI_RECORD_CODE || keep_code(samples, record->code);
}

static bool add_path(struct pi_instruction_samples *samples, const struct pi_names *names,
		     const struct pi_path *path)
{
	const struct pi_sample_record *sample = &path->record->sample;
	uint32_t words[sizeof(struct pi_sampled_instruction) / sizeof(uint32_t) + MAX_INLINED];
	struct pi_sampled_instruction sampled = { .depth = 1 };

	if (sample->depth == 0)
		return true;

	const uint32_t *end = sample->frames + sample->depth, *first = end - 1;
	for (; sampled.depth < PI_MIN(sample->depth, MAX_INLINED) &&
	       pi_names_frame(names, *first)->inlined;
	     first--)
		sampled.depth++;
	if (sample->code) {
		sampled.code = (struct pi_code_id){ samples->recording, sample->code };
		sampled.pid = path->record->pid;
		sampled.offset = sample->offset;
	}

	size_t size = sampled.depth * sizeof(*first);
	memcpy(mempcpy(words, &sampled, sizeof(sampled)), first, size);
	return pi_tally_add(&samples->ticks, words, sizeof(sampled) + size, path->weight);
}

int pi_instruction_samples_build(struct pi_instruction_samples *samples, struct pi_scan *scan,
				 struct pi_err *err)
{
	struct pi_path path;
	int rc;

	scan->observer = (struct pi_observer){ observe, samples };
	while ((rc = pi_scan_next(scan, &path, err)) > 0)
		if (!add_path(samples, scan->labels.names, &path))
			return pi_fail(err, ENOMEM, "out of memory");
	return rc;
}

const struct pi_code_record *
pi_instruction_samples_code(const struct pi_instruction_samples *samples, struct pi_code_id id)
{
	const struct pi_sum *place = pi_tally_find(&samples->ids, &id, sizeof(id));

	return place ? &samples->code.items[place->value - 1] : NULL;
}

void pi_instruction_samples_clear(struct pi_instruction_samples *samples)
{
	pi_tally_clear(&samples->ticks);
	pi_tally_clear(&samples->ids);
	free(samples->code.items);
	pi_arena_clear(&samples->bytes);
	*samples = (struct pi_instruction_samples){ 0 };
}
