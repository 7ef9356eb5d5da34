/* Reads the metadata event: a table of strings, and a tree of elements that refer to it. */
#include "read/interchange/jfr/values.h"

#define DEEPEST 8
#define MOST_CLASSES 65536
#define MOST_FIELDS 4096

enum attribute {
	NAME,
	ID,
	CLASS,
	CONSTANT_POOL,
	DIMENSION,
	ATTRIBUTES
};

struct parser {
	struct pi_jfr_chunk *chunk;
	struct pi_cursor body;
	PI_VECTOR(const char *) strings;
};

static const char *take_word(struct parser *parser)
{
	uint64_t index = pi_jfr_integer(&parser->body);

	if (index < parser->strings.count)
		return parser->strings.items[index];
	pi_cursor_fail(&parser->body);
	return "";
}

static bool is_among(const char *name, const char *names)
{
	for (size_t length = strlen(name); names; names = strchr(names, '|')) {
		names += *names == '|';
		if (strncmp(names, name, length) == 0 && (!names[length] || names[length] == '|'))
			return true;
	}
	return false;
}

static uint8_t form_of(const char *name)
{
	return is_among(name, "long|int|short|char")   ? PI_JFR_INTEGER
	       : is_among(name, "boolean|byte")	       ? PI_JFR_BYTE
	       : strcmp(name, "java.lang.String") == 0 ? PI_JFR_TEXT
	       : strcmp(name, "float") == 0	       ? PI_JFR_FLOAT
	       : strcmp(name, "double") == 0	       ? PI_JFR_DOUBLE
						       : PI_JFR_STRUCT;
}

static struct pi_jfr_class *add_class(struct parser *parser, const char *const *values,
				      uint64_t children)
{
	struct pi_jfr_chunk *chunk = parser->chunk;
	uint64_t id = strtoull(values[ID], NULL, 10);
	struct pi_jfr_class *class =
		children <= PI_MIN(MOST_FIELDS, parser->body.left) &&
				chunk->classes.count < MOST_CLASSES
			? pi_arena_alloc(&chunk->arena,
					 sizeof(*class) + children * sizeof(*class->fields))
			: NULL;
	struct pi_map_slot *slot = class ? pi_map_put(&chunk->classes, id + 1) : NULL;

	if (!slot) {
		pi_cursor_fail(&parser->body);
		return NULL;
	}
	*class = (struct pi_jfr_class){ values[NAME], id, form_of(values[NAME]),
					.fields = (struct pi_jfr_field *)(class + 1) };
	if (class->form == PI_JFR_TEXT)
		chunk->strings = class;
	return slot->pointer = class;
}

static void add_field(struct pi_jfr_class *class, const char *const *values)
{
	static const char *const names[] = {
#define X(role, names) names,
		PI_JFR_FIELDS(X)
#undef X
	};
	struct pi_jfr_field *field = &class->fields[class->field_count++];

	*field = (struct pi_jfr_field){ .class_id = strtoull(values[CLASS], NULL, 10),
					.is_constant = strcmp(values[CONSTANT_POOL], "true") == 0,
					.is_array = strcmp(values[DIMENSION], "1") == 0 };
	while (field->role < PI_JFR_ROLES &&
	       (class->by_role[field->role] || !is_among(values[NAME], names[field->role])))
		field->role++;
	if (field->role < PI_JFR_ROLES)
		class->by_role[field->role] = field;
}

static void read_element(struct parser *parser, struct pi_jfr_class *parent, unsigned depth)
{
	static const char *const keys[] = { "name", "id", "class", "constantPool", "dimension" };
	const char *element = take_word(parser), *values[ATTRIBUTES] = { "", "", "", "", "" };

	for (uint64_t left = pi_jfr_integer(&parser->body); left > 0 && !parser->body.failed;
	     left--) {
		const char *key = take_word(parser), *value = take_word(parser);

		for (size_t i = 0; i < ATTRIBUTES; i++)
			values[i] = strcmp(key, keys[i]) == 0 ? value : values[i];
	}

	uint64_t children = pi_jfr_integer(&parser->body);
	struct pi_jfr_class *class =
		strcmp(element, "class") == 0 ? add_class(parser, values, children) : NULL;
	if (parent && strcmp(element, "field") == 0)
		add_field(parent, values);
	if (depth > DEEPEST)
		pi_cursor_fail(&parser->body);
	for (; children > 0 && !parser->body.failed; children--)
		read_element(parser, class, depth + 1);
}

static void link_fields(struct pi_jfr_chunk *chunk)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&chunk->classes, slot));) {
		struct pi_jfr_class *class = slot->pointer;

		class->has_only_varints = class->form == PI_JFR_STRUCT && class->field_count > 0;
		for (struct pi_jfr_field *field = class->fields;
		     field < class->fields + class->field_count; field++) {
			field->class = pi_map_get(&chunk->classes, field->class_id + 1);
			field->is_varint = !field->is_array &&
					   (field->is_constant ||
					    (field->class && field->class->form == PI_JFR_INTEGER));
			class->has_only_varints &= field->is_varint;
		}
	}
}

bool pi_jfr_read_metadata(struct pi_jfr_chunk *chunk, struct pi_cursor body)
{
	struct parser parser = { .chunk = chunk, .body = body };
	PI_LOCAL_BUFFER(text);

	/* Its time, its duration and its id. */
	for (int i = 0; i < 3; i++)
		pi_jfr_integer(&parser.body);
	for (uint64_t left = pi_jfr_integer(&parser.body); left > 0 && !parser.body.failed;
	     left--) {
		text.count = 0;
		pi_jfr_take_string(chunk, &parser.body, &text);

		const char *copy = text.failed ? NULL
					       : pi_arena_string(&chunk->arena, (char *)text.items,
								 text.count);
		if (!copy || !pi_vector_push(&parser.strings, copy))
			pi_cursor_fail(&parser.body);
	}
	read_element(&parser, NULL, 0);
	link_fields(chunk);
	free(parser.strings.items);
	return !parser.body.failed;
}
