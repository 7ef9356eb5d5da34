/* rows.h: ClickHouse's RowBinary. Numbers are little-endian, and a varint counts what follows. */
#ifndef PI_READ_FLEET_ROWS_H
#define PI_READ_FLEET_ROWS_H

#include "base/buffer.h"
#include "base/cursor.h"

static inline void pi_row_number(struct pi_buffer *out, uint64_t number, size_t size)
{
	pi_buffer_put(out, &number, size);
}

static inline void pi_row_string(struct pi_buffer *out, const char *text)
{
	pi_buffer_varint(out, strlen(text));
	pi_buffer_put(out, text, strlen(text));
}

/* An SQL expression for any string. It is all hex digits, so nothing in the string can be SQL. */
static inline void pi_sql_literal(struct pi_buffer *out, const char *text)
{
	pi_buffer_printf(out, "unhex('");
	for (; *text; text++)
		pi_buffer_printf(out, "%02x", (unsigned char)*text);
	pi_buffer_printf(out, "')");
}

/* Any bytes, without a NUL at the end. Empty if the cursor fails. */
struct pi_string {
	const char *at;
	size_t length;
};

static inline struct pi_string pi_take_string(struct pi_cursor *in)
{
	uint64_t length = pi_cursor_varint(in);
	const char *at = (const char *)pi_cursor_take(in, length);

	return at ? (struct pi_string){ at, length } : (struct pi_string){ "", 0 };
}

static inline uint64_t pi_take_u64(struct pi_cursor *in)
{
	return pi_cursor_fixed(in, sizeof(uint64_t));
}

static inline double pi_take_double(struct pi_cursor *in)
{
	uint64_t bits = pi_take_u64(in);
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

#endif
