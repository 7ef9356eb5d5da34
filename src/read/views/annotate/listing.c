/* An annotation as text. A failed write shows in ferror(out). */
#include "read/views/annotate/annotation.h"

#include <inttypes.h>

#include "base/machine.h"
#include "base/text.h"
#include "read/text/table.h"
#include "read/views/annotate/decode.h"
#include "read/views/annotate/files.h"
#include "unwind/symbols/demangle.h"

/* A sample names the instruction after the one that took the time, so more is shown before it. */
#define SHOWN_BEFORE 6
#define SHOWN_AFTER 3
#define SHORT_BODY 100 /* instructions; it is shown whole */
#define INSTRUCTION_WIDTH 46

struct listing {
	FILE *out;
	struct pi_annotation *annotation;
	int width; /* of ticks */
	size_t limit;
	uint64_t least_ticks;  /* of the instructions that are shown... */
	size_t ties;	       /* ...and how many more with exactly so many will be */
	struct pi_err no_text; /* why a line's text is missing, or "" */
};

/* A body's code, and a row for each instruction. */
struct code {
	const struct pi_body *body;
	struct pi_code_record record; /* its data is empty if it is not at hand */
	PI_VECTOR(struct row) rows;
};

struct row {
	uint32_t offset, length; /* length 0: its bytes are not at hand */
	const struct pi_hit *hit;
	bool shown;
};

static struct pi_table table_of(const struct listing *listing)
{
	return (struct pi_table){ .out = listing->out,
				  .columns = { { "Share", 7 }, { "ticks", listing->width } } };
}

static void print_ticks(const struct listing *listing, uint64_t ticks)
{
	struct pi_table table = table_of(listing);

	pi_table_printf(&table, ticks ? "%.2f%%" : " ",
			pi_percent(ticks, listing->annotation->ticks));
	pi_table_cell(&table, ticks ? pi_count_figure(ticks).text : "");
}

static void print_head(const struct listing *listing, const char *last)
{
	struct pi_table table = table_of(listing);

	pi_table_head(&table, last);
}

static void print_place(const struct listing *listing, const struct pi_source_place *place)
{
	const char *function = pi_names_string(listing->annotation->strings, place->function);
	const char *file = pi_names_string(listing->annotation->strings, place->file);

	pi_print_safe(listing->out, *file ? basename(file) : function);
	if (place->line)
		fprintf(listing->out, ":%" PRIu32, place->line);
	else
		fputs(*function ? ", no line" : "no line", listing->out);
	if (*file && *function) {
		fputs(" in ", listing->out);
		pi_print_safe(listing->out, function);
	}
}

static void print_line(struct listing *listing, const struct pi_line *line, bool is_own)
{
	const struct pi_source_place *place = is_own ? &line->places.own : &line->places.inner;
	const char *file = pi_names_string(listing->annotation->strings, place->file);
	char text[100];

	print_ticks(listing, is_own ? line->own_ticks : line->ticks);
	fputs(is_own ? "" : "  ", listing->out);
	print_place(listing, place);
	if (*file && pi_read_source_line(file, place->line, line->built_ns, text, sizeof(text),
					 &listing->no_text) == 0) {
		fputs("    ", listing->out);
		pi_print_safe(listing->out, text);
	}
	fputc('\n', listing->out);
}

static bool same_place(const struct pi_source_place *a, const struct pi_source_place *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static void print_sentence(const struct listing *listing, const char *start, const char *reason)
{
	fputs(start, listing->out);
	pi_print_safe(listing->out, reason);
	fputs(".\n", listing->out);
}

static int larger_first(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a < b) - (a > b);
}

/* Has admit() accept the `limit` largest of the lines, or else of the instructions. */
static bool set_bar(struct listing *listing, bool of_lines)
{
	const struct pi_annotation *annotation = listing->annotation;
	size_t count = of_lines ? annotation->lines.count : annotation->hits.count;

	listing->least_ticks = 0;
	if (listing->limit == 0 || count <= listing->limit)
		return true;

	PI_CLEANUP(free) uint64_t *values = calloc(count, sizeof(*values));
	if (!values)
		return false;
	for (size_t i = 0; i < count; i++)
		values[i] = of_lines ? annotation->lines.items[i].ticks
				     : annotation->hits.items[i].ticks;
	qsort(values, count, sizeof(*values), larger_first);
	listing->least_ticks = values[listing->limit - 1];
	listing->ties = 0;
	for (size_t i = 0; i < listing->limit; i++)
		listing->ties += values[i] == listing->least_ticks;
	return true;
}

static bool admit(struct listing *listing, uint64_t ticks)
{
	if (ticks != listing->least_ticks || listing->ties == 0)
		return ticks > listing->least_ticks;
	listing->ties--;
	return true;
}

static void print_rest(const struct listing *listing, uint64_t ticks, size_t count,
		       const char *what)
{
	if (count == 0)
		return;
	print_ticks(listing, ticks);
	fprintf(listing->out, "... %s more %s%s\n", pi_count_figure(count).text, what,
		count == 1 ? "" : "s");
}

static bool print_lines(struct listing *listing)
{
	const struct pi_line *lines = listing->annotation->lines.items, *heading = NULL;
	size_t count = listing->annotation->lines.count, left_out = 0;
	uint64_t their_ticks = 0;

	if (count == 1 && !lines->places.own.line && !lines->places.inner.line)
		return true;
	if (!set_bar(listing, true))
		return false;
	fputc('\n', listing->out);
	print_head(listing, "Line, then what is inlined there");
	for (const struct pi_line *line = lines; line < lines + count; line++) {
		if (!admit(listing, line->ticks)) {
			left_out++;
			their_ticks += line->ticks;
			continue;
		}
		if (!heading || !same_place(&heading->places.own, &line->places.own))
			print_line(listing, heading = line, true);
		if (!same_place(&line->places.own, &line->places.inner))
			print_line(listing, line, false);
	}
	print_rest(listing, their_ticks, left_out, "line");
	if (*listing->no_text.msg)
		print_sentence(listing, "Some source text is not shown: ", listing->no_text.msg);
	return true;
}

/* A sample was at an instruction's start, so decoding begins anew there, whatever came before. */
static bool make_rows(struct code *code, const struct pi_hit *hit, const struct pi_hit *end)
{
	const struct pi_code_record *record = &code->record;

	for (uint32_t offset = 0; offset < record->data.size;) {
		struct row row = { .offset = offset };
		struct pi_instruction instruction;
		if (hit < end && hit->offset == offset)
			row.hit = hit++;

		uint32_t stop =
			hit < end ? PI_MIN(hit->offset, record->data.size) : record->data.size;
		pi_decode(record->machine, record->data.bytes + offset, stop - offset,
			  record->address + offset, &instruction);
		row.length = (uint32_t)instruction.length;
		offset += row.length;
		if (!pi_vector_push(&code->rows, row))
			return false;
	}
	for (; hit < end; hit++)
		if (!pi_vector_push(&code->rows, (struct row){ .offset = hit->offset, .hit = hit }))
			return false;
	return true;
}

static void choose_rows(struct listing *listing, struct code *code)
{
	struct row *rows = code->rows.items;
	size_t count = code->rows.count;

	for (size_t i = 0; i < count; i++) {
		rows[i].shown |= listing->limit == 0 || (count <= SHORT_BODY && rows[i].length);
		if (!rows[i].hit || !admit(listing, rows[i].hit->ticks))
			continue;
		rows[i].shown = true;
		for (size_t near = i - PI_MIN(i, SHOWN_BEFORE);
		     rows[i].length && near <= i + SHOWN_AFTER && near < count; near++)
			rows[near].shown = true;
	}
}

/* Names a target in another function. */
static void name_target(const struct code *code, struct pi_instruction *instruction)
{
	size_t used = strlen(instruction->text);
	struct pi_symbol symbol;
	char demangled[1024];

	if (!code->body->binary || !instruction->target ||
	    instruction->target - code->record.address < code->record.data.size ||
	    !pi_elf_function_at(code->body->binary->elf, instruction->target, &symbol))
		return;
	snprintf(instruction->text + used, sizeof(instruction->text) - used, " <%.80s>",
		 pi_demangle(symbol.name, demangled, sizeof(demangled)) ? demangled : symbol.name);
}

static void print_row(const struct listing *listing, const struct code *code, const struct row *row)
{
	const struct pi_code_record *record = &code->record;
	uint64_t address = record->address + row->offset;
	struct pi_places places =
		row->hit ? row->hit->places
			 : pi_annotation_places(listing->annotation, code->body, row->offset);
	struct pi_instruction instruction = { .text = "?" };
	char where[24];

	if (row->length) {
		pi_decode(record->machine, record->data.bytes + row->offset, row->length, address,
			  &instruction);
		name_target(code, &instruction);
	}
	snprintf(where, sizeof(where), record->address ? "%" PRIx64 : "+%" PRIx64, address);
	print_ticks(listing, row->hit ? row->hit->ticks : 0);
	fprintf(listing->out, "%12s  ", where);
	pi_print_safe(listing->out, instruction.text);
	if (places.inner.line || places.inner.function) {
		int used = (int)strlen(instruction.text);
		fprintf(listing->out, "%*s  ", INSTRUCTION_WIDTH - PI_MIN(used, INSTRUCTION_WIDTH),
			"");
		print_place(listing, &places.inner);
	}
	fputc('\n', listing->out);
}

static void print_rows(const struct listing *listing, const struct code *code)
{
	uint64_t their_ticks = 0;
	size_t left_out = 0;
	char titles[INSTRUCTION_WIDTH + 32];

	snprintf(titles, sizeof(titles), "%12s  %-*s  Line", "Address", INSTRUCTION_WIDTH,
		 "Instruction");
	print_head(listing, titles);
	for (size_t i = 0; i < code->rows.count && !ferror(listing->out); i++) {
		const struct row *row = &code->rows.items[i];
		if (!row->shown) {
			left_out++;
			their_ticks += row->hit ? row->hit->ticks : 0;
			continue;
		}
		print_rest(listing, their_ticks, left_out, "instruction");
		their_ticks = left_out = 0;
		print_row(listing, code, row);
	}
	print_rest(listing, their_ticks, left_out, "instruction");
}

static void print_title(const struct listing *listing, const struct pi_body *body)
{
	struct pi_labels *labels = &listing->annotation->scan->labels;
	const struct pi_frame *frame = pi_names_frame(labels->names, body->frame);
	uint32_t module = pi_body_function(listing->annotation, body)->module;
	const char *name = pi_function_name(labels, frame->function);

	fputs(name == listing->annotation->name ? "\n" : "\nInlined in ", listing->out);
	pi_print_safe(listing->out, name ? name : "");
	if (frame->tier != PI_TIER_NONE)
		fprintf(listing->out, " [%s%s]", pi_tier_name(frame->tier),
			frame->osr ? " osr" : "");
	if (module) {
		fputs(" of ", listing->out);
		pi_print_safe(listing->out,
			      pi_names_string(labels->names,
					      pi_names_module(labels->names, module)->path));
	}
	if (body->pid)
		fprintf(listing->out, " of process %" PRIu32, body->pid);
	fprintf(listing->out, ": %s tick%s (%.2f%%)\n", pi_count_figure(body->ticks).text,
		body->ticks == 1 ? "" : "s", pi_percent(body->ticks, listing->annotation->ticks));
}

static const char *why_no_offsets(const struct pi_annotation *annotation,
				  const struct pi_body *body)
{
	if (pi_is_unsampled_leaf(annotation->name))
		return "it stands for CPU time that no sample caught";
	if (pi_body_function(annotation, body)->kind == PI_FUNCTION_KERNEL)
		return "a recording holds no address in the kernel";
	if (pi_names_frame(annotation->scan->labels.names, body->frame)->tier ==
	    PI_TIER_INTERPRETER)
		return "interpreted code has none of its own";
	return "the recording does not say where in this code the ticks were";
}

static void print_problems(const struct listing *listing, const struct code *code)
{
	const struct pi_binary *binary = code->body->binary;
	const char *why_not = pi_decode_why_not(code->record.machine);

	if (binary && !binary->elf)
		print_sentence(listing,
			       "No code or lines without the file that ran (name a copy with "
			       "--binary): ",
			       binary->problem.msg);
	else if (binary && !binary->source)
		print_sentence(listing, "No source lines: ", binary->problem.msg);
	if (!binary && !code->body->code)
		print_sentence(listing, "No code: ",
			       "the recording lacks it; 'record --jit-code all' keeps all that has "
			       "a tick");
	if (code->record.data.size > 0 && why_not)
		fprintf(listing->out, "%s\n", why_not);
}

static bool print_body(struct listing *listing, const struct pi_body *body)
{
	const struct pi_annotation *annotation = listing->annotation;
	struct code code = { .body = body };

	print_title(listing, body);
	if (body->hit_count == 0) {
		print_sentence(listing, "No instructions: ", why_no_offsets(annotation, body));
		return true;
	}

	const struct pi_hit *hits = annotation->hits.items + body->first_hit;
	if (body->binary) {
		code.record.machine = PI_MACHINE;
		code.record.address = pi_body_function(annotation, body)->address;
		if (body->binary->elf)
			code.record.data = pi_binary_code(body->binary, code.record.address,
							  hits[body->hit_count - 1].offset);
	} else if (body->code) {
		code.record = *body->code;
	}
	print_problems(listing, &code);

	bool made = make_rows(&code, hits, hits + body->hit_count);
	if (made) {
		choose_rows(listing, &code);
		print_rows(listing, &code);
	}
	free(code.rows.items);
	return made;
}

static bool is_shown(const struct listing *listing, const struct pi_body *body)
{
	for (size_t i = 0; i < body->hit_count; i++) {
		uint64_t ticks = listing->annotation->hits.items[body->first_hit + i].ticks;
		if (ticks > listing->least_ticks ||
		    (ticks == listing->least_ticks && listing->ties))
			return true;
	}
	return body->hit_count == 0 && body->ticks >= listing->least_ticks;
}

static bool print_bodies(struct listing *listing)
{
	const struct pi_annotation *annotation = listing->annotation;
	uint64_t their_ticks = 0;
	size_t left_out = 0;

	if (!set_bar(listing, false))
		return false;
	for (size_t i = 0; i < annotation->bodies.count && !ferror(listing->out); i++) {
		const struct pi_body *body = &annotation->bodies.items[i];
		if (!is_shown(listing, body)) {
			left_out++;
			their_ticks += body->ticks;
		} else if (!print_body(listing, body)) {
			return false;
		}
	}
	if (left_out > 0) {
		fputc('\n', listing->out);
		print_ticks(listing, their_ticks);
		fprintf(listing->out, "... in %s more %s of the code (-n 0 shows all)\n",
			pi_count_figure(left_out).text, left_out == 1 ? "copy" : "copies");
	}
	return true;
}

int pi_print_annotation(FILE *out, struct pi_annotation *annotation, size_t limit,
			struct pi_err *err)
{
	size_t digits = strlen(pi_count_figure(annotation->ticks).text);
	struct listing listing = { .out = out,
				   .annotation = annotation,
				   .width = (int)PI_MAX(digits, 7),
				   .limit = limit };

	fputc('\n', out);
	pi_print_safe(out, annotation->name);
	if (annotation->ticks == 0) {
		fputs(" has no ticks in its own code; 'pinspect report --tree' shows what it "
		      "calls.\n",
		      out);
		return 0;
	}
	fprintf(out, " has %s tick%s in its own code, %.2f%% of the samples.\n",
		pi_count_figure(annotation->ticks).text, annotation->ticks == 1 ? "" : "s",
		pi_percent(annotation->ticks, annotation->scan->samples));
	return print_lines(&listing) && print_bodies(&listing)
		       ? 0
		       : pi_fail(err, ENOMEM, "out of memory");
}
