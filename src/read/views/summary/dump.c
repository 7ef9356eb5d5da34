#include "read/views/summary/dump.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/fields.h"
#include "read/query/labels.h"
#include "read/text/json.h"

struct frame_view {
	const struct pi_frame *frame;
	const struct pi_function *function;
	const char *name, *symbol, *module, *file, *build_id;
};

static bool view_frame(struct pi_labels *labels, uint32_t id, struct frame_view *view)
{
	const struct pi_names *names = labels->names;

	view->frame = pi_names_frame(names, id);
	view->function = pi_names_function(names, view->frame->function);
	view->name = pi_function_name(labels, view->frame->function);
	view->symbol = pi_names_string(names, view->function->name);

	const struct pi_module *module = pi_names_module(names, view->function->module);
	view->file = pi_names_string(names, view->frame->file);
	view->module = pi_names_string(names, module->path);
	view->build_id = pi_names_string(names, module->build_id);
	return view->name != NULL;
}

static void print_json_frame(struct pi_json *json, const struct frame_view *view)
{
	const struct pi_frame *frame = view->frame;
	bool java = view->function->kind == PI_FUNCTION_JAVA;

	pi_json_open(json, NULL, '{');
	pi_json_string(json, "name", view->name);
	pi_json_string(json, "kind", pi_function_kind_name(view->function->kind));
	if (frame->line)
		pi_json_string(json, "file", view->file);
	if (frame->line || (java && frame->position))
		pi_json_number(json, "line", frame->line ?: frame->position);
	else
		pi_json_null(json, "line");
	if (frame->tier != PI_TIER_NONE)
		pi_json_string(json, "tier", pi_tier_name(frame->tier));
	else
		pi_json_null(json, "tier");
	pi_json_bool(json, "inlined", frame->inlined);
	pi_json_bool(json, "osr", frame->osr);
	if (*view->module)
		pi_json_string(json, "module", view->module);
	else
		pi_json_null(json, "module");
	if (*view->build_id)
		pi_json_string(json, "build_id", view->build_id);
	if (!java) {
		pi_json_string(json, "symbol", view->symbol);
		pi_json_number(json, "address", view->function->address);
		pi_json_number(json, "offset", frame->position);
	}
	pi_json_close(json, '}');
}

/* A counter's value is stored as bits. */
static void print_number(struct pi_json *json, const struct pi_record *record,
			 const struct pi_field *field)
{
	uint64_t bits = pi_field_number(record, field);

	if (record->type == PI_RECORD_COUNTER)
		pi_json_in_form(json, field->name, record->counter.form, bits);
	else
		pi_json_number(json, field->name, bits);
}

static void print_json_field(struct pi_json *json, const struct pi_names *names,
			     const struct pi_record *record, const struct pi_field *field)
{
	switch (field->type) {
	case PI_FIELD_NAME:
		pi_json_string(json, field->name,
			       pi_names_string(names, (uint32_t)pi_field_number(record, field)));
		break;
	case PI_FIELD_OPTIONAL:
	case PI_FIELD_NUMBER:
		print_number(json, record, field);
		break;
	case PI_FIELD_SIGNED:
		pi_json_signed(json, field->name, (int32_t)pi_field_number(record, field));
		break;
	case PI_FIELD_FLAG:
		pi_json_bool(json, field->name, pi_field_number(record, field) != 0);
		break;
	case PI_FIELD_ENUM:
		pi_json_string(json, field->name, pi_field_value_name(record, field));
		break;
	case PI_FIELD_TEXT:
		pi_json_string(json, field->name, pi_field_text(record, field));
		break;
	case PI_FIELD_BYTES:
		pi_json_hex(json, field->name, pi_field_bytes(record, field).bytes,
			    pi_field_bytes(record, field).size);
		break;
	}
}

static bool print_json(FILE *out, struct pi_labels *labels, const struct pi_record *record)
{
	const struct pi_record_layout *layout = pi_record_layout(record->type);
	struct pi_json json = { .out = out };

	pi_json_open(&json, NULL, '{');
	pi_json_string(&json, "type", layout->name);
	pi_json_number(&json, "time_ns", record->time_ns);
	pi_json_number(&json, "pid", record->pid);
	pi_json_number(&json, "tid", record->tid);
	for (size_t i = 0; i < layout->count; i++)
		if (pi_field_is_shown(record, &layout->fields[i]))
			print_json_field(&json, labels->names, record, &layout->fields[i]);
	if (record->type == PI_RECORD_SAMPLE) {
		pi_json_open(&json, "frames", '[');
		for (uint32_t i = 0; i < record->sample.depth; i++) {
			struct frame_view view;
			if (!view_frame(labels, record->sample.frames[i], &view))
				return false;
			print_json_frame(&json, &view);
		}
		pi_json_close(&json, ']');
	}
	pi_json_close(&json, '}');
	fputc('\n', out);
	return true;
}

static void print_text_frame(FILE *out, const struct frame_view *view)
{
	const struct pi_frame *frame = view->frame;

	fputs("    ", out);
	pi_print_safe(out, view->name);
	if (frame->position && view->function->kind == PI_FUNCTION_JAVA)
		fprintf(out, ":%" PRIu32, frame->position);
	else if (frame->position)
		fprintf(out, "+0x%" PRIx32, frame->position);
	if (frame->line) {
		fputs(" at ", out);
		pi_print_safe(out, view->file);
		fprintf(out, ":%" PRIu32, frame->line);
	}
	fprintf(out, " [%s%s%s]%s",
		frame->tier ? pi_tier_name(frame->tier)
			    : pi_function_kind_name(view->function->kind),
		frame->osr ? " osr" : "", frame->inlined ? " inlined" : "",
		*view->module ? " " : "");
	pi_print_safe(out, view->module);
	fputc('\n', out);
}

static bool print_text(FILE *out, struct pi_labels *labels, const struct pi_record *record)
{
	const struct pi_record_layout *layout = pi_record_layout(record->type);

	fprintf(out, "%" PRIu64 ".%09" PRIu64 " %" PRIu32 "/%" PRIu32 " %s",
		record->time_ns / PI_SECOND, record->time_ns % PI_SECOND, record->pid, record->tid,
		layout->name);
	for (size_t i = 0; i < layout->count; i++) {
		struct pi_field value = layout->fields[i];
		if (!pi_field_is_shown(record, &value))
			continue;
		fprintf(out, " %s=", value.name);
		value.name = NULL;
		if (value.type == PI_FIELD_ENUM)
			fputs(pi_field_value_name(record, &value), out);
		else
			print_json_field(&(struct pi_json){ .out = out }, labels->names, record,
					 &value);
	}
	fputc('\n', out);
	for (uint32_t i = 0; record->type == PI_RECORD_SAMPLE && i < record->sample.depth; i++) {
		struct frame_view view;
		if (!view_frame(labels, record->sample.frames[i], &view))
			return false;
		print_text_frame(out, &view);
	}
	return true;
}

/* Other records refer to definitions, so those are shown whenever they were written. */
static bool is_definition(enum pi_record_type type)
{
	return type == PI_RECORD_SESSION || type == PI_RECORD_EVENT || type == PI_RECORD_PROCESS ||
	       type == PI_RECORD_THREAD || type == PI_RECORD_CODE || type == PI_RECORD_BLOCK ||
	       type == PI_RECORD_CALL_METHOD;
}

int pi_write_dump(FILE *out, struct pi_scan *scan, bool as_json, struct pi_err *err)
{
	struct pi_labels labels = { .names = pi_reader_names(scan->reader) };
	const struct pi_record *record = &scan->entry.record;
	bool all = !pi_period_is_set(&scan->query.period);
	uint64_t start_ns = 0;
	int rc = 0;

	while (rc >= 0 && !ferror(out) &&
	       (rc = pi_reader_next(scan->reader, &scan->entry, err)) > 0) {
		start_ns = start_ns ?: record->time_ns;
		if ((all || is_definition(record->type) ||
		     pi_query_has_time(&scan->query,
				       record->time_ns - PI_MIN(record->time_ns, start_ns))) &&
		    !(as_json ? print_json : print_text)(out, &labels, record))
			rc = pi_fail(err, ENOMEM, "out of memory, or more than 1 GB of names");
	}
	pi_labels_clear(&labels);
	return PI_MIN(rc, 0);
}
