#include "read/query/frame_filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "read/query/own_code.h"

/* A bit for each pattern of an option that a function matches. */
struct pi_frame_matches {
	uint32_t focus, exclude, hide, fold;
	bool is_known, is_library;
};

static uint32_t match(const struct pi_patterns *patterns, const char *name)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < patterns->count; i++)
		if (strcmp(patterns->items[i], name) == 0 ||
		    fnmatch(patterns->items[i], name, 0) == 0)
			bits |= 1u << i;
	return bits;
}

/* "org.apache" has what is in that package and below it, and "std" likewise. */
static uint32_t match_scope(const struct pi_patterns *patterns, const char *name)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < patterns->count; i++) {
		size_t length = strlen(patterns->items[i]);

		if (strncmp(patterns->items[i], name, length) == 0 && name[length] &&
		    strchr(".:$/", name[length]))
			bits |= 1u << i;
	}
	return bits;
}

static uint32_t function_of(const struct pi_frame_filter *filter, uint32_t frame)
{
	return pi_names_frame(filter->labels->names, frame)->function;
}

static bool learn(struct pi_frame_filter *filter, uint32_t id)
{
	const struct pi_frame_choice *choice = &filter->query->frames;
	const struct pi_function *function = pi_names_function(filter->labels->names, id);

	if (!pi_vector_extend(&filter->by_function, (size_t)id + 1))
		return false;

	struct pi_frame_matches *matches = &filter->by_function.items[id];
	for (enum pi_spelling spelling = 0; spelling < PI_SPELLINGS && !matches->is_known;
	     spelling++) {
		const char *name = pi_spell_function(filter->labels, id, spelling);
		const char *module = function->kind == PI_FUNCTION_KERNEL
					     ? "kernel"
					     : pi_module_name(filter->labels, function->module);

		if (!name)
			return false;
		matches->is_library |= spelling == PI_SHORT_NAMES && choice->only_own &&
				       !pi_is_own_code(function->kind, name, module);
		matches->focus |= match(&choice->focus, name);
		matches->exclude |= match(&choice->exclude, name);
		matches->hide |= match(&choice->hide, name);
		matches->fold |= match(&choice->fold, name) | match_scope(&choice->fold, name) |
				 match(&choice->fold, module) | match_scope(&choice->fold, module);
	}
	matches->is_known = true;
	filter->excluded |= matches->exclude;
	filter->hidden |= matches->hide;
	filter->folded |= matches->fold;
	return true;
}

static const struct pi_frame_matches *matches_of(const struct pi_frame_filter *filter,
						 uint32_t frame)
{
	return &filter->by_function.items[function_of(filter, frame)];
}

/* Each --focus looks for its function from the root that the one before has left. */
static bool focus(const struct pi_frame_filter *filter, struct pi_sample_record *sample)
{
	for (size_t i = 0; i < filter->query->frames.focus.count; i++) {
		for (; sample->depth > 0 && !(matches_of(filter, *sample->frames)->focus >> i & 1);
		     sample->depth--)
			sample->frames++;
		if (sample->depth == 0)
			return false;
		sample->status = PI_STACK_WHOLE;
	}
	return true;
}

/* Where the label is in the result so far, or else the result's end. */
static size_t place_of(struct pi_frame_filter *filter, uint32_t label)
{
	size_t count = filter->frames.count, place = filter->places.items[label];

	return place < count && pi_frame_label(filter->labels, filter->frames.items[place]) == label
		       ? place
		       : count;
}

static bool keep(struct pi_frame_filter *filter, uint32_t frame)
{
	uint32_t label = pi_frame_label(filter->labels, frame);
	size_t count = filter->frames.count, place = count;

	if (!label || !pi_vector_extend(&filter->places, (size_t)label + 1))
		return false;
	if (filter->query->frames.folds_recursion)
		place = place_of(filter, label);
	else if (filter->query->detail.unit && place_of(filter, label) + 1 == count)
		place = count - 1;
	filter->places.items[label] = (uint32_t)place;
	filter->frames.items[place] = frame;
	filter->frames.count = place + 1;
	return true;
}

int pi_frame_filter_apply(struct pi_frame_filter *filter, struct pi_sample_record *sample)
{
	const struct pi_frame_choice *choice = &filter->query->frames;
	bool reshapes = pi_query_reshapes_stacks(filter->query);

	if (choice->folds_start_up && sample->status == PI_STACK_WHOLE && sample->depth > 0) {
		uint32_t count = pi_start_up_depth(&filter->start_up, filter->labels,
						   sample->frames, sample->depth);

		sample->frames += count;
		sample->depth -= count;
	}
	for (uint32_t i = 0; reshapes && i < sample->depth; i++) {
		if (!learn(filter, function_of(filter, sample->frames[i])))
			return -ENOMEM;
		if (matches_of(filter, sample->frames[i])->exclude)
			return 0;
	}
	if (!focus(filter, sample))
		return 0;
	if (!reshapes)
		return 1;
	if (!pi_vector_reserve(&filter->frames, sample->depth))
		return -ENOMEM;
	filter->frames.count = 0;
	for (uint32_t i = 0, folding = 0; i < sample->depth; i++) {
		const struct pi_frame_matches *matches = matches_of(filter, sample->frames[i]);

		bool is_class = filter->ends_in_classes && i + 1 == sample->depth;

		/* An object's class is no code, so it has no place among packages or modules. */
		if (matches->hide ||
		    (is_class ? filter->query->detail.unit != PI_BY_FUNCTION : matches->is_library))
			continue;
		if ((is_class || !(matches->fold & folding)) && !keep(filter, sample->frames[i]))
			return -ENOMEM;
		folding = matches->fold;
	}
	sample->frames = filter->frames.items;
	sample->depth = (uint32_t)filter->frames.count;
	return 1;
}

void pi_frame_filter_clear(struct pi_frame_filter *filter)
{
	free(filter->by_function.items);
	free(filter->frames.items);
	free(filter->places.items);
	free(filter->start_up.by_frame.items);
}
