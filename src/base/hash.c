#include "base/hash.h"

/* Compiled in, so that no xxHash symbol can clash with those of a profiled program. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t pi_hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}
