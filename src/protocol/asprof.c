#include "protocol/asprof.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

#define DEFAULT_TRACES "100"
#define DEFAULT_FLAT "200"

#define TEXT(name)                                      \
	{                                               \
#name, offsetof(struct pi_asprof, name) \
	}

static const struct {
	const char *key;
	size_t offset;
} texts[] = {
	TEXT(interval),	  TEXT(alloc),	  TEXT(lock),	     TEXT(wall),    TEXT(nativemem),
	TEXT(nativelock), TEXT(live),	  TEXT(file),	     TEXT(timeout), TEXT(loop),
	TEXT(log),	  TEXT(quiet),	  TEXT(flat),	     TEXT(traces),  TEXT(total),
	TEXT(title),	  TEXT(minwidth), TEXT(reverse),     TEXT(threads), TEXT(simple),
	TEXT(dot),	  TEXT(sig),	  TEXT(ann),	     TEXT(lib),	    TEXT(norm),
	TEXT(cstack),	  TEXT(alluser),  TEXT(jstackdepth),
};

static const char *const actions[] = { "",     "start",	 "resume", "stop",
				       "dump", "status", "list",   "version" };

/* The second word is the extension of a file. */
static const struct {
	const char *key, *extension;
	enum pi_asprof_output output;
} outputs[] = {
	{ "flat", ".txt", PI_ASPROF_TEXT },
	{ "traces", ".txt", PI_ASPROF_TEXT },
	{ "summary", ".txt", PI_ASPROF_TEXT },
	{ "collapsed", ".collapsed", PI_ASPROF_COLLAPSED },
	{ "folded", ".folded", PI_ASPROF_COLLAPSED },
	{ "flamegraph", ".html", PI_ASPROF_PAGE },
	{ "tree", ".html", PI_ASPROF_PAGE },
	{ "jfr", ".jfr", PI_ASPROF_JFR },
	{ "otlp", ".otlp", PI_ASPROF_OTLP },
};

uint64_t pi_asprof_number(const char *text, enum pi_asprof_unit unit)
{
	static const char *const letters[] = { "numsbkg", "bkmg", "smhd" };
	static const uint64_t factors[][7] = { { 1, 1000, 1000000, 1000000000, 1, 1 << 10,
						 1 << 30 },
					       { 1, 1 << 10, 1 << 20, 1 << 30 },
					       { 1, 60, 3600, 86400 } };
	char *end;

	if (!text || !*text)
		return 0;

	uint64_t number = strtoull(text, &end, 10);
	const char *letter =
		*end ? strchr(letters[unit], tolower((unsigned char)*end)) : letters[unit];
	return isdigit((unsigned char)*text) && letter &&
			       !__builtin_mul_overflow(
				       number, factors[unit][letter - letters[unit]], &number)
		       ? number
		       : UINT64_MAX;
}

static const char **text_of(struct pi_asprof *parsed, const char *key)
{
	for (size_t i = 0; i < PI_COUNT(texts); i++)
		if (strcmp(key, texts[i].key) == 0)
			return (const char **)((char *)parsed + texts[i].offset);
	return NULL;
}

static int take_event(struct pi_asprof *parsed, const char *name, struct pi_err *err)
{
	const char **own = text_of(parsed, name);

	if (own && own != &parsed->wall && own >= &parsed->alloc && own <= &parsed->nativelock) {
		*own = *own ?: "";
		return 0;
	}
	if (!*name || parsed->event)
		return pi_fail(err, EINVAL, "%s",
			       *name ? "Duplicate event argument" : "event must not be empty");
	if (strchr(name, '.'))
		return pi_fail(err, ENOTSUP,
			       "pinspect does not sample the calls of a method such as %s; use "
			       "`pinspect record --trace`",
			       name);
	parsed->event = name;
	return 0;
}

static int take(struct pi_asprof *parsed, const char *key, const char *value, struct pi_err *err)
{
	struct pi_asprof_patterns *patterns = strcmp(key, "include") == 0   ? &parsed->include
					      : strcmp(key, "exclude") == 0 ? &parsed->exclude
									    : NULL;
	const char **text = text_of(parsed, key);
	bool is_known = text || patterns;

	if (strcmp(key, "event") == 0 || strcmp(key, "cpu") == 0)
		return take_event(parsed, *key == 'e' ? value : key, err);
	if (strcmp(key, "samples") == 0) {
		parsed->total = NULL;
		return 0;
	}
	if (patterns && patterns->count == PI_ASPROF_PATTERNS)
		return pi_fail(err, E2BIG, "there can be %d of %s", PI_ASPROF_PATTERNS, key);
	if (patterns)
		patterns->items[patterns->count++] = value;
	if (text)
		*text = value;
	for (size_t i = 1; i < PI_COUNT(actions); i++)
		if (strcmp(key, actions[i]) == 0 && (is_known = true))
			parsed->action = (enum pi_asprof_action)i;
	for (size_t i = 0; i < PI_COUNT(outputs); i++)
		if (strcmp(key, outputs[i].key) == 0 && (is_known = true))
			parsed->output = outputs[i].output;
	return is_known ? 0
			: pi_fail(err, ENOTSUP, "pinspect has no option '%s' of async-profiler's",
				  key);
}

static int check_values(const struct pi_asprof *parsed, struct pi_err *err)
{
	const struct {
		const char *key, *text;
		enum pi_asprof_unit unit;
	} numbers[] = {
		{ "interval", parsed->interval, PI_ASPROF_NS },
		{ "alloc", parsed->alloc, PI_ASPROF_BYTES },
		{ "lock", parsed->lock, PI_ASPROF_NS },
		{ "wall", parsed->wall, PI_ASPROF_NS },
		{ "nativemem", parsed->nativemem, PI_ASPROF_BYTES },
		{ "nativelock", parsed->nativelock, PI_ASPROF_NS },
		{ "timeout", parsed->timeout, PI_ASPROF_SECONDS },
		{ "loop", parsed->loop, PI_ASPROF_SECONDS },
		{ "flat", parsed->flat, PI_ASPROF_BYTES },
		{ "traces", parsed->traces, PI_ASPROF_BYTES },
		{ "jstackdepth", parsed->jstackdepth, PI_ASPROF_BYTES },
	};

	for (size_t i = 0; i < PI_COUNT(numbers); i++)
		if (pi_asprof_number(numbers[i].text, numbers[i].unit) == UINT64_MAX ||
		    (numbers[i].unit == PI_ASPROF_SECONDS && numbers[i].text &&
		     strchr(numbers[i].text, ':')))
			return pi_fail(err, EINVAL, "Invalid %s: %s", numbers[i].key,
				       numbers[i].text);
	return parsed->file && !*parsed->file ? pi_fail(err, EINVAL, "file must not be empty") : 0;
}

int pi_asprof_parse(const char *command, struct pi_asprof *parsed, struct pi_err *err)
{
	char *rest;
	int rc = 0;

	*parsed = (struct pi_asprof){ 0 };
	if (strlen(command) >= sizeof(parsed->words))
		return pi_fail(err, E2BIG, "the command has %d bytes or more", PI_ASPROF_LONGEST);
	for (char *key = strtok_r(memcpy(parsed->words, command, strlen(command)), ",", &rest); key;
	     key = strtok_r(NULL, ",", &rest)) {
		char *value = strchrnul(key, '=');

		if (*value)
			*value++ = '\0';
		/* All is read, so that a failure can go to the log. */
		rc = take(parsed, key, value, rc < 0 ? &(struct pi_err){ 0 } : err) ?: rc;
	}
	if (parsed->file && !parsed->output) {
		parsed->output = PI_ASPROF_TEXT;
		parsed->traces = DEFAULT_TRACES;
		parsed->flat = DEFAULT_FLAT;
		for (size_t i = 0; i < PI_COUNT(outputs); i++)
			if (strcmp(strrchr(parsed->file, '.') ?: "", outputs[i].extension) == 0)
				parsed->output = outputs[i].output;
	}
	if (!parsed->action && parsed->output)
		parsed->action = PI_ASPROF_DUMP;
	return rc ?: check_values(parsed, err);
}
