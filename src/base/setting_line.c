#include "base/setting_line.h"

#include <stdbool.h>
#include <string.h>

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

char *pi_find_unquoted(char *text, const char *characters)
{
	for (; *text && !strchr(characters, *text); text++) {
		char *value = *text == '=' ? text + 1 + strspn(text + 1, " \t") : NULL;
		if (value && is_quote(*value))
			text = strchr(value + 1, *value) ?: value;
	}
	return text;
}

int pi_cut_comment(char *line, struct pi_err *err)
{
	for (char *mark = line; *(mark = pi_find_unquoted(mark, "#;/")); mark++) {
		if (mark > line && mark[-1] != ' ' && mark[-1] != '\t')
			continue;
		if (*mark == '#') {
			*mark = '\0';
			break;
		}
		if (*mark == ';' || mark[1] == '/')
			return pi_fail(
				err, EINVAL,
				"%.60s: a comment starts with #; if this is part of a value, "
				"put that in quotes",
				mark);
	}
	return 0;
}

int pi_unquote(char *value, struct pi_err *err)
{
	size_t length = strlen(value);

	if (!is_quote(*value))
		return 0;
	if (strchr(value + 1, *value) != value + length - 1)
		return pi_fail(err, EINVAL, "%.200s: quotes must enclose the whole value", value);
	memmove(value, value + 1, length - 2);
	value[length - 2] = '\0';
	return 0;
}
