/* rows.h: ClickHouse's RowBinary. Numbers are little-endian, and a varint counts what follows. */
#ifndef PI_READ_FLEET_ROWS_H
#define PI_READ_FLEET_ROWS_H

#include "base/cursor.h"
#include "base/util.h"
#include "base/vector.h"

/* Zeroed, it is empty. When memory is out, `failed` is set and stays set. */
struct pi_bytes {
	uint8_t *items;
	size_t count, capacity;
	bool failed;
};

void pi_bytes_add(struct pi_bytes *out, const void *bytes, size_t size);
void pi_bytes_count(struct pi_bytes *out, uint64_t count);
void pi_bytes_string(struct pi_bytes *out, const char *text);

/* Plain text, such as SQL. A NUL follows it, and is not counted. */
__attribute__((format(printf, 2, 3))) void pi_bytes_text(struct pi_bytes *out, const char *format,
							 ...);

/* An SQL expression for any string. It is all hex digits, so nothing in the string can be SQL. */
void pi_bytes_literal(struct pi_bytes *out, const char *text);

static inline void pi_bytes_fixed(struct pi_bytes *out, uint64_t number, size_t size)
{
	pi_bytes_add(out, &number, size);
}

void pi_bytes_clear(struct pi_bytes *bytes);

#define PI_LOCAL_BYTES(name) __attribute__((cleanup(pi_bytes_clear))) struct pi_bytes name = { 0 }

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
