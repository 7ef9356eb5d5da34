#include "read/text/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/annotations.h"

#define REPLACEMENT_CHARACTER 0xfffd

static void begin_value(struct pi_json *json, const char *key)
{
	if (json->needs_comma)
		fputc_unlocked(',', json->out);
	json->needs_comma = true;
	if (key) {
		fputc_unlocked('"', json->out);
		fputs_unlocked(key, json->out);
		fputs_unlocked("\":", json->out);
	}
}

void pi_json_open(struct pi_json *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc_unlocked(bracket, json->out);
	json->needs_comma = false;
}

void pi_json_close(struct pi_json *json, char bracket)
{
	fputc_unlocked(bracket, json->out);
	json->needs_comma = true;
}

void pi_json_string(struct pi_json *json, const char *key, const char *text)
{
	size_t length = strlen(text), written = 0;

	begin_value(json, key);
	fputc_unlocked('"', json->out);
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t character;
		size = pi_utf8_decode(text + at, length - at, &character);
		bool quoted = text[at] == '"' || text[at] == '\\';
		if (size > 0 && !quoted && !pi_is_control(character) &&
		    !(json->in_html && character == '<'))
			continue;

		fwrite_unlocked(text + written, 1, at - written, json->out);
		if (quoted)
			fprintf(json->out, "\\%c", text[at]);
		else
			fprintf(json->out, "\\u%04" PRIx32,
				size ? character : REPLACEMENT_CHARACTER);
		size += size == 0;
		written = at + size;
	}
	fwrite_unlocked(text + written, 1, length - written, json->out);
	fputc_unlocked('"', json->out);
}

void pi_json_hex(struct pi_json *json, const char *key, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	begin_value(json, key);
	fputc_unlocked('"', json->out);
	for (size_t i = 0; i < size; i++) {
		fputc_unlocked(digits[bytes[i] >> 4], json->out);
		fputc_unlocked(digits[bytes[i] & 15], json->out);
	}
	fputc_unlocked('"', json->out);
}

void pi_json_number(struct pi_json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void pi_json_in_form(struct pi_json *json, const char *key, unsigned form, uint64_t bits)
{
	double real;

	memcpy(&real, &bits, sizeof(real));
	begin_value(json, key);
	if (form == PI_NUMBER_SIGNED)
		fprintf(json->out, "%" PRId64, (int64_t)bits);
	else if (form != PI_NUMBER_REAL)
		fprintf(json->out, "%" PRIu64, bits);
	else if (isfinite(real))
		fprintf(json->out, "%.17g", real);
	else
		fputs_unlocked("null", json->out);
}

void pi_json_signed(struct pi_json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void pi_json_real(struct pi_json *json, const char *key, double value, int decimals)
{
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.*f", decimals, value);
	else
		fputs_unlocked("null", json->out);
}

void pi_json_bool(struct pi_json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs_unlocked(value ? "true" : "false", json->out);
}

void pi_json_null(struct pi_json *json, const char *key)
{
	begin_value(json, key);
	fputs_unlocked("null", json->out);
}
