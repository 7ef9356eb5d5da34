#include "import/collapsed.h"

#include <inttypes.h>

#include "base/text.h"
#include "import/lines.h"

#define LONGEST_QUOTE 40

/* A name may end in a number, so this is no error. */
#define TWO_COUNTS \
	"Each line ends in two numbers, as in a differential file. Only the second was counted."

struct span {
	const char *at;
	size_t length;
};

struct parser {
	struct pi_builder *builder;
	bool has_stacks;
	bool has_single_counts; /* some stack does not end in a number */
};

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static struct span trim(struct span span)
{
	while (span.length > 0 && is_blank(span.at[span.length - 1]))
		span.length--;
	for (; span.length > 0 && is_blank(*span.at); span.length--)
		span.at++;
	return span;
}

/* Takes off what async-profiler and FlameGraph's scripts append to say what a frame is. */
static void take_annotation(struct span *name, struct pi_function *function, struct pi_frame *frame)
{
	if (name->length <= 4)
		return;

	const char *mark = name->at + name->length - 4;
	if (memcmp(mark, "_[", 2) != 0 || mark[3] != ']' || !mark[2] || !strchr("kji01", mark[2]))
		return;
	name->length -= 4;
	function->kind = mark[2] == 'k' ? PI_FUNCTION_KERNEL : PI_FUNCTION_JAVA;
	frame->inlined = mark[2] == 'i';
	if (mark[2] == '0' || mark[2] == '1')
		frame->tier = mark[2] == '0' ? PI_TIER_INTERPRETER : PI_TIER_C1;
}

static bool push_frame(struct pi_builder *builder, struct span name)
{
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE };
	struct pi_frame frame = { 0 };

	take_annotation(&name, &function, &frame);
	function.name = pi_names_add_string(builder->names, name.at, name.length);
	frame.function = function.name ? pi_names_add_function(builder->names, function) : 0;

	uint32_t id = frame.function ? pi_names_add_frame(builder->names, frame) : 0;
	return id && pi_vector_push(&builder->stack, id);
}

static int add_stack(struct pi_builder *builder, struct span stack, uint64_t count,
		     struct pi_err *err)
{
	struct pi_record record = { 0 };
	const char *end = stack.at + stack.length;

	builder->stack.count = 0;
	for (const char *at = stack.at; at < end && builder->stack.count <= PI_MAX_DEPTH;) {
		const char *stop = memchr(at, ';', (size_t)(end - at));
		struct span name = trim((struct span){ at, (size_t)((stop ? stop : end) - at) });
		uint8_t status = at == stack.at ? pi_marker_status(name.at, name.length) : 0;
		if (status != PI_STACK_WHOLE)
			record.sample.status = status;
		else if (name.length > 0 && !push_frame(builder, name))
			return pi_fail(err, ENOMEM, "out of memory");
		at = stop ? stop + 1 : end;
	}
	return pi_builder_add(builder, record, count, err);
}

/* A spreadsheet writes 12 as 12.0. What does not fit becomes the greatest number. */
static bool parse_count(struct span word, uint64_t *count)
{
	size_t i = 0;

	for (*count = 0; i < word.length && word.at[i] >= '0' && word.at[i] <= '9'; i++)
		if (__builtin_mul_overflow(*count, 10, count) ||
		    __builtin_add_overflow(*count, word.at[i] - '0', count))
			*count = UINT64_MAX;
	if (i > 0 && i < word.length && word.at[i] == '.')
		for (i++; i < word.length && word.at[i] == '0';)
			i++;
	return i == word.length;
}

static struct span last_word(struct span text)
{
	struct span word = { text.at + text.length, 0 };

	for (; word.at > text.at && !is_blank(word.at[-1]); word.at--)
		word.length++;
	return word;
}

static bool ends_in_count(struct span stack)
{
	struct span word = last_word(trim(stack));
	uint64_t count;

	return word.at > stack.at && word.length > 0 && parse_count(word, &count);
}

static int parse_line(struct parser *parser, struct span line, struct pi_err *err)
{
	struct span text = trim(line), word = last_word(text);
	struct span stack = { text.at, text.length - word.length };
	uint64_t count;

	if (text.length == 0)
		return 0;

	bool counted = word.at > line.at && parse_count(word, &count);
	if (*text.at == '#' && (!counted || (text.length > 1 && is_blank(text.at[1]))))
		return 0;
	if (!counted)
		return pi_fail(err, EBADMSG, "ends in '%.*s', not in a space and a whole number",
			       (int)pi_utf8_prefix(word.at, word.length, LONGEST_QUOTE), word.at);
	parser->has_stacks = true;
	parser->has_single_counts = parser->has_single_counts || !ends_in_count(stack);
	return add_stack(parser->builder, stack, count, err);
}

int pi_import_collapsed(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	struct parser parser = { .builder = builder };
	struct pi_lines lines = { .stream = stream };
	struct span line;
	int rc;

	pi_writer_add(builder->writer,
		      &(struct pi_record){ .type = PI_RECORD_EVENT,
					   .event = { .unit = PI_UNIT_COUNT,
						      .interval = 1,
						      .name = "samples",
						      .engine = PI_IMPORTED_ENGINE } });
	while ((rc = pi_lines_next(&lines, &line.at, &line.length, err)) > 0) {
		rc = parse_line(&parser, line, err);
		if (rc < 0) {
			pi_err_prefix(err, "%sline %" PRIu64,
				      parser.has_stacks ? ""
							: "does not begin as a pinspect recording, "
							  "pprof or collapsed stacks: ",
				      lines.number);
			break;
		}
	}
	pi_lines_clear(&lines);
	if (rc == 0 && !parser.has_stacks)
		return pi_fail(err, ENODATA, "holds no stacks");
	if (rc == 0 && !parser.has_single_counts)
		pi_writer_add(builder->writer, &(struct pi_record){ .type = PI_RECORD_NOTE,
								    .note.text = TWO_COUNTS });
	return rc < 0 ? rc : pi_builder_end(builder, 0, err);
}
