/* hex.h: the hexadecimal numbers of symbol lists, read several times faster than by strtoull(). */
#ifndef PI_SYS_HEX_H
#define PI_SYS_HEX_H

#include <stdbool.h>
#include <stdint.h>

/* Reads digits in either case up to `end`, and moves `*text` on. False if none or too large. */
static inline bool pi_read_hex(const char **text, const char *end, uint64_t *number)
{
	const char *start = *text;
	const char *at = start;
	uint64_t value = 0;

	for (; at < end; at++) {
		unsigned byte = (unsigned char)*at;
		if ((byte - '0' > 9) & ((byte | 0x20) - 'a' > 5))
			break;
		if (value >> 60)
			return false;
		/* In ASCII, letters have bit 6 set and count from 1. */
		value = value << 4 | ((byte & 15) + (byte >> 6) * 9);
	}
	*text = at;
	*number = value;
	return at > start;
}

#endif
