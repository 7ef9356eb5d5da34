/* gzip.h: packs a stream of bytes, for speed more than for size. */
#ifndef PI_READ_INTERCHANGE_GZIP_H
#define PI_READ_INTERCHANGE_GZIP_H

#include <zlib.h>

#include "base/buffer.h"

/* A zeroed one is ready. */
struct pi_gzip {
	z_stream zlib;
	struct pi_buffer packed; /* the caller may take bytes out; `failed` covers zlib too */
};

void pi_gzip_add(struct pi_gzip *gzip, const void *bytes, size_t size);
void pi_gzip_finish(struct pi_gzip *gzip);
void pi_gzip_clear(struct pi_gzip *gzip);

#endif
