#include "format/stack_decoder.h"

struct pi_decoded_frame {
	struct pi_recent callees; /* frames */
	uint32_t id;
	uint32_t function; /* number */
};

struct pi_decoded_function {
	struct pi_recent callees; /* functions */
	uint32_t id;
	pi_ids frames; /* numbers */
};

/* Gives `done`; without it, the failure is not the file's fault. */
static bool allocated(struct pi_stack_decoder *decoder, bool done)
{
	decoder->out_of_memory |= !done;
	return done;
}

static bool add_definition(struct pi_stack_decoder *decoder, pi_ids *defined, uint32_t id)
{
	return allocated(decoder, id != 0 && pi_names_bytes(decoder->names) <= PI_MAX_NAME_BYTES &&
					  pi_vector_push(defined, id));
}

/* Any reference but a new definition. `*id` comes in as the caller's. */
static bool resolve(struct pi_chunk *chunk, uint64_t reference, const pi_ids *defined, uint32_t *id)
{
	if (reference == PI_REFERENCE_ID) {
		uint64_t age = pi_take_number(chunk, PI_COLUMN_IDS);
		if (age >= defined->count)
			return false;
		*id = defined->items[defined->count - 1 - age];
	} else if (reference == PI_REFERENCE_NONE) {
		*id = 0;
	}
	return reference <= PI_REFERENCE_CALLER;
}

static bool take_text(struct pi_stack_decoder *decoder, struct pi_cursor *column, pi_ids *defined,
		      uint32_t *id)
{
	size_t length = strnlen((const char *)column->at, column->left);
	const char *text = (const char *)pi_cursor_take(column, length + 1);

	if (!text || length > PI_MAX_STRING)
		return false;
	*id = pi_names_add_string(decoder->names, text, length);
	return add_definition(decoder, defined, *id);
}

static bool take_string(struct pi_stack_decoder *decoder, struct pi_chunk *chunk, uint32_t *id)
{
	uint64_t reference = pi_take_number(chunk, PI_COLUMN_TAGS);

	return reference == PI_REFERENCE_NEW
		       ? take_text(decoder, &chunk->column[PI_COLUMN_TEXT], &decoder->strings, id)
		       : resolve(chunk, reference, &decoder->strings, id);
}

static bool take_descriptor(struct pi_stack_decoder *decoder, struct pi_chunk *chunk, uint32_t *id)
{
	uint64_t number = pi_take_number(chunk, PI_COLUMN_DESCRIPTORS);

	if (number > decoder->descriptors.count ||
	    (number == 0 &&
	     !take_text(decoder, &chunk->column[PI_COLUMN_DESCRIPTORS], &decoder->descriptors, id)))
		return false;
	if (number > 0)
		*id = decoder->descriptors.items[number - 1];
	if (!*pi_names_string(decoder->names, *id))
		*id = 0;
	return true;
}

static bool take_module(struct pi_stack_decoder *decoder, struct pi_chunk *chunk, uint32_t *id)
{
	uint64_t reference = pi_take_number(chunk, PI_COLUMN_TAGS);
	struct pi_module module = { 0 };

	if (reference != PI_REFERENCE_NEW)
		return resolve(chunk, reference, &decoder->modules, id);
	if (!take_string(decoder, chunk, &module.path) ||
	    !take_string(decoder, chunk, &module.build_id))
		return false;
	*id = pi_names_add_module(decoder->names, module);
	return add_definition(decoder, &decoder->modules, *id);
}

/* This and the next three give a number in the segment, or 0 on failure. */
static uint32_t define_function(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
				uint32_t caller)
{
	struct pi_function function =
		*pi_names_function(decoder->names, decoder->functions.items[caller].id);
	uint64_t tag = pi_take_number(chunk, PI_COLUMN_TAGS);

	/* A kind from a later release still has a name to show. */
	function.kind = tag / 2 < PI_FUNCTION_KINDS ? (uint8_t)(tag / 2) : PI_FUNCTION_JIT;
	function.address = tag & 1 ? pi_take_number(chunk, PI_COLUMN_IDS) : 0;
	if (!take_module(decoder, chunk, &function.module) ||
	    !take_string(decoder, chunk, &function.owner) ||
	    !take_string(decoder, chunk, &function.name))
		return 0;
	function.descriptor = 0;
	if (function.kind == PI_FUNCTION_JAVA && chunk->column[PI_COLUMN_DESCRIPTORS].left > 0 &&
	    !take_descriptor(decoder, chunk, &function.descriptor))
		return 0;

	struct pi_decoded_function entry = { .id = pi_names_add_function(decoder->names,
									 function) };
	if (!allocated(decoder, entry.id && pi_vector_push(&decoder->functions, entry)))
		return 0;
	return (uint32_t)decoder->functions.count - 1;
}

static bool remember(struct pi_stack_decoder *decoder, struct pi_recent *list, uint32_t number)
{
	return number != 0 && decoder->pool.count + PI_RECENT_LENGTH <= PI_RECENT_POOL_LIMIT &&
	       allocated(decoder, pi_recent_add(&decoder->pool, list, number));
}

static uint32_t take_function(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
			      uint32_t caller)
{
	uint64_t code = pi_take_number(chunk, PI_COLUMN_CALLEES);
	uint32_t number;

	if (code >= PI_CALLEE_RECENT)
		return pi_recent_use(&decoder->pool, &decoder->functions.items[caller].callees,
				     code - PI_CALLEE_RECENT);
	if (code == PI_CALLEE_ID) {
		uint64_t age = pi_take_number(chunk, PI_COLUMN_IDS),
			 last = decoder->functions.count - 1;
		number = age < last ? (uint32_t)(last - age) : 0;
	} else {
		number = define_function(decoder, chunk, caller);
	}
	return remember(decoder, &decoder->functions.items[caller].callees, number) ? number : 0;
}

static uint32_t define_frame(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
			     uint32_t function)
{
	uint64_t position = pi_take_number(chunk, PI_COLUMN_POSITIONS),
		 tag = pi_take_number(chunk, PI_COLUMN_TAGS);
	uint64_t tier = (tag & ~(uint64_t)PI_FRAME_HAS_LINE) >> PI_FRAME_SHIFT;
	uint32_t number = (uint32_t)decoder->frames.count;

	if (position > UINT32_MAX || number > PI_MAX_SEGMENT_FRAMES)
		return 0;

	struct pi_frame frame = {
		.function = decoder->functions.items[function].id,
		.position = (uint32_t)position,
		.tier = tier < PI_TIERS ? (uint8_t)tier : PI_TIER_NONE,
		.inlined = tag & PI_FRAME_INLINED,
		.osr = tag & PI_FRAME_OSR,
	};
	if (tag & PI_FRAME_HAS_LINE) {
		frame.line = (uint32_t)pi_take_number(chunk, PI_COLUMN_DESCRIPTORS);
		if (!take_descriptor(decoder, chunk, &frame.file))
			return 0;
	}

	struct pi_decoded_frame entry = { .id = pi_names_add_frame(decoder->names, frame),
					  .function = function };
	if (!allocated(decoder, entry.id && pi_vector_push(&decoder->frames, entry)) ||
	    !add_definition(decoder, &decoder->functions.items[function].frames, number))
		return 0;
	return number;
}

static uint32_t take_other_frame(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
				 uint32_t caller)
{
	uint32_t function = take_function(decoder, chunk, decoder->frames.items[caller].function);

	if (function == 0)
		return 0;

	const pi_ids *known = &decoder->functions.items[function].frames;
	uint64_t age = known->count > 0 ? pi_take_number(chunk, PI_COLUMN_ORDINALS) : 0;
	if (age > known->count)
		return 0;

	uint32_t number =
		age > 0 ? known->items[known->count - age] : define_frame(decoder, chunk, function);
	return remember(decoder, &decoder->frames.items[caller].callees, number) ? number : 0;
}

static bool deepen(struct pi_stack_decoder *decoder, struct pi_decoded_stack *stack, size_t depth)
{
	decoder->stack_room += depth - stack->frames.count;
	return depth <= PI_MAX_DEPTH && decoder->stack_room <= PI_MAX_SEGMENT_STACKS &&
	       allocated(decoder, pi_vector_extend(&stack->numbers, depth) &&
					  pi_vector_extend(&stack->frames, depth));
}

static bool push_frames(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
			struct pi_decoded_stack *stack)
{
	size_t depth = stack->kept;
	uint32_t top = depth ? stack->numbers.items[depth - 1] : 0;

	for (;;) {
		uint64_t run = pi_take_number(chunk, PI_COLUMN_RUNS),
			 step = pi_take_number(chunk, PI_COLUMN_STEPS);
		size_t end = depth + run + (step != PI_STEP_END);
		if (run > PI_MAX_DEPTH ||
		    (end > stack->frames.count && !deepen(decoder, stack, end)))
			return false;

		uint32_t *numbers = stack->numbers.items, *ids = stack->frames.items;
		struct pi_decoded_frame *frames = decoder->frames.items;
		for (; run > 0; run--, depth++) {
			top = frames[top].callees.first;
			if (top == 0)
				return false;
			numbers[depth] = top;
			ids[depth] = frames[top].id;
		}
		if (step == PI_STEP_END)
			break;

		if (step == PI_STEP_OTHER)
			top = take_other_frame(decoder, chunk, top);
		else
			top = pi_recent_use(&decoder->pool, &frames[top].callees,
					    step - PI_STEP_OTHER);
		if (top == 0)
			return false;
		numbers[depth] = top;
		ids[depth++] = decoder->frames.items[top].id;
	}
	stack->depth = (uint32_t)depth;
	return true;
}

int pi_decode_stack(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
		    struct pi_decoded_stack *stack)
{
	uint64_t kept = pi_take_number(chunk, PI_COLUMN_KEPT);

	if (!pi_vector_extend(&decoder->frames, (size_t)1) ||
	    !pi_vector_extend(&decoder->functions, (size_t)1))
		return -ENOMEM;
	if (kept > stack->depth)
		return -EBADMSG;
	stack->kept = (uint32_t)kept;
	if (!push_frames(decoder, chunk, stack))
		return decoder->out_of_memory ? -ENOMEM : -EBADMSG;

	uint64_t work = pi_stack_work(stack->kept, stack->depth);
	if (work > chunk->work_left)
		return -EBADMSG;
	chunk->work_left -= work;
	return 0;
}

void pi_stack_decoder_clear(struct pi_stack_decoder *decoder)
{
	for (size_t i = 0; i < decoder->functions.count; i++)
		free(decoder->functions.items[i].frames.items);
	free(decoder->functions.items);
	free(decoder->frames.items);
	free(decoder->modules.items);
	free(decoder->strings.items);
	free(decoder->descriptors.items);
	free(decoder->pool.items);
	*decoder = (struct pi_stack_decoder){ .names = decoder->names };
}
