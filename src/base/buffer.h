/* buffer.h: bytes of a binary format, before they are written. A zeroed buffer is empty. */
#ifndef PI_BASE_BUFFER_H
#define PI_BASE_BUFFER_H

#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

#define PI_MAX_VARINT 10

typedef PI_VECTOR(uint8_t) pi_bytes;

/* Unsigned LEB128. Gives its length. */
static inline size_t pi_store_varint(uint8_t *out, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		out[size++] = (uint8_t)(value | 0x80);
	out[size++] = (uint8_t)value;
	return size;
}

struct pi_buffer {
	pi_bytes bytes;
	bool failed; /* memory ran out; stays set */
};

/* Gives `size` new bytes to fill, or NULL. */
static inline uint8_t *pi_buffer_grow(struct pi_buffer *buffer, size_t size)
{
	if (!pi_vector_reserve(&buffer->bytes, buffer->bytes.count + size + 1)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->bytes.count += size;
	return buffer->bytes.items + buffer->bytes.count - size;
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
		buffer->bytes.count -= PI_MAX_VARINT - pi_store_varint(room, value);
}

/* Puts a varint in front of the bytes from `start` on. */
static inline void pi_buffer_insert_varint(struct pi_buffer *buffer, size_t start, uint64_t value)
{
	uint8_t varint[PI_MAX_VARINT];
	size_t size = pi_store_varint(varint, value), moved = buffer->bytes.count - start;

	if (!pi_buffer_grow(buffer, size))
		return;
	memmove(buffer->bytes.items + start + size, buffer->bytes.items + start, moved);
	memcpy(buffer->bytes.items + start, varint, size);
}

/* A varint length, then the text made safe for a terminal, because other tools print it as it is.
 */
static inline void pi_buffer_safe_text(struct pi_buffer *buffer, const char *text)
{
	size_t start = buffer->bytes.count, length = strlen(text);
	char *room = (char *)pi_buffer_grow(buffer, length * PI_TEXT_GROWTH);

	if (!room)
		return;
	length = pi_text_escape(room, text, length);
	buffer->bytes.count = start + length;
	pi_buffer_insert_varint(buffer, start, length);
}

static inline void pi_buffer_clear(struct pi_buffer *buffer)
{
	free(buffer->bytes.items);
	*buffer = (struct pi_buffer){ 0 };
}

#endif
