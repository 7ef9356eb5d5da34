/* Reads lines of the form `root;...;leaf count`. */
#include "read/interchange/import.h"

#include <inttypes.h>
#include <math.h>

#include "base/lines.h"
#include "base/text.h"

#define LONGEST_QUOTE 40

#define LONGEST_NUMBER 64
#define UNNAMED "[unnamed]"

/* A fraction is rounded once it is this close, as a part of its value. */
#define PRECISION 1e-7L

/* A name may end in a number too, so only this much text shows that lines have two counts. */
#define EVIDENCE_BYTES ((size_t)16 << 20)

#define TWO_COUNTS \
	"Each line ends in two numbers, as in a differential file. Only the second was counted."

struct span {
	const char *at;
	size_t length;
};

/* So many units of 10^-decimals. */
struct count {
	uint64_t units;
	uint8_t decimals;
};

struct held_line {
	uint64_t number;
	size_t length; /* of its stack */
	struct count count;
};

struct parser {
	struct pi_builder *builder;
	uint64_t line;	   /* the one that a failure is about */
	unsigned declared; /* a bit for each number of decimals, which is also its event's id */
	bool has_stacks;
	enum {
		UNDECIDED,
		ONE_COUNT,
		TWO_COUNTS_A_LINE
	} form;
	PI_VECTOR(struct held_line) held; /* while it is undecided */
	PI_VECTOR(char) held_text;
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

	uint32_t id = function.name ? pi_builder_frame(builder, function, frame) : 0;
	return id && pi_vector_push(&builder->stack, id);
}

static void declare_event(struct parser *parser, uint8_t decimals)
{
	if (parser->declared >> decimals & 1)
		return;
	parser->declared |= 1u << decimals;
	pi_writer_add(parser->builder->writer,
		      &(struct pi_record){ .type = PI_RECORD_EVENT,
					   .event = { .id = decimals,
						      .unit = PI_UNIT_COUNT,
						      .interval = 1,
						      .name = "samples",
						      .engine = PI_IMPORTED_ENGINE,
						      .decimals = decimals } });
}

/* A ';' at the very start or end stands for no frame. Any other blank is a frame without a name. */
static int add_stack(struct parser *parser, struct span stack, struct count count,
		     struct pi_err *err)
{
	struct pi_builder *builder = parser->builder;
	struct pi_record record = { .sample.event = count.decimals };
	const char *end = stack.at + stack.length;

	declare_event(parser, count.decimals);
	builder->stack.count = 0;
	for (const char *at = stack.at; at < end && builder->stack.count <= PI_MAX_DEPTH;) {
		const char *stop = memchr(at, ';', (size_t)(end - at));
		struct span name = trim((struct span){ at, (size_t)((stop ? stop : end) - at) });
		uint8_t status = at == stack.at ? pi_marker_status(name.at, name.length) : 0;
		if (name.length == 0 && at != stack.at)
			name = (struct span){ UNNAMED, strlen(UNNAMED) };
		if (status != PI_STACK_WHOLE)
			record.sample.status = status;
		else if (name.length > 0 && !push_frame(builder, name))
			return pi_fail(err, ENOMEM, "out of memory");
		at = stop ? stop + 1 : end;
	}
	return pi_builder_add(builder, record, count.units, err);
}

/* 12, 1.5 or 1.2e+06. What does not fit becomes the greatest number. */
static bool parse_count(struct span word, struct count *count)
{
	char text[LONGEST_NUMBER + 1], *end;

	if (word.length == 0 || word.length > LONGEST_NUMBER)
		return false;
	*(char *)mempcpy(text, word.at, word.length) = '\0';
	if (strspn(text, "0123456789.eE+-") < word.length || *text == '-')
		return false;

	long double value = fminl(strtold(text, &end), UINT64_MAX);
	for (count->decimals = 0;
	     count->decimals < PI_MAX_DECIMALS && fabsl(value - roundl(value)) > value * PRECISION;
	     count->decimals++)
		value *= 10;
	count->units = (uint64_t)roundl(value);
	return *end == '\0';
}

static struct span last_word(struct span text)
{
	struct span word = { text.at + text.length, 0 };

	for (; word.at > text.at && !is_blank(word.at[-1]); word.at--)
		word.length++;
	return word;
}

/* Takes the count off the end of the text, with the one blank before it. */
static bool take_count(struct span *text, struct count *count)
{
	struct span word = last_word(trim(*text));

	if (word.at <= text->at || !parse_count(word, count))
		return false;
	text->length = (size_t)(word.at - 1 - text->at);
	return true;
}

static int add_line(struct parser *parser, struct span stack, struct count count,
		    struct pi_err *err)
{
	if (parser->form == TWO_COUNTS_A_LINE && !take_count(&stack, &(struct count){ 0 }))
		return pi_fail(err, EBADMSG, "has one count, but the lines before it have two");
	return add_stack(parser, stack, count, err);
}

/* Adds the lines that were held back. */
static int decide(struct parser *parser, bool has_two_counts, struct pi_err *err)
{
	const char *text = parser->held_text.items;
	uint64_t current = parser->line;

	parser->form = has_two_counts ? TWO_COUNTS_A_LINE : ONE_COUNT;
	for (size_t i = 0; i < parser->held.count; i++) {
		const struct held_line *held = &parser->held.items[i];
		parser->line = held->number;

		int rc = add_line(parser, (struct span){ text, held->length }, held->count, err);
		if (rc < 0)
			return rc;
		text += held->length;
	}
	parser->line = current;
	if (has_two_counts)
		pi_writer_add(
			parser->builder->writer,
			&(struct pi_record){ .type = PI_RECORD_NOTE, .note.text = TWO_COUNTS });
	return 0;
}

static int hold(struct parser *parser, struct span stack, struct count count, struct pi_err *err)
{
	struct held_line line = { parser->line, stack.length, count };
	size_t used = parser->held_text.count;

	if (!pi_vector_extend(&parser->held_text, used + stack.length) ||
	    !pi_vector_push(&parser->held, line))
		return pi_fail(err, ENOMEM, "out of memory");
	memcpy(parser->held_text.items + used, stack.at, stack.length);
	return parser->held_text.count > EVIDENCE_BYTES ? decide(parser, true, err) : 0;
}

static int parse_line(struct parser *parser, struct span line, struct pi_err *err)
{
	struct span text = trim(line), word = last_word(text), stack = line;
	struct count count;

	if (text.length == 0)
		return 0;

	bool counted = take_count(&stack, &count);
	if (*text.at == '#' && (!counted || (text.length > 1 && is_blank(text.at[1]))))
		return 0;
	if (!counted)
		return pi_fail(err, EBADMSG,
			       "ends in '%.*s', not in a space and a count such as 12 or 1.5",
			       (int)pi_utf8_prefix(word.at, word.length, LONGEST_QUOTE), word.at);
	parser->has_stacks = true;
	if (parser->form != UNDECIDED)
		return add_line(parser, stack, count, err);

	struct span rest = stack;
	if (take_count(&rest, &(struct count){ 0 }))
		return hold(parser, stack, count, err);
	return decide(parser, false, err) ?: add_line(parser, stack, count, err);
}

static int blame_line(const struct parser *parser, int rc, struct pi_err *err)
{
	if (rc < 0)
		pi_err_prefix(err, "%sline %" PRIu64,
			      parser->has_stacks ? ""
						 : "does not begin as a pinspect recording, pprof "
						   "or collapsed stacks: ",
			      parser->line);
	return rc;
}

bool pi_looks_like_text(const struct pi_head *head)
{
	bool is_utf16 = head->size >= 2 && PI_MIN(head->bytes[0], head->bytes[1]) == 0xfe;

	for (size_t i = 0; i < head->size && !is_utf16; i++)
		if (head->bytes[i] < '\t')
			return false;
	return head->size > 0;
}

int pi_import_collapsed(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	struct parser parser = { .builder = builder };
	PI_LINES(lines, stream->file);
	int rc = 0;

	declare_event(&parser, 0);
	while (rc == 0 && (rc = pi_lines_next(&lines, err)) > 0) {
		parser.line = lines.number;
		rc = blame_line(&parser,
				parse_line(&parser, (struct span){ lines.text, lines.length }, err),
				err);
	}
	if (rc == 0 && !parser.has_stacks)
		rc = pi_fail(err, ENODATA, "holds no stacks");
	if (rc == 0 && parser.form == UNDECIDED)
		rc = blame_line(&parser, decide(&parser, true, err), err);
	free(parser.held.items);
	free(parser.held_text.items);
	return rc < 0 ? rc : pi_builder_end(builder, 0, err);
}
