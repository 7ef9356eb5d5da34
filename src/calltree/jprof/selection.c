#include "calltree/jprof/selection.h"

/* Reads up to the next separator, and gives where that is, or NULL. */
static const char *read_entry(const char *at, struct pi_selection_entry *entry)
{
	char *out = entry->text;

	for (at += strspn(at, " \t"); *at && *at != '+' && *at != '-'; at++) {
		if (entry->is_prefix && *at != ' ')
			return NULL;
		if (*at == '*')
			entry->is_prefix = true;
		else if (!entry->is_prefix)
			*out++ = *at == '\\' && at[1] ? *++at : *at;
	}
	while (!entry->is_prefix && out > entry->text && out[-1] == ' ')
		out--;
	*out = '\0';
	return at;
}

int pi_selection_add(pi_selection *selection, const char *list, struct pi_err *err)
{
	const char *at = list + strspn(list, " \t");
	PI_CLEANUP(free) char *text = strdup(list);

	if (!text)
		return pi_fail(err, ENOMEM, "out of memory");
	do {
		struct pi_selection_entry entry = { .text = text, .includes = *at != '-' };
		at = read_entry(at + (*at == '+' || *at == '-'), &entry);
		if (!at)
			return pi_fail(err, EINVAL, "in '%s', a '*' is not at the end of its entry",
				       list);
		if (!*text && !entry.is_prefix)
			return pi_fail(err, EINVAL, "'%s' has an empty entry", list);
		entry.text = strdup(text);
		if (!entry.text || !pi_vector_push(selection, entry)) {
			free(entry.text);
			return pi_fail(err, ENOMEM, "out of memory");
		}
	} while (*at);
	return 0;
}

void pi_selection_clear(pi_selection *selection)
{
	for (size_t i = 0; i < selection->count; i++)
		free(selection->items[i].text);
	free(selection->items);
	*selection = (pi_selection){ 0 };
}

static bool unmatched(const pi_selection *selection, bool by_default)
{
	return by_default && (selection->count == 0 || !selection->items[0].includes);
}

bool pi_selects_name(const pi_selection *selection, const char *name)
{
	for (size_t i = selection->count; i-- > 0;) {
		const struct pi_selection_entry *entry = &selection->items[i];
		if (strncmp(entry->text, name, strlen(entry->text) + !entry->is_prefix) == 0)
			return entry->includes;
	}
	return unmatched(selection, true);
}

/* Moves *text past as much of `part` as it spells, and gives true if that is all of it. */
static bool follow(const char **text, struct pi_utf part)
{
	for (size_t i = 0; i < part.length; i++, ++*text) {
		char wanted = part.text[i] == '/' ? '.' : part.text[i];
		if (!**text || (**text == '/' ? '.' : **text) != wanted)
			return false;
	}
	return true;
}

bool pi_selects_method(const pi_selection *selection, bool by_default, struct pi_utf owner,
		       struct pi_utf name)
{
	for (size_t i = selection->count; i-- > 0;) {
		const struct pi_selection_entry *entry = &selection->items[i];
		const char *text = entry->text;
		bool whole = follow(&text, owner) &&
			     (!*text || (follow(&text, pi_utf(".")) && follow(&text, name)));
		if (!*text && (whole || entry->is_prefix))
			return entry->includes;
	}
	return unmatched(selection, by_default);
}

bool pi_may_select_class(const pi_selection *selection, bool by_default, struct pi_utf owner)
{
	for (size_t i = selection->count; i-- > 0;) {
		const struct pi_selection_entry *entry = &selection->items[i];
		const char *text = entry->text;
		bool whole = follow(&text, owner);
		if (!*text && (whole || entry->is_prefix))
			return entry->includes;
		if (whole && entry->includes && follow(&text, pi_utf(".")))
			return true;
	}
	return unmatched(selection, by_default);
}
