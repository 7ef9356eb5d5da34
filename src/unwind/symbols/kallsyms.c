#include "unwind/symbols/kallsyms.h"

#include <fcntl.h>
#include <string.h>

#include "base/util.h"
#include "sys/hex.h"

#define PADDING_PREFIX "__pfx_"

bool pi_kallsyms_open(struct pi_kallsyms *list, const char *path)
{
	list->fd = open(path, O_RDONLY | O_CLOEXEC);
	list->used = 0;
	list->filled = 0;
	return list->fd >= 0;
}

void pi_kallsyms_close(struct pi_kallsyms *list)
{
	pi_close(list->fd);
}

static bool refill(struct pi_kallsyms *list)
{
	list->filled -= list->used;
	memmove(list->text, list->text + list->used, list->filled);
	list->used = 0;

	ssize_t size = read(list->fd, list->text + list->filled, sizeof(list->text) - list->filled);
	if (size > 0)
		list->filled += (size_t)size;
	return size > 0;
}

static bool parse(const char *at, char *end, struct pi_kallsyms_line *line)
{
	*end = '\0';
	if (!pi_read_hex(&at, end, &line->address) || end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return false;
	line->is_code = at[1] == 't' || at[1] == 'T' || at[1] == 'w' || at[1] == 'W';
	line->name = at + 3;

	char *tab = strchr(line->name, '\t');
	line->owner = tab ? tab + 1 : NULL;
	if (tab)
		*tab = '\0';
	return strncmp(line->name, PADDING_PREFIX, strlen(PADDING_PREFIX)) != 0;
}

bool pi_kallsyms_next(struct pi_kallsyms *list, struct pi_kallsyms_line *line)
{
	for (;;) {
		char *start = list->text + list->used;
		char *newline = memchr(start, '\n', list->filled - list->used);
		if (newline) {
			list->used += (size_t)(newline - start) + 1;
			if (parse(start, newline, line))
				return true;
		} else if (!refill(list)) {
			return false;
		}
	}
}
