/* One line for each distinct stack, as flame graph tools read it. */
#include "read/interchange/export.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/scaler.h"
#include "read/interchange/size_limit.h"

#define FULL_BATCH ((size_t)256 << 10)

/* Each label is escaped once, however many lines it is in. */
struct spellings {
	PI_VECTOR(char) text; /* each followed by ';' */
	PI_VECTOR(size_t) ends;
};

static bool spell_labels(struct spellings *spellings, const struct pi_labels *labels)
{
	if (!pi_vector_extend(&spellings->ends, labels->all.count))
		return false;
	for (uint32_t i = 1; i < labels->all.count; i++) {
		const char *text = pi_label(labels, i)->text;
		size_t length = strlen(text);
		if (!pi_vector_reserve(&spellings->text,
				       spellings->text.count + length * PI_TEXT_GROWTH + 1))
			return false;

		char *out = spellings->text.items + spellings->text.count;
		length = pi_text_escape(out, text, length);
		for (char *at = out; (at = memchr(at, ';', (size_t)(out + length - at)));)
			*at = ':';
		out[length] = ';';
		spellings->ends.items[i] = spellings->text.count += length + 1;
	}
	return true;
}

static uint64_t spelled_size(const void *context, uint32_t label)
{
	const struct spellings *spellings = context;

	return spellings->ends.items[label] - spellings->ends.items[label - 1];
}

struct printer {
	FILE *out;
	unsigned decimals; /* of the values */
	struct spellings spellings;
	PI_VECTOR(uint32_t) path; /* labels, leaf first */
	PI_VECTOR(char) batch;
};

static void flush(struct printer *printer)
{
	if (printer->batch.count > 0)
		fwrite(printer->batch.items, 1, printer->batch.count, printer->out);
	printer->batch.count = 0;
}

static bool append(struct printer *printer, const char *text, size_t length)
{
	if (printer->batch.count >= FULL_BATCH)
		flush(printer);
	if (!pi_vector_reserve(&printer->batch, printer->batch.count + length))
		return false;
	memcpy(printer->batch.items + printer->batch.count, text, length);
	printer->batch.count += length;
	return true;
}

static bool append_value(struct printer *printer, uint64_t value)
{
	uint64_t scale = pi_count_scale(printer->decimals);
	char text[48];
	int length = snprintf(text, sizeof(text), " %" PRIu64, value / scale);

	if (value % scale > 0) {
		length += sprintf(text + length, ".%0*" PRIu64,
				  (int)PI_MIN(printer->decimals, PI_MAX_DECIMALS), value % scale);
		while (text[length - 1] == '0')
			length--;
	}
	text[length++] = '\n';
	return append(printer, text, (size_t)length);
}

static bool print_stack(struct printer *printer, const struct pi_node *nodes, uint32_t leaf)
{
	const size_t *ends = printer->spellings.ends.items;

	printer->path.count = 0;
	for (uint32_t node = leaf; node != 0; node = nodes[node].parent)
		if (!pi_vector_push(&printer->path, nodes[node].label))
			return false;
	for (size_t i = printer->path.count; i-- > 0;) {
		uint32_t label = printer->path.items[i];
		if (!append(printer, printer->spellings.text.items + ends[label - 1],
			    ends[label] - ends[label - 1] - (i == 0)))
			return false;
	}
	return append_value(printer, nodes[leaf].self);
}

int pi_write_collapsed(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
		       struct pi_err *err)
{
	struct printer printer = { .out = out,
				   .decimals = scan->event ? scan->event->event.decimals : 0 };
	bool done = spell_labels(&printer.spellings, &scan->labels);
	int rc = done ? pi_check_tree_size(scan, tree, spelled_size, &printer.spellings, err) : 0;

	for (uint32_t i = 1; done && rc == 0 && i < tree->nodes.count && !ferror_unlocked(out); i++)
		if (tree->nodes.items[i].self > 0)
			done = print_stack(&printer, tree->nodes.items, i);
	flush(&printer);
	free(printer.spellings.text.items);
	free(printer.spellings.ends.items);
	free(printer.path.items);
	free(printer.batch.items);
	return done ? rc : pi_fail(err, ENOMEM, "out of memory");
}
