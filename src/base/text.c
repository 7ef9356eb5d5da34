#include "base/text.h"

#include <string.h>

#define FIRST_HIGH_SURROGATE 0xd800
#define FIRST_LOW_SURROGATE 0xdc00
#define LAST_SURROGATE 0xdfff
#define LONGEST_ESCAPE 6

/* As pi_utf8_decode(), but surrogates pass. */
static size_t decode(const char *text, size_t length, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (size > length)
		return 0;
	uint32_t value = bytes[0] & (0x7fu >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	*character = value;
	return value >= smallest[size] && value <= 0x10ffff ? size : 0;
}

size_t pi_utf8_decode(const char *text, size_t length, uint32_t *character)
{
	size_t size = decode(text, length, character);

	return *character >= FIRST_HIGH_SURROGATE && *character <= LAST_SURROGATE ? 0 : size;
}

size_t pi_utf8_prefix(const char *text, size_t length, size_t limit)
{
	if (length <= limit)
		return length;
	while (limit > 0 && (text[limit] & 0xc0) == 0x80)
		limit--;
	return limit;
}

bool pi_text_is_valid(const char *text, size_t length)
{
	size_t at = 0;

	/* Nearly all names are ASCII. */
	while (at < length && (int8_t)text[at] > 0)
		at++;
	for (size_t size; at < length; at += size) {
		uint32_t character;
		size = pi_utf8_decode(text + at, length - at, &character);
		if (size == 0 || character == 0)
			return false;
	}
	return true;
}

static size_t spell(char *out, uint32_t value)
{
	size_t digits = value > 0xff ? 4 : 2;

	out[0] = '\\';
	out[1] = digits == 4 ? 'u' : 'x';
	for (size_t i = 0; i < digits; i++)
		out[2 + i] = "0123456789abcdef"[value >> (4 * (digits - 1 - i)) & 15];
	return 2 + digits;
}

/* Modified UTF-8 writes a character beyond U+FFFF as two surrogates of three bytes each. */
static bool join_surrogates(char *out, const char *text, size_t length)
{
	uint32_t high, low;

	if (length < 6 || decode(text, 3, &high) != 3 || decode(text + 3, 3, &low) != 3)
		return false;
	if (high < FIRST_HIGH_SURROGATE || high >= FIRST_LOW_SURROGATE ||
	    low < FIRST_LOW_SURROGATE || low > LAST_SURROGATE)
		return false;

	uint32_t character = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
	out[0] = (char)(0xf0 | character >> 18);
	for (int i = 1; i < 4; i++)
		out[i] = (char)(0x80 | (character >> (18 - 6 * i) & 0x3f));
	return true;
}

size_t pi_text_repair(char *out, const char *text, size_t length)
{
	size_t used = 0;

	for (size_t at = 0, size; at < length; at += size) {
		uint32_t character;
		size = pi_utf8_decode(text + at, length - at, &character);
		if (size > 0 && character != 0) {
			memcpy(out + used, text + at, size);
			used += size;
		} else if (join_surrogates(out + used, text + at, length - at)) {
			used += 4;
			size = 6;
		} else if (length - at >= 2 && memcmp(text + at, "\xc0\x80", 2) == 0) {
			used += spell(out + used, 0);
			size = 2;
		} else {
			used += spell(out + used, (uint8_t)text[at]);
			size = 1;
		}
	}
	return used;
}

bool pi_is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Writes the character at text[*at] and moves past it. */
static size_t escape_one(char *out, const char *text, size_t length, size_t *at)
{
	const char *start = text + *at;
	uint32_t character;
	size_t size = pi_utf8_decode(start, length - *at, &character);

	*at += size ? size : 1;
	if (size == 0)
		return spell(out, (uint8_t)*start);
	if (pi_is_control(character))
		return spell(out, character);
	memcpy(out, start, size);
	return size;
}

size_t pi_text_escape(char *out, const char *text, size_t length)
{
	size_t used = 0;

	for (size_t at = 0; at < length;)
		used += escape_one(out + used, text, length, &at);
	return used;
}

void pi_print_safe(FILE *out, const char *text)
{
	size_t length = strlen(text);
	char piece[256];

	for (size_t at = 0; at < length;) {
		size_t used = 0;
		while (at < length && used + LONGEST_ESCAPE <= sizeof(piece))
			used += escape_one(piece + used, text, length, &at);
		fwrite(piece, 1, used, out);
	}
}
