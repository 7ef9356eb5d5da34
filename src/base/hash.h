/* hash.h: hashes for tables and checksums. */
#ifndef PI_BASE_HASH_H
#define PI_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. */
uint64_t pi_hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* Folds one number into a hash. */
static inline uint64_t pi_hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
	hash = (hash ^ hash >> 32) * UINT64_C(0xD6E8FEB86659FD93);
	return hash ^ hash >> 32;
}

#endif
