/* secret_names.h: which names of options, properties, variables and headers promise a
 * credential. */
#ifndef PI_BASE_SECRET_NAMES_H
#define PI_BASE_SECRET_NAMES_H

#include <stdbool.h>
#include <stddef.h>

struct pi_span {
	const char *at, *end;
};

/* Whether the text is one of the words in `list`, which blanks separate. Ignores letter case. */
bool pi_span_is_among(struct pi_span text, const char *list);

/* Long, with letters and digits, and not a path. */
bool pi_looks_random(struct pi_span value);

/* Of the value, the first word is enough. It decides for names such as `key` and `pass`. */
bool pi_names_a_secret(struct pi_span name, struct pi_span value);

#endif
