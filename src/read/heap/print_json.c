#include <inttypes.h>

#include "read/heap/print.h"
#include "read/text/json.h"

static void write_step(struct pi_json *json, const struct pi_heap_step *step, bool is_root)
{
	char id[24];

	pi_json_open(json, NULL, '{');
	if (step->field)
		pi_json_string(json, "field", step->field);
	else if (!is_root)
		pi_json_number(json, "index", step->index);
	snprintf(id, sizeof(id), "0x%" PRIx64, step->id);
	pi_json_string(json, "id", id);
	pi_json_string(json, "class", step->name);
	pi_json_bool(json, "is_class", step->is_class);
	if (step->is_array)
		pi_json_number(json, "length", step->length);
	pi_json_close(json, '}');
}

static void open_row(struct pi_json *json, const struct pi_heap_row *row)
{
	pi_json_open(json, NULL, '{');
	pi_json_string(json, "class", row->name);
	pi_json_number(json, "objects", row->count);
	pi_json_number(json, "bytes", row->bytes);
}

static void write_finding(struct pi_json *json, const struct pi_heap_finding *finding)
{
	pi_json_open(json, NULL, '{');
	pi_json_number(json, "objects", finding->count);
	pi_json_number(json, "retained", finding->retained);
	if (finding->was_found)
		pi_json_signed(json, "retained_growth", finding->growth);
	pi_json_open(json, "contents", '[');
	for (int i = 0; i < PI_HEAP_CONTENTS && finding->contents[i].count; i++) {
		open_row(json, &finding->contents[i]);
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
	pi_json_string(json, "root", finding->root.kind);
	if (finding->root.method) {
		pi_json_string(json, "root_class", finding->root.class_name);
		pi_json_string(json, "root_method", finding->root.method);
	}
	pi_json_open(json, "path", '[');
	for (uint32_t i = 0; i < finding->step_count; i++)
		write_step(json, &finding->steps[i], i == 0);
	pi_json_close(json, ']');
	pi_json_number(json, "steps_left_out", finding->steps_left_out);
	pi_json_close(json, '}');
}

static void write_row(struct pi_json *json, const struct pi_heap_row *row, bool with_growth)
{
	open_row(json, row);
	pi_json_number(json, "retained", row->retained);
	if (with_growth) {
		pi_json_signed(json, "objects_growth", row->count_growth);
		pi_json_signed(json, "bytes_growth", row->bytes_growth);
		pi_json_signed(json, "retained_growth", row->retained_growth);
	}
	pi_json_close(json, '}');
}

void pi_heap_write_json(FILE *out, const struct pi_heap_analysis *analysis,
			struct pi_heap_limits limits)
{
	struct pi_json json = { .out = out };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "time_ms", analysis->time_ms);
	pi_json_bool(&json, "layout_known", analysis->layout.is_known);
	pi_json_number(&json, "objects", analysis->count);
	pi_json_number(&json, "bytes", analysis->bytes);
	pi_json_number(&json, "reachable_objects", analysis->reached_count);
	pi_json_number(&json, "reachable_bytes", analysis->reached_bytes);
	if (analysis->is_compared) {
		pi_json_signed(&json, "objects_growth", analysis->count_growth);
		pi_json_signed(&json, "bytes_growth", analysis->bytes_growth);
	}
	pi_json_open(&json, "findings", '[');
	for (size_t i = 0; i < PI_MIN(limits.findings, analysis->findings.count); i++)
		write_finding(&json, &analysis->findings.items[i]);
	pi_json_close(&json, ']');
	pi_json_open(&json, "classes", '[');
	for (size_t i = 0; i < PI_MIN(limits.rows, analysis->rows.count); i++)
		write_row(&json, &analysis->rows.items[i], analysis->is_compared);
	pi_json_close(&json, ']');
	pi_json_close(&json, '}');
	fputc('\n', out);
}
