#include "em/core/filter.h"

#include <stdlib.h>
#include <string.h>

#define MOST_DIGITS 9

bool pi_em_take_number(const char **text, uint64_t *number)
{
	size_t digits = strspn(*text, "0123456789");

	*number = strtoull(*text, NULL, 10);
	*text += digits;
	return digits >= 1 && digits <= MOST_DIGITS;
}

static bool take_bound(const char **text, uint64_t *number, bool *in_bytes)
{
	bool taken = pi_em_take_number(text, number);

	*in_bytes = **text == 'b' || **text == 'B';
	*text += *in_bytes;
	*text += strspn(*text, " \t");
	return taken;
}

static bool parse_range(struct pi_em_filter *filter, const char *text)
{
	bool in_bytes, ends_in_bytes;

	if (!take_bound(&text, &filter->least, &in_bytes))
		return false;
	filter->kind = in_bytes ? PI_EM_BY_SIZE : PI_EM_BY_ORDINAL;
	filter->most = filter->least;
	if (strncmp(text, "..", 2) != 0)
		return !*text;
	text += 2 + strspn(text + 2, " \t");
	return take_bound(&text, &filter->most, &ends_in_bytes) && !*text &&
	       in_bytes == ends_in_bytes && filter->least <= filter->most;
}

static bool parse_name(struct pi_em_filter *filter, const char *text)
{
	size_t length = strcspn(text, ".:(");

	filter->owner = (struct pi_em_prefix){ text, length };
	text += length;
	text += *text == '.' ? 1 : strncmp(text, "::", 2) == 0 ? 2 : 0;
	length = strcspn(text, ".:(");
	filter->name = (struct pi_em_prefix){ text, length };
	text += length;
	filter->descriptor = (struct pi_em_prefix){ text, strlen(text) };
	return !*text || *text == '(';
}

bool pi_em_filter_parse(struct pi_em_filter *filter, const char *text, unsigned line)
{
	*filter = (struct pi_em_filter){ .text = text, .line = line, .accepts = *text != '-' };
	text += *text == '-' || *text == '+';
	text += strspn(text, " \t");
	return *text >= '0' && *text <= '9' ? parse_range(filter, text) : parse_name(filter, text);
}

static bool starts(const char *text, struct pi_em_prefix prefix)
{
	return strncmp(text, prefix.text, prefix.length) == 0;
}

bool pi_em_filter_matches(const struct pi_em_filter *filter, const EM_MethodInfo *method,
			  uint64_t ordinal)
{
	uint64_t number = filter->kind == PI_EM_BY_SIZE ? method->bytecode_size : ordinal;

	if (filter->kind != PI_EM_BY_NAME)
		return number >= filter->least && number <= filter->most;
	return starts(method->class_name, filter->owner) && starts(method->name, filter->name) &&
	       starts(method->descriptor, filter->descriptor);
}
