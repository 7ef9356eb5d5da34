/* protobuf.h: writes the wire format of Protocol Buffers. */
#ifndef PI_READ_INTERCHANGE_PROTOBUF_H
#define PI_READ_INTERCHANGE_PROTOBUF_H

#include "base/buffer.h"

static inline void pi_proto_number(struct pi_buffer *buffer, unsigned field, uint64_t value)
{
	pi_buffer_varint(buffer, field << 3);
	pi_buffer_varint(buffer, value);
}

static inline void pi_proto_double(struct pi_buffer *buffer, unsigned field, double value)
{
	pi_buffer_varint(buffer, field << 3 | 1);
	pi_buffer_put(buffer, &value, sizeof(value));
}

/* Begins a message or a packed list. Returns what pi_proto_end() needs. */
static inline size_t pi_proto_begin(struct pi_buffer *buffer, unsigned field)
{
	pi_buffer_varint(buffer, field << 3 | 2);
	return buffer->count;
}

static inline void pi_proto_end(struct pi_buffer *buffer, size_t start)
{
	pi_buffer_insert_varint(buffer, start, buffer->count - start);
}

static inline void pi_proto_bytes(struct pi_buffer *buffer, unsigned field, const void *bytes,
				  size_t size)
{
	pi_buffer_varint(buffer, field << 3 | 2);
	pi_buffer_varint(buffer, size);
	pi_buffer_put(buffer, bytes, size);
}

static inline void pi_proto_fixed(struct pi_buffer *buffer, unsigned field, uint64_t value)
{
	pi_buffer_varint(buffer, field << 3 | 1);
	pi_buffer_put(buffer, &value, sizeof(value));
}

static inline void pi_proto_string(struct pi_buffer *buffer, unsigned field, const char *text)
{
	pi_buffer_varint(buffer, field << 3 | 2);
	pi_buffer_safe_text(buffer, text);
}

#endif
