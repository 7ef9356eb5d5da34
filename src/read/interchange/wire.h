/* wire.h: the fields of a message in the wire format of Protocol Buffers. */
#ifndef PI_READ_INTERCHANGE_WIRE_H
#define PI_READ_INTERCHANGE_WIRE_H

#include "base/cursor.h"

struct pi_wire_field {
	uint64_t number;
	bool has_bytes;
	uint64_t value;		/* 0 if it has bytes */
	struct pi_cursor bytes; /* empty if it has a value */
};

/* False at the end, and for what is malformed, which fails the cursor. */
static inline bool pi_wire_next(struct pi_cursor *message, struct pi_wire_field *field)
{
	if (message->left == 0)
		return false;

	uint64_t tag = pi_cursor_varint(message), type = tag & 7;
	*field = (struct pi_wire_field){ .number = tag >> 3, .has_bytes = type == 2 };
	if (type == 0) {
		field->value = pi_cursor_varint(message);
	} else if (type == 1 || type == 5) {
		field->value = pi_cursor_fixed(message, type == 1 ? 8 : 4);
	} else if (type == 2) {
		uint64_t size = pi_cursor_varint(message);
		field->bytes = pi_cursor(pi_cursor_take(message, size), size);
	} else {
		pi_cursor_fail(message);
	}
	return !message->failed;
}

/* Sets values[n] for each field n below `count`; to 0 if it is absent. False if malformed. */
static inline bool pi_wire_values(struct pi_cursor message, uint64_t *values, size_t count)
{
	memset(values, 0, count * sizeof(*values));
	for (struct pi_wire_field field; pi_wire_next(&message, &field);)
		if (field.number < count)
			values[field.number] = field.value;
	return !message.failed;
}

#endif
