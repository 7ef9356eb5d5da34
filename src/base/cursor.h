/* cursor.h: the one bounds-checked reader of little-endian binary data. A read past the end gives 0
 * and sets `failed`, which stays set, so a parser checks once after a run of reads. */
#ifndef PI_BASE_CURSOR_H
#define PI_BASE_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct pi_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct pi_cursor pi_cursor(const void *bytes, size_t size)
{
	return (struct pi_cursor){ .at = bytes, .left = size };
}

static inline void pi_cursor_fail(struct pi_cursor *cursor)
{
	cursor->left = 0;
	cursor->failed = true;
}

/* Skips `size` bytes and gives their start, or NULL. */
static inline const uint8_t *pi_cursor_take(struct pi_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (size > cursor->left) {
		pi_cursor_fail(cursor);
		return NULL;
	}
	if (size > 0) {
		cursor->at += size;
		cursor->left -= size;
	}
	return start;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t pi_cursor_fixed(struct pi_cursor *cursor, size_t size)
{
	const uint8_t *bytes = pi_cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t pi_cursor_u8(struct pi_cursor *cursor)
{
	return (uint8_t)pi_cursor_fixed(cursor, 1);
}

/* Unsigned LEB128. */
static inline uint64_t pi_cursor_varint(struct pi_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = pi_cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	pi_cursor_fail(cursor);
	return 0;
}

/* A two's-complement number of 1 to 8 bytes. */
static inline int64_t pi_cursor_signed(struct pi_cursor *cursor, size_t size)
{
	uint64_t sign = UINT64_C(1) << (8 * size - 1);

	return (int64_t)((pi_cursor_fixed(cursor, size) ^ sign) - sign);
}

/* Signed LEB128. */
static inline int64_t pi_cursor_signed_varint(struct pi_cursor *cursor)
{
	size_t before = cursor->left;
	uint64_t value = pi_cursor_varint(cursor);
	size_t bits = 7 * (before - cursor->left);
	uint64_t sign = bits > 0 && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;

	return (int64_t)((value ^ sign) - sign);
}

#endif
