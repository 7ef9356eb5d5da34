/* text.h: making untrusted bytes into valid UTF-8, and showing them without harm. */
#ifndef PI_BASE_TEXT_H
#define PI_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Repairing or escaping makes text at most this many times longer. */
#define PI_TEXT_GROWTH 4

/* The length of the character at `text`, or 0 if it is not valid UTF-8. `length` is at least 1. */
size_t pi_utf8_decode(const char *text, size_t length, uint32_t *character);

/* The longest length up to `limit` that cuts no character in two. */
size_t pi_utf8_prefix(const char *text, size_t length, size_t limit);

/* Valid UTF-8 without a NUL. */
bool pi_text_is_valid(const char *text, size_t length);

/* Converts Java's modified UTF-8, and spells NUL and what is invalid as \xNN. `out` has room for
 * PI_TEXT_GROWTH × `length` bytes. Returns the length written, and adds no NUL. */
size_t pi_text_repair(char *out, const char *text, size_t length);

/* A character that steers a terminal, ends a line or turns the direction of text. */
bool pi_is_control(uint32_t character);

/* Prints any bytes as one line of valid UTF-8: control characters become \xNN or \uNNNN. */
void pi_print_safe(FILE *out, const char *text);

/* Escapes into `out`, which has room for PI_TEXT_GROWTH × `length` bytes. Adds no NUL. */
size_t pi_text_escape(char *out, const char *text, size_t length);

#endif
