#include "format/branch_trace.h"

#include "base/cursor.h"
#include "base/util.h"
#include "format/columns.h"

#define CALLS 256

struct pi_branch_history {
	uint32_t next[2], after_return[2];
	uint32_t epoch; /* in which these are valid */
	uint8_t end;
};

struct predictor {
	struct pi_branch_history *blocks;
	uint32_t epoch;
	uint32_t *expected;
	uint32_t calls[CALLS]; /* the latest, round and round; 0 for none */
	uint8_t depth;
};

bool pi_branch_define(struct pi_branch_codec *codec, uint32_t number, enum pi_block_end end)
{
	if (number < PI_FIRST_BLOCK || number > PI_MAX(codec->blocks.count, PI_FIRST_BLOCK) ||
	    !pi_vector_extend(&codec->blocks, (size_t)number + 1))
		return false;
	codec->blocks.items[number].end = (uint8_t)end;
	return true;
}

static inline void follow(struct predictor *predictor, uint32_t step)
{
	struct pi_branch_history *block = &predictor->blocks[step];

	if (block->epoch != predictor->epoch)
		*block = (struct pi_branch_history){ .epoch = predictor->epoch, .end = block->end };
	predictor->expected = block->next;
	if (block->end == PI_END_CALL) {
		predictor->calls[++predictor->depth] = step;
	} else if (block->end == PI_END_RETURN && predictor->calls[predictor->depth]) {
		predictor->expected =
			predictor->blocks[predictor->calls[predictor->depth]].after_return;
		predictor->calls[predictor->depth--] = 0;
	}
}

static void learn(struct predictor *predictor, uint32_t step)
{
	predictor->expected[1] = predictor->expected[0];
	predictor->expected[0] = step;
}

static bool begin(struct predictor *predictor, struct pi_branch_codec *codec)
{
	if (!pi_vector_extend(&codec->blocks, PI_FIRST_BLOCK))
		return false;
	*predictor = (struct predictor){ .blocks = codec->blocks.items, .epoch = ++codec->epoch };
	follow(predictor, 0);
	return true;
}

static bool add_surprise(pi_flow_bytes *bytes, size_t gap, int64_t distance)
{
	if (!pi_vector_reserve(bytes, bytes->count + (size_t)2 * PI_MAX_VARINT))
		return false;
	bytes->count += pi_store_varint(bytes->items + bytes->count, gap);
	bytes->count += pi_store_varint(bytes->items + bytes->count,
					(uint64_t)distance << 1 ^ (distance < 0 ? UINT64_MAX : 0));
	return true;
}

bool pi_branch_encode(struct pi_branch_codec *codec, const pi_steps *steps,
		      struct pi_branches_record *record)
{
	struct predictor predictor;
	size_t bits = 0, since = 0;
	uint64_t word = 0;

	codec->surprises.count = 0;
	if (!begin(&predictor, codec) ||
	    !pi_vector_reserve(&codec->choices, steps->count / 8 + 2 * sizeof(word)))
		return false;
	for (size_t i = 0, count = steps->count; i < count; i++) {
		uint32_t step = steps->items[i];
		const uint32_t *expected = predictor.expected;
		uint64_t second = step == expected[1];
		if (step != expected[second]) {
			int64_t previous = i ? steps->items[i - 1] : 0;
			if (!add_surprise(&codec->surprises, i - since, step - previous))
				return false;
			since = i + 1;
			learn(&predictor, step);
		} else if (expected[1]) {
			word |= second << bits % 64;
			if (++bits % 64 == 0) {
				memcpy(codec->choices.items + bits / 8 - sizeof(word), &word,
				       sizeof(word));
				word = 0;
			}
		}
		follow(&predictor, step);
	}
	memcpy(codec->choices.items + bits / 64 * sizeof(word), &word, sizeof(word));
	record->steps = (uint32_t)steps->count;
	record->choices =
		(struct pi_record_bytes){ codec->choices.items, (uint32_t)(bits + 7) / 8 };
	record->surprises = (struct pi_record_bytes){ codec->surprises.items,
						      (uint32_t)codec->surprises.count };
	return true;
}

static uint64_t next_gap(struct pi_cursor *surprises)
{
	return surprises->left ? pi_cursor_varint(surprises) : UINT64_MAX;
}

bool pi_branch_decode(struct pi_branch_codec *codec, const struct pi_branches_record *record,
		      pi_steps *steps)
{
	struct pi_cursor surprises = pi_cursor(record->surprises.bytes, record->surprises.size);
	struct predictor predictor;
	uint64_t gap = next_gap(&surprises), step = 0;
	size_t bit = 0;

	if (!begin(&predictor, codec) || !pi_vector_reserve(steps, record->steps))
		return false;
	for (steps->count = 0; steps->count < record->steps;) {
		if (gap-- == 0) {
			uint64_t distance = pi_cursor_varint(&surprises);
			step += distance >> 1 ^ (0 - (distance & 1));
			learn(&predictor, (uint32_t)step);
			gap = next_gap(&surprises);
		} else if (!predictor.expected[1]) {
			step = predictor.expected[0];
		} else if (bit / 8 < record->choices.size) {
			step = predictor.expected[record->choices.bytes[bit / 8] >> bit % 8 & 1];
			bit++;
		} else {
			return false;
		}
		if (step == 0 || step >= codec->blocks.count)
			return false;
		steps->items[steps->count++] = (uint32_t)step;
		follow(&predictor, (uint32_t)step);
	}
	return !surprises.failed;
}

uint32_t pi_branch_pack_lines(const uint32_t *lines, size_t count, uint8_t *out)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += pi_store_varint(out + size, lines[i]);
	return (uint32_t)size;
}

void pi_branch_codec_clear(struct pi_branch_codec *codec)
{
	free(codec->blocks.items);
	free(codec->choices.items);
	free(codec->surprises.items);
	*codec = (struct pi_branch_codec){ 0 };
}
