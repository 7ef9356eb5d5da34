#include "read/views/annotate/annotation.h"

#include <limits.h>
#include <stdio.h>

#include "read/query/lookup.h"
#include "unwind/symbols/demangle.h"

/* What tells bodies apart. */
struct body_key {
	struct pi_code_id code;
	uint32_t function;
	uint32_t mode; /* tier and OSR */
};

/* A sampled instruction in the annotated function. */
struct match {
	struct body_key body;
	uint32_t offset;
	bool has_offset;
	uint32_t own; /* the function's frame */
	const struct pi_sampled_instruction *sampled;
	uint64_t ticks;
};

typedef PI_VECTOR(struct match) match_list;

static uint32_t add_string(struct pi_annotation *annotation, const char *text)
{
	return text ? pi_names_add_string(annotation->strings, text, strlen(text)) : 0;
}

static struct pi_source_place native_place(struct pi_annotation *annotation,
					   const struct pi_source_line *line)
{
	char path[2 * PATH_MAX];
	char plain[1024];
	bool is_mangled = line->inlined && pi_demangle(line->inlined, plain, sizeof(plain));

	pi_source_path(line, path, sizeof(path));
	return (struct pi_source_place){ add_string(annotation, is_mangled ? plain : line->inlined),
					 add_string(annotation, path), line->line };
}

struct pi_places pi_annotation_places(struct pi_annotation *annotation, const struct pi_body *body,
				      uint64_t offset)
{
	uint64_t address = pi_body_function(annotation, body)->address + offset;
	struct pi_source_line lines[PI_MOST_INLINED];
	size_t count = body->binary && body->binary->source
			       ? pi_source_find(body->binary->source, address, lines)
			       : 0;

	if (count == 0 || !lines[count - 1].line)
		return (struct pi_places){ 0 };
	return (struct pi_places){ native_place(annotation, lines),
				   native_place(annotation, &lines[count - 1]) };
}

static struct pi_source_place java_place(struct pi_annotation *annotation, uint32_t id)
{
	struct pi_labels *labels = &annotation->scan->labels;
	const struct pi_frame *frame = pi_names_frame(labels->names, id);

	return (struct pi_source_place){
		.function = add_string(annotation, pi_function_name(labels, frame->function)),
		.line = frame->position
	};
}

static struct pi_places places_of(struct pi_annotation *annotation, const struct pi_body *body,
				  const struct match *match)
{
	const struct pi_sampled_instruction *sampled = match->sampled;

	if (pi_body_function(annotation, body)->kind != PI_FUNCTION_JAVA)
		return pi_annotation_places(annotation, body, match->offset);
	return (struct pi_places){ java_place(annotation, match->own),
				   java_place(annotation, sampled->frames[sampled->depth - 1]) };
}

/* False when memory is out. */
static bool add_match(struct pi_annotation *annotation, const struct pi_sum *sum,
		      match_list *matches)
{
	struct pi_labels *labels = &annotation->scan->labels;
	const struct pi_sampled_instruction *sampled = sum->key;
	uint32_t at = 0;

	while (at < sampled->depth &&
	       pi_function_name(labels,
				pi_names_frame(labels->names, sampled->frames[at])->function) !=
		       annotation->name)
		at++;
	if (at == sampled->depth)
		return true;

	const struct pi_frame *frame = pi_names_frame(labels->names, sampled->frames[0]);
	const struct pi_function *function = pi_names_function(labels->names, frame->function);
	bool is_native = function->kind == PI_FUNCTION_NATIVE && function->module;
	struct match match = {
		.body = { sampled->code, frame->function, frame->tier * 2u + frame->osr },
		.offset = is_native ? frame->position : sampled->offset,
		.has_offset = is_native || sampled->code.number,
		.own = sampled->frames[at],
		.sampled = sampled,
		.ticks = sum->value,
	};
	return pi_vector_push(matches, match);
}

static int by_body_and_offset(const void *left, const void *right)
{
	const struct match *a = left, *b = right;
	int order = memcmp(&a->body, &b->body, sizeof(a->body));

	return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

/* NULL when memory is out. */
static struct pi_binary *binary_of(struct pi_annotation *annotation, uint32_t id)
{
	const struct pi_summary *summary = &annotation->scan->summary;
	const struct pi_names *names = annotation->scan->labels.names;
	const struct pi_module *module = pi_names_module(names, id);
	struct pi_map_slot *slot = pi_map_put(&annotation->binaries, id);
	struct pi_binary_identity identity = {
		.path = annotation->binary_path ? annotation->binary_path
						: pi_names_string(names, module->path),
		.build_id = pi_names_string(names, module->build_id),
		.recorded_ns =
			summary->session.realtime_ns + (summary->last_ns - summary->start_ns),
	};

	if (slot && !slot->pointer)
		slot->pointer = pi_binary_open(&identity);
	return slot ? slot->pointer : NULL;
}

static bool add_body(struct pi_annotation *annotation, const struct match *match)
{
	struct pi_body body = { .frame = match->sampled->frames[0],
				.pid = match->sampled->pid,
				.first_hit = annotation->hits.count,
				.code = pi_instruction_samples_code(&annotation->samples,
								    match->body.code) };
	const struct pi_function *function = pi_body_function(annotation, &body);

	if (function->kind == PI_FUNCTION_NATIVE && function->module &&
	    !(body.binary = binary_of(annotation, function->module)))
		return false;
	return pi_vector_push(&annotation->bodies, body);
}

static bool add_to_lines(struct pi_annotation *annotation, struct pi_tally *known,
			 const struct pi_body *body, const struct pi_hit *hit)
{
	struct pi_sum *place = pi_tally_add(known, &hit->places, sizeof(hit->places), 0);
	struct pi_line line = { .places = hit->places,
				.built_ns = body->binary ? body->binary->modified_ns : 0 };

	if (place && place->value == 0 && pi_vector_push(&annotation->lines, line))
		place->value = annotation->lines.count;
	if (!place || place->value == 0)
		return false;
	annotation->lines.items[place->value - 1].ticks += hit->ticks;
	return true;
}

/* To the latest body. */
static bool add_ticks(struct pi_annotation *annotation, struct pi_tally *known_lines,
		      const struct match *match)
{
	struct pi_body *body = &annotation->bodies.items[annotation->bodies.count - 1];
	struct pi_hit hit = { match->offset, match->ticks, places_of(annotation, body, match) };
	struct pi_hit *hits = annotation->hits.items;
	size_t count = annotation->hits.count;

	annotation->ticks += hit.ticks;
	body->ticks += hit.ticks;
	if (body->hit_count > 0 && hits[count - 1].offset == hit.offset) {
		hits[count - 1].ticks += hit.ticks;
	} else if (match->has_offset) {
		if (!pi_vector_push(&annotation->hits, hit))
			return false;
		body->hit_count++;
	}
	return add_to_lines(annotation, known_lines, body, &hit);
}

static int by_ticks(const void *left, const void *right)
{
	const struct pi_body *a = left, *b = right;

	if (a->ticks != b->ticks)
		return a->ticks < b->ticks ? 1 : -1;
	return (a->first_hit > b->first_hit) - (a->first_hit < b->first_hit);
}

static int compare_places(const struct pi_source_place *a, const struct pi_source_place *b)
{
	return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
				  : memcmp(a, b, sizeof(*a));
}

static int by_own_ticks(const void *left, const void *right)
{
	const struct pi_line *a = left, *b = right;
	int order = compare_places(&a->places.own, &b->places.own);

	if (a->own_ticks != b->own_ticks)
		return a->own_ticks < b->own_ticks ? 1 : -1;
	if (order == 0 && a->ticks != b->ticks)
		return a->ticks < b->ticks ? 1 : -1;
	return order ? order : compare_places(&a->places.inner, &b->places.inner);
}

static bool sort_lines(struct pi_annotation *annotation)
{
	struct pi_line *lines = annotation->lines.items;
	size_t count = annotation->lines.count;
	struct pi_tally own = { 0 };
	bool grown = true;

	for (size_t i = 0; grown && i < count; i++)
		grown = pi_tally_add(&own, &lines[i].places.own, sizeof(struct pi_source_place),
				     lines[i].ticks);
	for (size_t i = 0; grown && i < count; i++)
		lines[i].own_ticks =
			pi_tally_find(&own, &lines[i].places.own, sizeof(struct pi_source_place))
				->value;
	qsort(lines, count, sizeof(*lines), by_own_ticks);
	pi_tally_clear(&own);
	return grown;
}

static bool add_matches(struct pi_annotation *annotation, struct match *matches, size_t count)
{
	struct pi_tally known_lines = { 0 };
	bool grown = true;

	qsort(matches, count, sizeof(*matches), by_body_and_offset);
	for (const struct match *match = matches; grown && match < matches + count; match++) {
		if (match == matches ||
		    memcmp(&match->body, &match[-1].body, sizeof(match->body)) != 0)
			grown = add_body(annotation, match);
		grown = grown && add_ticks(annotation, &known_lines, match);
	}
	pi_tally_clear(&known_lines);
	if (grown)
		qsort(annotation->bodies.items, annotation->bodies.count, sizeof(struct pi_body),
		      by_ticks);
	return grown && sort_lines(annotation);
}

int pi_annotation_build(struct pi_annotation *annotation, const char *wanted, struct pi_err *err)
{
	const struct pi_tally *ticks = &annotation->samples.ticks;
	int rc = pi_instruction_samples_build(&annotation->samples, annotation->scan, err);

	if (rc < 0 || annotation->scan->samples == 0)
		return rc;
	rc = pi_lookup_name(&annotation->scan->labels, wanted, &annotation->name, err);
	if (rc < 0)
		return rc;

	match_list matches = { 0 };
	bool grown = (annotation->strings = pi_names_new()) != NULL;
	for (size_t i = 0; grown && i < ticks->sums.count; i++)
		grown = add_match(annotation, &ticks->sums.items[i], &matches);
	if (grown && matches.count > 0)
		grown = add_matches(annotation, matches.items, matches.count);
	free(matches.items);
	return grown ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

void pi_annotation_clear(struct pi_annotation *annotation)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&annotation->binaries, slot));)
		pi_binary_free(slot->pointer);
	pi_map_clear(&annotation->binaries);
	pi_instruction_samples_clear(&annotation->samples);
	pi_names_free(annotation->strings);
	free(annotation->bodies.items);
	free(annotation->hits.items);
	free(annotation->lines.items);
	*annotation = (struct pi_annotation){ 0 };
}
