/* values.h: what the files that read a chunk share. */
#ifndef PI_READ_INTERCHANGE_JFR_VALUES_H
#define PI_READ_INTERCHANGE_JFR_VALUES_H

#include "read/interchange/jfr/chunk.h"

enum pi_jfr_form {
	PI_JFR_STRUCT,
	PI_JFR_INTEGER,
	PI_JFR_TEXT,
	PI_JFR_BYTE,
	PI_JFR_FLOAT,
	PI_JFR_DOUBLE,
};

struct pi_jfr_field {
	const struct pi_jfr_class *class;
	uint64_t class_id;
	bool is_constant, is_array;
	bool is_varint;
	uint8_t role; /* PI_JFR_ROLES if it has none */
};

/* LEB128, except that a ninth byte has 8 bits. */
static inline uint64_t pi_jfr_integer(struct pi_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 56; shift += 7) {
		uint8_t byte = pi_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return value | (uint64_t)pi_cursor_u8(cursor) << 56;
}

void pi_jfr_skip(struct pi_jfr_chunk *chunk, const struct pi_jfr_class *class,
		 struct pi_cursor *cursor);

/* Appends a string, and a NUL that is not counted. */
void pi_jfr_take_string(struct pi_jfr_chunk *chunk, struct pi_cursor *cursor,
			struct pi_buffer *text);

/* Fills in the chunk's classes from the body of a metadata event. False if it is damaged. */
bool pi_jfr_read_metadata(struct pi_jfr_chunk *chunk, struct pi_cursor body);

#endif
