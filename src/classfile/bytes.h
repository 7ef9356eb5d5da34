/* bytes.h: big-endian reading and writing. A failure is remembered, so callers check once. */
#ifndef PI_CLASSFILE_BYTES_H
#define PI_CLASSFILE_BYTES_H

#include "base/buffer.h"
#include "base/cursor.h"

static inline uint16_t pi_be16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t pi_be32(const uint8_t *at)
{
	return (uint32_t)pi_be16(at) << 16 | pi_be16(at + 2);
}

static inline uint16_t pi_take_be16(struct pi_cursor *cursor)
{
	return __builtin_bswap16((uint16_t)pi_cursor_fixed(cursor, 2));
}

static inline uint32_t pi_take_be32(struct pi_cursor *cursor)
{
	return __builtin_bswap32((uint32_t)pi_cursor_fixed(cursor, 4));
}

/* The next `size` bytes as a cursor of their own. */
static inline struct pi_cursor pi_take_part(struct pi_cursor *cursor, uint64_t size)
{
	const uint8_t *start = pi_cursor_take(cursor, size);

	return (struct pi_cursor){ start, cursor->failed ? 0 : size, cursor->failed };
}

static inline void pi_emit8(struct pi_buffer *out, uint32_t value)
{
	pi_buffer_put(out, &(uint8_t){ (uint8_t)value }, 1);
}

static inline void pi_emit16(struct pi_buffer *out, uint32_t value)
{
	pi_buffer_put(out, &(uint16_t){ __builtin_bswap16((uint16_t)value) }, 2);
}

static inline void pi_emit32(struct pi_buffer *out, uint32_t value)
{
	pi_buffer_put(out, &(uint32_t){ __builtin_bswap32(value) }, 4);
}

/* Fills in `size` bytes that were emitted before their value was known. */
static inline void pi_patch(struct pi_buffer *out, size_t at, size_t size, size_t value)
{
	for (; size > 0 && !out->failed; value >>= 8)
		out->items[at + --size] = (uint8_t)value;
}

/* Starts an attribute, and gives what pi_end_attribute() needs. */
static inline size_t pi_begin_attribute(struct pi_buffer *out, uint16_t name)
{
	pi_emit16(out, name);
	pi_emit32(out, 0);
	return out->count;
}

static inline void pi_end_attribute(struct pi_buffer *out, size_t start)
{
	pi_patch(out, start - 4, 4, out->count - start);
}

#endif
