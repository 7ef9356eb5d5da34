#include "em/core/emconf.h"

#include <stdio.h>

#include "base/lines.h"
#include "base/setting_line.h"

#define MOST_ENTRIES 10000

static const char *const fields[] = {
	"jits",		  "filter",	  "file",	 "genProfile",	   "useProfile",
	"profilerType",	  "mode",	  "tbsTimeout",	 "entryThreshold", "backedgeThreshold",
	"vpalgo",	  "vpSteadySize", "vpClearSize", "updateStrategy", "tbsInitialTimeout",
	"vpClearInterval"
};

static bool is_space(char character)
{
	return character == ' ' || character == '\t';
}

char *pi_emconf_trimmed(struct pi_emconf *conf, const char *text, size_t length)
{
	for (; length > 0 && is_space(*text); length--)
		text++;
	while (length > 0 && is_space(text[length - 1]))
		length--;
	return pi_arena_string(&conf->arena, text, length);
}

/* Only in a file, where the entry has a line, are quotes taken off. */
static int split(struct pi_emconf *conf, const char *text, struct pi_emconf_entry *entry,
		 struct pi_err *err)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text)
		return pi_fail(err, EINVAL, "%.200s: expected KEY=VALUE", text);
	entry->key = pi_emconf_trimmed(conf, text, (size_t)(equals - text));

	char *value = pi_emconf_trimmed(conf, equals + 1, strlen(equals + 1));
	entry->value = value;
	if (!entry->key || !value)
		return pi_fail(err, ENOMEM, "out of memory");
	return entry->line ? pi_unquote(value, err) : 0;
}

static int push(pi_emconf_entries *list, struct pi_emconf_entry entry, struct pi_err *err)
{
	if (list->count == MOST_ENTRIES)
		return pi_fail(err, E2BIG, "there are more than %d keys", MOST_ENTRIES);
	return pi_vector_push(list, entry) ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

int pi_emconf_add_property(struct pi_emconf *conf, const char *text, struct pi_err *err)
{
	struct pi_emconf_entry entry = { 0 };

	return split(conf, text, &entry, err) ?: push(&conf->properties, entry, err);
}

struct pi_emconf_entry *pi_emconf_find_property(const struct pi_emconf *conf, const char *key)
{
	struct pi_emconf_entry *alike = NULL;

	for (size_t i = 0; i < conf->properties.count; i++) {
		struct pi_emconf_entry *entry = &conf->properties.items[i];
		if (strcmp(entry->key, key) == 0)
			return entry;
		if (!alike && strcasecmp(entry->key, key) == 0)
			alike = entry;
	}
	return alike;
}

const char *pi_emconf_property(const struct pi_emconf *conf, const char *key)
{
	const struct pi_emconf_entry *entry = pi_emconf_find_property(conf, key);

	return entry ? entry->value : NULL;
}

static int parse_property(struct pi_emconf *conf, const char *text, unsigned line,
			  struct pi_err *err)
{
	static const char *const prefixes[] = { "-D", "-XD", "-XX:" };
	struct pi_emconf_entry entry = { .line = line };

	if ((!strncmp(text, "-XX:+", 5) || !strncmp(text, "-XX:-", 5)) && text[5]) {
		entry.key = text + 5;
		entry.value = text[4] == '+' ? "on" : "off";
		return push(&conf->properties, entry, err);
	}
	for (size_t i = 0; i < PI_COUNT(prefixes); i++)
		if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
			return split(conf, text + strlen(prefixes[i]), &entry, err)
				       ?: push(&conf->properties, entry, err);
	return pi_fail(err, EINVAL, "%.200s: a property starts with -D, -XD or -XX:", text);
}

static int parse_key(struct pi_emconf *conf, const char *text, unsigned line, struct pi_err *err)
{
	struct pi_emconf_entry entry = { .line = line };
	int rc = split(conf, text, &entry, err);

	if (rc < 0)
		return rc;

	const char *dot = strrchr(entry.key, '.');
	bool known = strcasecmp(entry.key, "chains") == 0;
	entry.field = dot ? dot + 1 : entry.key;
	for (size_t i = 0; dot && i < PI_COUNT(fields); i++)
		known |= strcasecmp(entry.field, fields[i]) == 0;
	return known ? push(&conf->entries, entry, err)
		     : pi_fail(err, EINVAL, "%.200s: there is no such key", entry.key);
}

static int parse_line(struct pi_emconf *conf, const char *start, size_t length, unsigned line,
		      struct pi_err *err)
{
	char *text = pi_emconf_trimmed(conf, start, length);

	if (!text)
		return pi_fail(err, ENOMEM, "out of memory");
	if (memchr(start, 0, length))
		return pi_fail(err, EINVAL, "there is a NUL byte; save the file as UTF-8");

	int rc = pi_cut_comment(text, err);
	if (rc < 0 || !*text)
		return rc;
	for (char *end = text + strlen(text); is_space(end[-1]);)
		*--end = '\0';
	return (*text == '-' ? parse_property : parse_key)(conf, text, line, err);
}

int pi_emconf_parse(struct pi_emconf *conf, const char *name, const char *text, struct pi_err *err)
{
	PI_LINES(lines, fmemopen((char *)text, strlen(text), "r"));
	int rc;

	lines.owns_stream = lines.in;
	if (!lines.in || !(conf->name = pi_arena_string(&conf->arena, name, strlen(name))))
		return pi_fail(err, ENOMEM, "out of memory");
	while ((rc = pi_lines_next(&lines, err)) > 0)
		if ((rc = parse_line(conf, lines.text, lines.length, (unsigned)lines.number, err)) <
		    0)
			break;
	return rc < 0 ? pi_wrap(err, rc, "%s:%u", name, (unsigned)lines.number) : 0;
}

int pi_emconf_read(struct pi_emconf *conf, const char *path, struct pi_err *err)
{
	PI_CLEANUP(free) char *text = NULL;

	return pi_read_small_text(path, &text, err) ?: pi_emconf_parse(conf, path, text, err);
}

struct pi_emconf_entry *pi_emconf_find(struct pi_emconf *conf, const char *owner, const char *field,
				       struct pi_emconf_entry *previous)
{
	size_t length = owner ? strlen(owner) : 0;

	for (size_t i = previous ? (size_t)(previous - conf->entries.items) + 1 : 0;
	     i < conf->entries.count; i++) {
		struct pi_emconf_entry *entry = &conf->entries.items[i];
		if ((size_t)(entry->field - entry->key) == (owner ? length + 1 : 0) &&
		    strncasecmp(entry->key, owner ?: "", length) == 0 &&
		    strcasecmp(entry->field, field) == 0) {
			entry->used = true;
			return entry;
		}
	}
	return NULL;
}

void pi_emconf_clear(struct pi_emconf *conf)
{
	free(conf->entries.items);
	free(conf->properties.items);
	pi_arena_clear(&conf->arena);
}
