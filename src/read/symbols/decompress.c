#include "read/symbols/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#define XZ_MEMORY ((uint64_t)256 << 20)

size_t pi_decompress(enum pi_compression how, const void *in, size_t size, void *out, size_t room)
{
	size_t done = 0;

	if (how == PI_ZLIB)
		return uncompress(out, &room, in, size) == Z_OK ? room : 0;
	if (how == PI_ZSTD)
		return ZSTD_isError(done = ZSTD_decompress(out, room, in, size)) ? 0 : done;
	return lzma_stream_buffer_decode(&(uint64_t){ XZ_MEMORY }, 0, NULL, in, &(size_t){ 0 },
					 size, out, &done, room) == LZMA_OK
		       ? done
		       : 0;
}
