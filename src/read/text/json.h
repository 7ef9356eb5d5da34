/* json.h: writes JSON on one line, and minds the commas. A failed write shows in ferror(). */
#ifndef PI_READ_TEXT_JSON_H
#define PI_READ_TEXT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set `out` in a zeroed struct to begin. */
struct pi_json {
	FILE *out;
	bool in_html; /* the text goes inside a <script> element */
	bool needs_comma;
};

/* `key` is NULL for an array's item or the outermost value. `bracket` is one of {[ or ]}. */
void pi_json_open(struct pi_json *json, const char *key, char bracket);
void pi_json_close(struct pi_json *json, char bracket);

/* Takes any bytes. The output is valid UTF-8 without control characters. */
void pi_json_string(struct pi_json *json, const char *key, const char *text);
/* A string of two digits a byte. */
void pi_json_hex(struct pi_json *json, const char *key, const uint8_t *bytes, size_t size);
void pi_json_number(struct pi_json *json, const char *key, uint64_t value);
void pi_json_signed(struct pi_json *json, const char *key, int64_t value);
/* Bits in an enum pi_number_form. What is not finite becomes null. */
void pi_json_in_form(struct pi_json *json, const char *key, unsigned form, uint64_t bits);
/* With so many decimals; null if it is not finite. */
void pi_json_real(struct pi_json *json, const char *key, double value, int decimals);
void pi_json_bool(struct pi_json *json, const char *key, bool value);
void pi_json_null(struct pi_json *json, const char *key);

#endif
