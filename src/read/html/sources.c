#include "read/html/sources.h"

#include <fts.h>

#include "base/lines.h"
#include "base/text.h"

#define CONTEXT_LINES 2
#define LONGEST_LINE 300
#define LONGEST_CLASS 1000
/* They keep the page small. */
#define MOST_LINES 40000

struct key {
	uint32_t line;
	char class[LONGEST_CLASS + 1];
};

static size_t size_of(const struct key *key)
{
	return offsetof(struct key, class) + strlen(key->class) + 1;
}

bool pi_sources_note(struct pi_sources *sources, const struct pi_labels *labels,
		     const struct pi_sample *samples, size_t count)
{
	for (size_t i = 0; i < count && sources->folders->count > 0; i++) {
		const struct pi_frame *frame = pi_names_frame(labels->names, samples[i].leaf);
		const struct pi_function *function =
			pi_names_function(labels->names, frame->function);
		const char *owner = pi_names_string(labels->names, function->owner);
		struct key key = { 0 };

		if (function->kind != PI_FUNCTION_JAVA || frame->position == 0)
			continue;
		memcpy(key.class, owner, PI_MIN(strcspn(owner, "$"), LONGEST_CLASS));
		/* Line 0 says that the class has any. */
		if (!pi_tally_add(&sources->lines, &key, size_of(&key), 0))
			return false;
		key.line = frame->position;
		if (!pi_tally_add(&sources->lines, &key, size_of(&key), 0))
			return false;
	}
	return true;
}

static struct pi_sum *find(const struct pi_sources *sources, struct key *key, uint64_t line)
{
	key->line = (uint32_t)line;
	return pi_tally_find(&sources->lines, key, size_of(key));
}

/* The class is the longest end of the path that names one. Each is taken from one file only. */
static bool find_class(struct pi_sources *sources, const char *path, struct key *key)
{
	const char *extension = strrchr(path, '.') ?: "";

	if (strcmp(extension, ".java") != 0 && strcmp(extension, ".kt") != 0 &&
	    strcmp(extension, ".scala") != 0)
		return false;
	for (const char *start = path; (start = strchr(start, '/')) && ++start < extension;) {
		snprintf(key->class, sizeof(key->class), "%.*s", (int)(extension - start), start);
		for (char *slash = key->class; (slash = strchr(slash, '/'));)
			*slash = '.';

		struct pi_sum *class = find(sources, key, 0);
		if (class)
			return class->value++ == 0;
	}
	return false;
}

static void put_file(struct pi_json *json, const struct pi_sources *sources, const char *path,
		     struct key *key, size_t *room)
{
	PI_LINES(lines, NULL);
	struct pi_err ignored; /* its lines then show without their text */

	if (pi_lines_open(&lines, path, &ignored) < 0)
		return;
	while (*room > 0 && pi_lines_next(&lines, &ignored) > 0) {
		bool is_near = false;

		for (uint64_t line = PI_MAX(lines.number, CONTEXT_LINES + 1) - CONTEXT_LINES;
		     line <= lines.number + CONTEXT_LINES; line++)
			is_near |= find(sources, key, line) != NULL;
		if (!is_near)
			continue;
		--*room;
		lines.text[pi_utf8_prefix(lines.text, lines.length, LONGEST_LINE)] = '\0';
		pi_json_open(json, NULL, '[');
		pi_json_string(json, NULL, key->class);
		pi_json_number(json, NULL, lines.number);
		pi_json_string(json, NULL, lines.text);
		pi_json_close(json, ']');
	}
}

bool pi_put_sources(struct pi_json *json, const char *key, struct pi_sources *sources)
{
	size_t room = MOST_LINES;
	struct key class;

	pi_json_open(json, key, '[');
	for (size_t i = 0; i < sources->folders->count; i++) {
		/* The folder may itself be a part of the package's path. */
		PI_CLEANUP(free) char *folder = realpath(sources->folders->items[i], NULL);
		FTS *walk = folder ? fts_open((char *[]){ folder, NULL },
					      FTS_PHYSICAL | FTS_NOCHDIR, NULL)
				   : NULL;

		if (!walk)
			return false;
		for (const FTSENT *file; (file = fts_read(walk));)
			if (file->fts_info == FTS_F && find_class(sources, file->fts_path, &class))
				put_file(json, sources, file->fts_path, &class, &room);
		fts_close(walk);
	}
	pi_json_close(json, ']');
	return true;
}
