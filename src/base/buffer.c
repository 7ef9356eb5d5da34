#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>

#define READ_SIZE ((size_t)1 << 16)

void pi_buffer_printf(struct pi_buffer *buffer, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	pi_buffer_put(buffer, text, (size_t)length + 1);
	buffer->count -= !buffer->failed;
	free(text);
}

bool pi_buffer_read(struct pi_buffer *buffer, FILE *in, size_t limit)
{
	for (uint8_t *room; buffer->count <= limit && !feof(in) && !ferror(in) &&
			    (room = pi_buffer_grow(buffer, READ_SIZE));)
		buffer->count -= READ_SIZE - fread(room, 1, READ_SIZE, in);
	if (buffer->count > limit)
		errno = EFBIG;
	return buffer->count <= limit && feof(in);
}
