#include "read/interchange/jfr/values.h"

#define DEEPEST 16
#define LONGEST_TEXT (64 << 10)
#define HIGH_BITS 0x8080808080808080

enum string_tag {
	POOLED = 2,
	UTF8,
	UTF16,
	LATIN1
};

static struct pi_cursor cursor_at(const struct pi_jfr_chunk *chunk, uint64_t offset)
{
	return offset ? pi_cursor(chunk->bytes.items + offset, chunk->bytes.count - offset)
		      : (struct pi_cursor){ .failed = true };
}

static uint64_t find_constant(const struct pi_jfr_class *class, uint64_t key)
{
	const struct pi_map_slot *slot = class ? pi_map_find(&class->pool, key + 1) : NULL;

	return slot ? slot->number : 0;
}

/* A value can take no bytes, or be used many times, so its size does not bound the work. */
static bool spend(struct pi_jfr_chunk *chunk, struct pi_cursor *cursor, uint64_t work)
{
	if (work > chunk->work_left) {
		chunk->is_damaged = true;
		pi_cursor_fail(cursor);
	}
	chunk->work_left -= PI_MIN(work, chunk->work_left);
	return !cursor->failed;
}

static void skip_string(struct pi_jfr_chunk *chunk, struct pi_cursor *cursor)
{
	uint8_t tag = pi_cursor_u8(cursor);
	uint64_t count = tag >= POOLED ? pi_jfr_integer(cursor) : 0;

	if (tag == UTF8 || tag == LATIN1)
		pi_cursor_take(cursor, count);
	else if (tag > LATIN1)
		pi_cursor_fail(cursor);
	while (tag == UTF16 && count-- > 0 && spend(chunk, cursor, 1))
		pi_jfr_integer(cursor);
}

static void skip_field(struct pi_jfr_chunk *chunk, const struct pi_jfr_field *field,
		       struct pi_cursor *cursor, unsigned depth);

static void skip_value(struct pi_jfr_chunk *chunk, const struct pi_jfr_class *class,
		       struct pi_cursor *cursor, unsigned depth)
{
	if (!class || depth > DEEPEST)
		pi_cursor_fail(cursor);
	else if (class->form == PI_JFR_INTEGER)
		pi_jfr_integer(cursor);
	else if (class->form == PI_JFR_TEXT)
		skip_string(chunk, cursor);
	else if (class->form != PI_JFR_STRUCT)
		pi_cursor_take(cursor, class->form == PI_JFR_BYTE    ? 1
				       : class->form == PI_JFR_FLOAT ? 4
								     : 8);
	else
		spend(chunk, cursor, class->field_count + 1);
	for (size_t i = 0;
	     !cursor->failed && class->form == PI_JFR_STRUCT && i < class->field_count; i++) {
		if (class->fields[i].is_varint)
			pi_jfr_integer(cursor);
		else
			skip_field(chunk, &class->fields[i], cursor, depth + 1);
	}
}

/* The high bit of each of eight bytes that ends a varint. */
static uint64_t ends_at(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return ~word & HIGH_BITS;
}

static void skip_varints(struct pi_cursor *cursor, uint64_t count)
{
	while (count >= 8 && cursor->left >= 9) {
		uint64_t ends = ends_at(cursor->at);
		size_t size = ends ? 8 - (size_t)__builtin_clzll(ends) / 8 : 9;

		count -= ends ? (ends >> 7) * (HIGH_BITS >> 7) >> 56 : 1;
		cursor->at += size;
		cursor->left -= size;
	}
	while (count-- > 0 && !cursor->failed)
		pi_jfr_integer(cursor);
}

size_t pi_jfr_peek(const struct pi_jfr_class *class, const struct pi_cursor *body,
		   unsigned __int128 *bytes)
{
	if (!class->has_only_varints || body->left < sizeof(*bytes))
		return 0;

	/* A varint of nine bytes may make this take too many, which costs only hits. */
	unsigned __int128 ends = (unsigned __int128)ends_at(body->at + 8) << 64 | ends_at(body->at);
	for (size_t i = 1; i < class->field_count && ends; i++)
		ends &= ends - 1;
	memcpy(bytes, body->at, sizeof(*bytes));
	*bytes &= ends ^ (ends - 1);
	return !ends		? 0
	       : (uint64_t)ends ? (size_t)__builtin_ctzll((uint64_t)ends) / 8 + 1
				: (size_t)__builtin_ctzll((uint64_t)(ends >> 64)) / 8 + 9;
}

static void skip_field(struct pi_jfr_chunk *chunk, const struct pi_jfr_field *field,
		       struct pi_cursor *cursor, unsigned depth)
{
	if (field->is_array && !field->is_constant && field->class &&
	    field->class->has_only_varints) {
		uint64_t count = pi_jfr_integer(cursor);

		count = PI_MIN(count, UINT32_MAX) * field->class->field_count;
		if (spend(chunk, cursor, count))
			skip_varints(cursor, count);
		return;
	}
	for (uint64_t count = field->is_array ? pi_jfr_integer(cursor) : 1;
	     count > 0 && spend(chunk, cursor, 1); count--)
		if (field->is_constant)
			pi_jfr_integer(cursor);
		else
			skip_value(chunk, field->class, cursor, depth);
}

void pi_jfr_skip(struct pi_jfr_chunk *chunk, const struct pi_jfr_class *class,
		 struct pi_cursor *cursor)
{
	skip_value(chunk, class, cursor, 0);
}

bool pi_jfr_decode(struct pi_jfr_chunk *chunk, const struct pi_jfr_class *class,
		   struct pi_cursor *body, struct pi_jfr_object *object)
{
	spend(chunk, body, class->field_count + 1);
	for (const struct pi_jfr_field *field = class->fields;
	     field < class->fields + class->field_count && !body->failed; field++) {
		if (field->is_varint) {
			object->values[field->role] = pi_jfr_integer(body);
		} else if (!field->is_array && field->class && field->class->form == PI_JFR_BYTE) {
			object->values[field->role] = pi_cursor_u8(body);
		} else {
			object->values[field->role] = (uint64_t)(body->at - chunk->bytes.items);
			skip_field(chunk, field, body, 0);
		}
	}
	object->class = body->failed ? NULL : class;
	return !body->failed;
}

/* Where the value of a field that is no number begins, or 0. */
static uint64_t offset_of(const struct pi_jfr_field *field, uint64_t value)
{
	if (!field || field->is_array || !field->class ||
	    (field->class->form != PI_JFR_STRUCT && field->class->form != PI_JFR_TEXT))
		return 0;
	return field->is_constant ? find_constant(field->class, value) : value;
}

static const struct pi_jfr_field *field_of(const struct pi_jfr_object *object,
					   enum pi_jfr_role role)
{
	return object->class ? object->class->by_role[role] : NULL;
}

struct pi_jfr_object pi_jfr_member(struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
				   enum pi_jfr_role role)
{
	const struct pi_jfr_field *field = field_of(object, role);
	struct pi_cursor cursor = cursor_at(chunk, offset_of(field, pi_jfr_number(object, role)));
	struct pi_jfr_object member = { 0 };

	if (field && !cursor.failed)
		pi_jfr_decode(chunk, field->class, &cursor, &member);
	return member;
}

uint64_t pi_jfr_array(const struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
		      enum pi_jfr_role role, const struct pi_jfr_class **class,
		      struct pi_cursor *elements)
{
	const struct pi_jfr_field *field = field_of(object, role);

	if (!field || !field->is_array || field->is_constant || !field->class)
		return 0;
	*class = field->class;
	*elements = cursor_at(chunk, object->values[role]);
	return pi_jfr_integer(elements);
}

/* In Java's modified UTF-8, which the table of names converts. */
static void put_unit(struct pi_buffer *text, uint64_t unit)
{
	uint8_t last = 0x80 | (unit & 0x3f), middle = 0x80 | (unit >> 6 & 0x3f);

	if (unit > 0 && unit < 0x80)
		pi_buffer_put(text, (uint8_t[]){ (uint8_t)unit }, 1);
	else if (unit < 0x800)
		pi_buffer_put(text, (uint8_t[]){ (uint8_t)(0xc0 | unit >> 6), last }, 2);
	else
		pi_buffer_put(text, (uint8_t[]){ 0xe0 | (unit >> 12 & 0xf), middle, last }, 3);
}

void pi_jfr_take_string(struct pi_jfr_chunk *chunk, struct pi_cursor *cursor,
			struct pi_buffer *text)
{
	struct pi_cursor string = *cursor;

	skip_string(chunk, cursor);

	uint8_t tag = cursor->failed ? 0 : pi_cursor_u8(&string);
	if (tag == POOLED) {
		string = cursor_at(chunk, find_constant(chunk->strings, pi_jfr_integer(&string)));
		tag = pi_cursor_u8(&string);
	}

	uint64_t count = tag >= UTF8 ? pi_jfr_integer(&string) : 0;
	count = PI_MIN(PI_MIN(count, LONGEST_TEXT), string.left);
	if (!spend(chunk, &string, count / 8))
		count = 0;
	if (tag == UTF8)
		pi_buffer_put(text, string.at, count);
	while (tag > UTF8 && count-- > 0)
		put_unit(text, tag == UTF16 ? pi_jfr_integer(&string) : pi_cursor_u8(&string));

	uint8_t *end = pi_buffer_grow(text, 0);
	if (end)
		*end = '\0';
}

const char *pi_jfr_text(struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
			enum pi_jfr_role role, struct pi_buffer *text)
{
	const struct pi_jfr_field *field = field_of(object, role);
	struct pi_cursor cursor = cursor_at(chunk, offset_of(field, pi_jfr_number(object, role)));

	/* A symbol, a state and their like are their first field. */
	for (unsigned depth = 0; !cursor.failed && field->class->form != PI_JFR_TEXT; depth++) {
		field = depth < DEEPEST && field->class->field_count ? field->class->fields : NULL;
		cursor = cursor_at(
			chunk,
			offset_of(field, field && field->is_constant
						 ? pi_jfr_integer(&cursor)
						 : (uint64_t)(cursor.at - chunk->bytes.items)));
	}
	text->count = 0;
	pi_jfr_take_string(chunk, &cursor, text);
	return text->failed ? "" : (const char *)text->items;
}
