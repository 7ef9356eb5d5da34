/* buffer.h: a vector of bytes that remembers a failure to grow. A zeroed buffer is empty. */
#ifndef PI_BASE_BUFFER_H
#define PI_BASE_BUFFER_H

#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

#define PI_MAX_VARINT 10

/* Unsigned LEB128. Returns its length. */
static inline size_t pi_store_varint(uint8_t *out, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		out[size++] = (uint8_t)(value | 0x80);
	out[size++] = (uint8_t)value;
	return size;
}

struct pi_buffer {
	uint8_t *items;
	size_t count, capacity;
	bool failed; /* memory ran out; stays set */
};

/* Gives `size` new bytes to fill, or NULL. */
static inline uint8_t *pi_buffer_grow(struct pi_buffer *buffer, size_t size)
{
	if (!pi_vector_reserve(buffer, buffer->count + size + 1)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->count += size;
	return buffer->items + buffer->count - size;
}

static inline void pi_buffer_put(struct pi_buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = pi_buffer_grow(buffer, size);

	if (room && size > 0)
		memcpy(room, bytes, size);
}

/* Unsigned LEB128. */
static inline void pi_buffer_varint(struct pi_buffer *buffer, uint64_t value)
{
	uint8_t *room = pi_buffer_grow(buffer, PI_MAX_VARINT);

	if (room)
		buffer->count -= PI_MAX_VARINT - pi_store_varint(room, value);
}

/* Puts a varint in front of the bytes from `start` on. */
static inline void pi_buffer_insert_varint(struct pi_buffer *buffer, size_t start, uint64_t value)
{
	uint8_t varint[PI_MAX_VARINT];
	size_t size = pi_store_varint(varint, value), moved = buffer->count - start;

	if (!pi_buffer_grow(buffer, size))
		return;
	memmove(buffer->items + start + size, buffer->items + start, moved);
	memcpy(buffer->items + start, varint, size);
}

/* A varint length, then the text made safe for a terminal, because other tools print it as it
 * is. */
static inline void pi_buffer_safe_text(struct pi_buffer *buffer, const char *text)
{
	size_t start = buffer->count, length = strlen(text);
	char *room = (char *)pi_buffer_grow(buffer, length * PI_TEXT_GROWTH);

	if (!room)
		return;
	length = pi_text_escape(room, text, length);
	buffer->count = start + length;
	pi_buffer_insert_varint(buffer, start, length);
}

static inline void pi_buffer_clear(struct pi_buffer *buffer)
{
	free(buffer->items);
	*buffer = (struct pi_buffer){ 0 };
}

#define PI_LOCAL_BUFFER(name) \
	__attribute__((cleanup(pi_buffer_clear))) struct pi_buffer name = { 0 }

/* A NUL follows the text, and is not counted. */
__attribute__((format(printf, 2, 3))) void pi_buffer_printf(struct pi_buffer *buffer,
							    const char *format, ...);

/* Appends the rest of a stream. False, with errno, on failure; EFBIG beyond `limit` bytes. */
PI_MUST_CHECK bool pi_buffer_read(struct pi_buffer *buffer, FILE *in, size_t limit);

#endif
