#include "read/views/profile/data_report.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "format/fields.h"
#include "read/text/figures.h"
#include "read/text/json.h"

struct writer {
	struct pi_json json;
	enum pi_report_format format;
	const struct pi_scan *scan;
	const char *separator;
	bool is_head; /* of CSV, which has the keys in place of the values */
};

static void put_cell(struct writer *writer, const char *text)
{
	fprintf(writer->json.out, "%s%s", writer->separator, text);
	writer->separator = ",";
}

static void put_text(struct writer *writer, const char *key, const char *text)
{
	FILE *out = writer->json.out;
	PI_LOCAL_BUFFER(safe);

	if (writer->format == PI_REPORT_JSON) {
		pi_json_string(&writer->json, key, text);
		return;
	}
	put_cell(writer, writer->is_head ? key : "");

	char *room = writer->is_head || !*text
			     ? NULL
			     : (char *)pi_buffer_grow(&safe, strlen(text) * PI_TEXT_GROWTH);
	if (!room)
		return;
	/* A spreadsheet would run a cell that starts like a formula, even in quotes. */
	fputs(text[strspn(text, " ")] && strchr("=+-@", text[strspn(text, " ")]) ? "\"'" : "\"",
	      out);
	for (const char *end = room + pi_text_escape(room, text, strlen(text)); room < end; room++)
		fwrite(*room == '"' ? "\"\"" : room, 1, *room == '"' ? 2 : 1, out);
	fputc('"', out);
}

static void put_number(struct writer *writer, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	if (writer->format == PI_REPORT_JSON)
		pi_json_number(&writer->json, key, value);
	else
		put_cell(writer, writer->is_head ? key : text);
}

static void put_share(struct writer *writer, const char *key, uint64_t value)
{
	double percent = pi_percent(value, writer->scan->total);
	char text[32];

	snprintf(text, sizeof(text), "%.4f", percent);
	if (writer->format == PI_REPORT_JSON)
		pi_json_real(&writer->json, key, percent, 4);
	else
		put_cell(writer, writer->is_head ? key : text);
}

static void begin_row(struct writer *writer, uint32_t id, uint64_t self, uint64_t total)
{
	const struct pi_label *label = id ? pi_label(&writer->scan->labels, id)
					  : &(struct pi_label){ .text = "", .module = "" };

	writer->separator = "";
	if (writer->format == PI_REPORT_JSON)
		pi_json_open(&writer->json, NULL, '{');
	put_text(writer, "name", label->text);
	put_text(writer, "module", label->module);
	put_text(writer, "kind", pi_label_kind_name(label->kind));
	put_number(writer, "self", self);
	put_number(writer, "total", total);
	put_share(writer, "self_percent", self);
	put_share(writer, "total_percent", total);
}

static void end_row(struct writer *writer)
{
	if (writer->format == PI_REPORT_JSON)
		pi_json_close(&writer->json, '}');
	else
		fputc('\n', writer->json.out);
	writer->is_head = false;
}

static struct writer begin(FILE *out, enum pi_report_format format, const struct pi_scan *scan)
{
	struct writer writer = { { .out = out }, format, scan, "", format == PI_REPORT_CSV };

	if (format == PI_REPORT_CSV)
		return writer;
	pi_json_open(&writer.json, NULL, '{');
	pi_json_string(&writer.json, "event", scan->event ? scan->event->event.name : "");
	pi_json_string(&writer.json, "metric", pi_metric_names[scan->query.metric]);
	pi_json_number(&writer.json, "samples", scan->samples);
	pi_json_number(&writer.json, "total", scan->total);
	pi_json_open(&writer.json, "rows", '[');
	return writer;
}

static void end(struct writer *writer)
{
	if (writer->format == PI_REPORT_CSV)
		return;
	pi_json_close(&writer->json, ']');
	pi_json_close(&writer->json, '}');
	fputc('\n', writer->json.out);
}

static void put_flat_row(struct writer *writer, const struct pi_row *row,
			 const struct pi_split *split)
{
	const struct pi_scan *scan = writer->scan;

	begin_row(writer, row->label, row->self, row->total);
	if (scan->query.grouping)
		put_text(writer, "group",
			 row->group ? pi_label(&scan->labels, row->group)->text : "");
	for (unsigned state = 0; pi_has_states(scan->event) && state <= PI_STATE_STOPPED; state++)
		put_number(writer, pi_state_name(state), split ? split->states[state] : 0);
	end_row(writer);
}

void pi_write_flat(FILE *out, enum pi_report_format format, const struct pi_scan *scan,
		   const struct pi_flat *flat, size_t limit)
{
	struct writer writer = begin(out, format, scan);

	if (writer.is_head)
		put_flat_row(&writer, &(struct pi_row){ 0 }, NULL);
	for (size_t i = 0, count = 0; i < flat->rows.count; i++) {
		const struct pi_row *row = &flat->rows.items[i];

		count = row->label == row->group ? 0 : count + 1;
		if (!limit || count <= limit)
			put_flat_row(&writer, row,
				     flat->splits.count ? &flat->splits.items[row->split] : NULL);
	}
	end(&writer);
}

void pi_write_pruned_tree(FILE *out, enum pi_report_format format, const struct pi_scan *scan,
			  const struct pi_tree *tree, const struct pi_pruned_tree *pruned)
{
	struct writer writer = begin(out, format, scan);

	/* The root's row serves as the head. */
	for (size_t i = !writer.is_head; i < pruned->count; i++) {
		const struct pi_branch *branch = &pruned->branches[i];
		const struct pi_node *node = &tree->nodes.items[branch->node];

		begin_row(&writer, node->label, node->self, branch->total);
		put_number(&writer, "depth", branch->depth);
		end_row(&writer);
	}
	end(&writer);
}
