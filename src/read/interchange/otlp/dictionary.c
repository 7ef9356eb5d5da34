#include "read/interchange/otlp/dictionary.h"

#include "read/interchange/otlp/traces.h"
#include "read/interchange/protobuf.h"

#define SPAN_ID_SIZE 8

enum {
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES = 5,
	LOCATION_MAPPING = 1,
	LOCATION_ADDRESS = 2,
	LOCATION_LINES = 3,
	LOCATION_ATTRIBUTES = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 1,
	FUNCTION_FILE = 3,
	LINK_TRACE = 1,
	LINK_SPAN = 2,
	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_INTEGER = 3,
	STACK_LOCATIONS = 1,
};

/* Takes the entry that has been encoded, and empties that. */
static uint64_t add(struct pi_otlp_dictionary *dictionary, enum pi_otlp_table table)
{
	struct pi_tally *tally = &dictionary->tables[table];
	struct pi_sum *sum = pi_tally_add(tally, dictionary->entry.items ?: (const void *)"",
					  dictionary->entry.count, 0);

	dictionary->failed |= !sum || dictionary->entry.failed;
	dictionary->entry.count = 0;
	return sum ? (uint64_t)(sum - tally->sums.items) : 0;
}

uint64_t pi_otlp_link(struct pi_otlp_dictionary *dictionary, const uint8_t *trace_id)
{
	pi_proto_bytes(&dictionary->entry, LINK_TRACE, trace_id, PI_TRACE_ID_SIZE);
	pi_proto_bytes(&dictionary->entry, LINK_SPAN, (uint8_t[SPAN_ID_SIZE]){ 0 }, SPAN_ID_SIZE);
	return add(dictionary, PI_OTLP_LINKS);
}

void pi_otlp_begin(struct pi_otlp_dictionary *dictionary)
{
	for (enum pi_otlp_table table = 0; table < PI_OTLP_TABLES; table++)
		if (table != PI_OTLP_LINKS)
			add(dictionary, table);
	pi_otlp_link(dictionary, (uint8_t[PI_TRACE_ID_SIZE]){ 0 });
}

uint64_t pi_otlp_string(struct pi_otlp_dictionary *dictionary, const char *text)
{
	size_t length = strlen(text);
	char *room = (char *)pi_buffer_grow(&dictionary->entry, length * PI_TEXT_GROWTH);

	dictionary->entry.count = room ? pi_text_escape(room, text, length) : 0;
	return add(dictionary, PI_OTLP_STRINGS);
}

void pi_otlp_put_value(struct pi_buffer *out, unsigned field, const char *text, uint64_t number)
{
	size_t start = pi_proto_begin(out, field);

	if (text)
		pi_proto_string(out, VALUE_STRING, text);
	else
		pi_proto_number(out, VALUE_INTEGER, number);
	pi_proto_end(out, start);
}

uint64_t pi_otlp_attribute(struct pi_otlp_dictionary *dictionary, const char *key, const char *text,
			   uint64_t number)
{
	pi_proto_number(&dictionary->entry, ATTRIBUTE_KEY, pi_otlp_string(dictionary, key));
	pi_otlp_put_value(&dictionary->entry, ATTRIBUTE_VALUE, text, number);
	return add(dictionary, PI_OTLP_ATTRIBUTES);
}

static uint64_t add_mapping(struct pi_otlp_dictionary *dictionary, const struct pi_names *names,
			    const struct pi_module *module)
{
	uint64_t file = pi_otlp_string(dictionary, pi_names_string(names, module->path));

	if (module->build_id)
		pi_proto_number(&dictionary->entry, MAPPING_ATTRIBUTES,
				pi_otlp_attribute(dictionary, "process.executable.build_id.gnu",
						  pi_names_string(names, module->build_id), 0));
	if (file)
		pi_proto_number(&dictionary->entry, MAPPING_FILE, file);
	return add(dictionary, PI_OTLP_MAPPINGS);
}

static uint64_t add_location(struct pi_otlp_dictionary *dictionary, const struct pi_labels *labels,
			     uint32_t key)
{
	const struct pi_names *names = labels->names;
	const struct pi_frame *frame = pi_names_frame(names, key & PI_KEY_LABEL ? 0 : key);
	const struct pi_function *function = pi_names_function(names, frame->function);
	struct pi_buffer *entry = &dictionary->entry;
	bool is_java = function->kind == PI_FUNCTION_JAVA;
	uint64_t mapping = add_mapping(dictionary, names, pi_names_module(names, function->module));
	uint64_t type = pi_otlp_attribute(dictionary, "profile.frame.type",
					  is_java				 ? "jvm"
					  : function->kind == PI_FUNCTION_KERNEL ? "kernel"
										 : "native",
					  0);
	uint64_t name = pi_otlp_string(dictionary, pi_key_label(labels, key)->text);
	uint64_t file = pi_otlp_string(dictionary, pi_names_string(names, frame->file));

	pi_proto_number(entry, FUNCTION_NAME, name);
	pi_proto_number(entry, FUNCTION_FILE, file);

	uint64_t named = add(dictionary, PI_OTLP_FUNCTIONS);
	pi_proto_number(entry, LOCATION_MAPPING, mapping);
	pi_proto_number(entry, LOCATION_ADDRESS, mapping ? function->address + frame->position : 0);

	size_t line = pi_proto_begin(entry, LOCATION_LINES);
	pi_proto_number(entry, LINE_FUNCTION, named);
	pi_proto_number(entry, LINE_NUMBER, is_java ? frame->position : frame->line);
	pi_proto_end(entry, line);
	pi_proto_number(entry, LOCATION_ATTRIBUTES, type);
	return add(dictionary, PI_OTLP_LOCATIONS);
}

uint64_t pi_otlp_stack(struct pi_otlp_dictionary *dictionary, const struct pi_labels *labels,
		       const struct pi_tree *tree, uint32_t node)
{
	for (dictionary->list.count = 0; node != 0; node = tree->nodes.items[node].parent) {
		uint32_t key = tree->nodes.items[node].label;
		struct pi_map_slot *slot = pi_map_put(&dictionary->locations, key);

		dictionary->failed |= !slot || dictionary->list.failed;
		if (slot)
			pi_buffer_varint(
				&dictionary->list,
				slot->number
					?: (slot->number = add_location(dictionary, labels, key)));
	}
	pi_proto_bytes(&dictionary->entry, STACK_LOCATIONS, dictionary->list.items,
		       dictionary->list.count);
	return add(dictionary, PI_OTLP_STACKS);
}

void pi_otlp_put_dictionary(struct pi_buffer *out, unsigned field,
			    const struct pi_otlp_dictionary *dictionary)
{
	size_t start = pi_proto_begin(out, field);

	for (enum pi_otlp_table table = 0; table < PI_OTLP_TABLES; table++)
		for (size_t i = 0; i < dictionary->tables[table].sums.count; i++)
			pi_proto_bytes(out, table + 1, dictionary->tables[table].sums.items[i].key,
				       dictionary->tables[table].sums.items[i].size);
	pi_proto_end(out, start);
	out->failed |= dictionary->failed;
}

void pi_otlp_clear(struct pi_otlp_dictionary *dictionary)
{
	for (enum pi_otlp_table table = 0; table < PI_OTLP_TABLES; table++)
		pi_tally_clear(&dictionary->tables[table]);
	pi_buffer_clear(&dictionary->entry);
	pi_buffer_clear(&dictionary->list);
	pi_map_clear(&dictionary->locations);
}
