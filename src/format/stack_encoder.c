#include "format/stack_encoder.h"

#include "base/text.h"
#include "base/util.h"

struct pi_encoded_frame {
	struct pi_recent callees; /* frames */
	uint32_t ordinal;	  /* among its function's frames, from 1; 0: not yet defined */
};

struct pi_encoded_function {
	struct pi_recent callees; /* functions */
	uint32_t number;	  /* 0: not yet defined */
	uint32_t frame_count;
};

static void put(struct pi_stack_encoder *encoder, enum pi_column column, uint64_t value)
{
	pi_put_number(encoder->columns, column, value);
}

/* Gives `done`, and fails the chunk without it. */
static bool require(struct pi_stack_encoder *encoder, bool done)
{
	encoder->columns->failed |= !done;
	return done;
}

/* Writes a reference, and gives true if a definition must follow. */
static bool put_reference(struct pi_stack_encoder *encoder, struct pi_numbering *numbering,
			  uint32_t id, uint32_t callers)
{
	if (id == 0 || id == callers) {
		put(encoder, PI_COLUMN_TAGS, id ? PI_REFERENCE_CALLER : PI_REFERENCE_NONE);
		return false;
	}
	if (!require(encoder, pi_vector_extend(&numbering->numbers, (size_t)id + 1)))
		return false;

	uint32_t *number = &numbering->numbers.items[id];
	if (*number) {
		put(encoder, PI_COLUMN_TAGS, PI_REFERENCE_ID);
		put(encoder, PI_COLUMN_IDS, numbering->count - *number);
		return false;
	}
	put(encoder, PI_COLUMN_TAGS, PI_REFERENCE_NEW);
	*number = ++numbering->count;
	return true;
}

static void put_string(struct pi_stack_encoder *encoder, uint32_t id, uint32_t callers)
{
	if (!put_reference(encoder, &encoder->strings, id, callers))
		return;

	const char *text = pi_names_string(encoder->names, id);
	pi_put_bytes(encoder->columns, PI_COLUMN_TEXT, text,
		     pi_utf8_prefix(text, strlen(text), PI_MAX_STRING));
	put(encoder, PI_COLUMN_TEXT, 0);
}

/* Descriptors have a column to themselves, which the first release neither wrote nor reads. */
static void put_descriptor(struct pi_stack_encoder *encoder, uint32_t id)
{
	struct pi_numbering *numbering = &encoder->descriptors;
	const char *text = pi_names_string(encoder->names, id);

	if (!require(encoder, pi_vector_extend(&numbering->numbers, (size_t)id + 1)))
		return;

	uint32_t *number = &numbering->numbers.items[id];
	put(encoder, PI_COLUMN_DESCRIPTORS, *number);
	if (*number)
		return;
	*number = ++numbering->count;
	pi_put_bytes(encoder->columns, PI_COLUMN_DESCRIPTORS, text,
		     pi_utf8_prefix(text, strlen(text), PI_MAX_STRING));
	put(encoder, PI_COLUMN_DESCRIPTORS, 0);
}

static void define_function(struct pi_stack_encoder *encoder, uint32_t id, uint32_t caller_id)
{
	const struct pi_function *function = pi_names_function(encoder->names, id);
	const struct pi_function *caller = pi_names_function(encoder->names, caller_id);

	put(encoder, PI_COLUMN_TAGS, function->kind * 2u + (function->address != 0));
	if (function->address)
		put(encoder, PI_COLUMN_IDS, function->address);
	if (put_reference(encoder, &encoder->modules, function->module, caller->module)) {
		const struct pi_module *module = pi_names_module(encoder->names, function->module);
		put_string(encoder, module->path, 0);
		put_string(encoder, module->build_id, 0);
	}
	put_string(encoder, function->owner, caller->owner);
	put_string(encoder, function->name, caller->name);
	if (function->kind == PI_FUNCTION_JAVA)
		put_descriptor(encoder, function->descriptor);
}

/* `callee` and `caller` are places in `functions`. */
static void put_function(struct pi_stack_encoder *encoder, uint32_t callee, uint32_t caller)
{
	struct pi_encoded_function *function = &encoder->functions.items[callee];
	struct pi_recent *recent = &encoder->functions.items[caller].callees;
	int place = pi_recent_find(&encoder->pool, recent, callee);

	if (place >= 0) {
		put(encoder, PI_COLUMN_CALLEES, PI_CALLEE_RECENT + place);
		pi_recent_use(&encoder->pool, recent, place);
		return;
	}
	if (function->number) {
		put(encoder, PI_COLUMN_CALLEES, PI_CALLEE_ID);
		put(encoder, PI_COLUMN_IDS, encoder->function_count - function->number);
	} else {
		put(encoder, PI_COLUMN_CALLEES, PI_CALLEE_NEW);
		function->number = ++encoder->function_count;
		define_function(encoder, callee - 1, caller ? caller - 1 : 0);
	}
	require(encoder, pi_recent_add(&encoder->pool, recent, callee));
}

/* A frame that is not among its caller's recent ones. Both are places in `frames`. */
static bool put_other_frame(struct pi_stack_encoder *encoder, uint32_t callee, uint32_t caller)
{
	const struct pi_frame *frame = pi_names_frame(encoder->names, callee - 1);
	uint32_t function = frame->function + 1;

	if (!pi_vector_extend(&encoder->frames, (size_t)callee + 1) ||
	    !pi_vector_extend(&encoder->functions, (size_t)function + 1))
		return false;
	put_function(encoder, function,
		     caller ? pi_names_frame(encoder->names, caller - 1)->function + 1 : 0);

	uint32_t *ordinal = &encoder->frames.items[callee].ordinal;
	uint32_t *frame_count = &encoder->functions.items[function].frame_count;
	if (*frame_count > 0)
		put(encoder, PI_COLUMN_ORDINALS, *ordinal ? *frame_count - *ordinal + 1 : 0);
	if (*ordinal == 0) {
		*ordinal = ++*frame_count;
		encoder->frame_count++;
		put(encoder, PI_COLUMN_POSITIONS, frame->position);
		put(encoder, PI_COLUMN_TAGS,
		    frame->tier << PI_FRAME_SHIFT | (frame->inlined ? PI_FRAME_INLINED : 0) |
			    (frame->osr ? PI_FRAME_OSR : 0) |
			    (frame->line ? PI_FRAME_HAS_LINE : 0));
		if (frame->line) {
			put(encoder, PI_COLUMN_DESCRIPTORS, frame->line);
			put_descriptor(encoder, frame->file);
		}
	}
	return pi_recent_add(&encoder->pool, &encoder->frames.items[caller].callees, callee);
}

void pi_encode_stack(struct pi_stack_encoder *encoder, const uint32_t *frames, uint32_t kept,
		     uint32_t depth)
{
	uint32_t caller = kept ? frames[kept - 1] + 1 : 0, run = 0;

	if (!require(encoder, pi_vector_extend(&encoder->frames, (size_t)1)))
		return;
	encoder->columns->stack_work += pi_stack_work(kept, depth);
	put(encoder, PI_COLUMN_KEPT, kept);
	for (uint32_t i = kept; i < depth; i++)
		__builtin_prefetch(encoder->frames.items +
				   PI_MIN(frames[i] + (size_t)1, encoder->frames.count));
	for (uint32_t i = kept; i < depth; caller = frames[i++] + 1) {
		struct pi_recent *recent = &encoder->frames.items[caller].callees;
		int place = pi_recent_find(&encoder->pool, recent, frames[i] + 1);
		if (place == 0) {
			run++;
			continue;
		}
		put(encoder, PI_COLUMN_RUNS, run);
		put(encoder, PI_COLUMN_STEPS, PI_STEP_OTHER + PI_MAX(place, 0));
		run = 0;
		if (place > 0)
			pi_recent_use(&encoder->pool, recent, place);
		else if (!require(encoder, put_other_frame(encoder, frames[i] + 1, caller)))
			return;
	}
	put(encoder, PI_COLUMN_RUNS, run);
	put(encoder, PI_COLUMN_STEPS, PI_STEP_END);
}

void pi_stack_encoder_clear(struct pi_stack_encoder *encoder)
{
	free(encoder->frames.items);
	free(encoder->functions.items);
	free(encoder->modules.numbers.items);
	free(encoder->strings.numbers.items);
	free(encoder->descriptors.numbers.items);
	free(encoder->pool.items);
	*encoder =
		(struct pi_stack_encoder){ .names = encoder->names, .columns = encoder->columns };
}
