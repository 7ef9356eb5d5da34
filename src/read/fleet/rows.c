#include "read/fleet/rows.h"

#include <stdarg.h>
#include <stdio.h>

void pi_bytes_add(struct pi_bytes *out, const void *bytes, size_t size)
{
	out->failed |= !pi_vector_reserve(out, out->count + size + 1);
	if (out->failed || size == 0)
		return;
	memcpy(out->items + out->count, bytes, size);
	out->count += size;
}

void pi_bytes_count(struct pi_bytes *out, uint64_t count)
{
	for (; count >= 0x80; count >>= 7)
		pi_bytes_fixed(out, count | 0x80, 1);
	pi_bytes_fixed(out, count, 1);
}

void pi_bytes_string(struct pi_bytes *out, const char *text)
{
	pi_bytes_count(out, strlen(text));
	pi_bytes_add(out, text, strlen(text));
}

void pi_bytes_text(struct pi_bytes *out, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		out->failed = true;
		return;
	}
	pi_bytes_add(out, text, (size_t)length + 1);
	out->count -= !out->failed;
	free(text);
}

void pi_bytes_literal(struct pi_bytes *out, const char *text)
{
	pi_bytes_text(out, "unhex('");
	for (; *text; text++)
		pi_bytes_text(out, "%02x", (unsigned char)*text);
	pi_bytes_text(out, "')");
}

void pi_bytes_clear(struct pi_bytes *bytes)
{
	free(bytes->items);
	*bytes = (struct pi_bytes){ 0 };
}
