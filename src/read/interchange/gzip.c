#include "read/interchange/gzip.h"

#define LEVEL 2
#define WITH_GZIP_HEADER (MAX_WBITS + 16)
#define STEP ((size_t)1 << 18)

static void pack(struct pi_gzip *gzip, const void *bytes, size_t size, int flush)
{
	z_stream *zlib = &gzip->zlib;

	if (!zlib->state && deflateInit2(zlib, LEVEL, Z_DEFLATED, WITH_GZIP_HEADER, MAX_MEM_LEVEL,
					 Z_DEFAULT_STRATEGY) != Z_OK)
		gzip->packed.failed = true;
	zlib->next_in = (Bytef *)bytes;
	zlib->avail_in = (uInt)size;
	while (!gzip->packed.failed && (zlib->next_out = pi_buffer_grow(&gzip->packed, STEP))) {
		zlib->avail_out = STEP;
		deflate(zlib, flush);
		gzip->packed.count -= zlib->avail_out;
		if (zlib->avail_out > 0)
			break;
	}
}

void pi_gzip_add(struct pi_gzip *gzip, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += STEP)
		pack(gzip, (const char *)bytes + at, PI_MIN(size - at, STEP), Z_NO_FLUSH);
}

void pi_gzip_finish(struct pi_gzip *gzip)
{
	pack(gzip, NULL, 0, Z_FINISH);
}

void pi_gzip_clear(struct pi_gzip *gzip)
{
	deflateEnd(&gzip->zlib);
	pi_buffer_clear(&gzip->packed);
}
