#include "base/request_names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define SPACE " \t\r\n\f\v"

#define LONGEST_WORD 32
#define SHORTEST_HEX_ID 8
#define SHORTEST_TOKEN 13
#define QUOTES "'\"`$"

struct writer {
	char *start, *at, *last;
	bool quotes_names; /* the statement has a name in double quotes where no literal can stand
			    */
};

static void put(struct writer *out, const char *text, size_t length)
{
	out->at = mempcpy(out->at, text, PI_MIN(length, (size_t)(out->last - out->at)));
	*out->at = '\0';
}

static bool is_in(char c, const char *set)
{
	return c && strchr(set, c);
}

/* A word may have one digit at its end, as v2 and oauth2 have. A token changes case often, or has
 * few vowels. */
static bool is_word(const char *segment, size_t length)
{
	size_t letters = PI_MIN(strspn(segment, LOWER UPPER "-_."), length), humps = 0, vowels = 0;

	for (size_t i = 0; i < letters; i++) {
		humps += i > 0 && is_in(segment[i], UPPER) && is_in(segment[i - 1], LOWER);
		vowels += is_in(segment[i], "aeiouAEIOU-_.");
	}
	return length <= LONGEST_WORD && 4 * humps <= length &&
	       (length < SHORTEST_TOKEN || 4 * vowels > length) &&
	       (length < SHORTEST_HEX_ID || strspn(segment, HEX "ABCDEF-") < length) &&
	       (letters == length ||
		(letters > 0 && letters + 1 == length && is_in(segment[letters], DIGITS) &&
		 is_in(segment[letters - 1], LOWER)));
}

void pi_name_of_path(const char *path, char *name, size_t size)
{
	struct writer out = { name, name, name + size - 1, false };
	const char *end = path + strcspn(path, "?# "),
		   *host = memmem(path, (size_t)(end - path), "://", 3);

	if (host && *path != '/')
		path = PI_MIN(strchrnul(host + 3, '/'), end);
	put(&out, "/", 1);
	for (path += path < end && *path == '/'; path < end;) {
		size_t length = strcspn(path, "/;?# ");

		if (is_word(path, length))
			put(&out, path, length);
		else
			put(&out, "{id}", strlen("{id}"));
		path = PI_MIN(strchrnul(path, '/'), end);
		put(&out, path, path < end);
		path += path < end;
	}
}

/* Databases disagree on what a backslash before a quote means, so nothing after one is kept. */
static const char *skip_quoted(const char *at)
{
	char quote = *at++;

	for (; *at; at++) {
		if (*at == quote && at[-1] == '\\')
			break;
		if (*at == quote && *++at != quote)
			return at;
	}
	return strchr(at, '\0');
}

static const char *skip_until(const char *at, const char *closer, size_t length)
{
	const char *found = memmem(at, strlen(at), closer, length);

	return found ? found + length : strchr(at, '\0');
}

static bool is_name_char(char c)
{
	return is_in(c, LOWER UPPER DIGITS "_$") || (unsigned char)c >= 0x80;
}

static bool ends_in_any(const struct writer *out, const char *const *words)
{
	const char *end = out->at - (out->at > out->start && out->at[-1] == ' ');

	for (; *words; words++)
		if ((size_t)(end - out->start) >= strlen(*words) &&
		    strncasecmp(end - strlen(*words), *words, strlen(*words)) == 0)
			return true;
	return false;
}

/* MySQL and SQLite have literals in double quotes. Those hold a name where a table or a column must
 * stand, and in a statement with such names wherever no value is likely. */
static bool expects_name(struct writer *out, const char *after)
{
	static const char *const before_tables[] = {
		"from", "join", "into", "update", "table", NULL
	};
	static const char *const before_values[] = { "=",    "<",   ">",  "like",
						     "in (", "in(", "?,", NULL };

	if (ends_in_any(out, before_tables))
		return out->quotes_names = true;
	return *after == '.' || (out->at > out->start && out->at[-1] == '.') ||
	       (out->quotes_names && !ends_in_any(out, before_values) &&
		!strcasestr(out->start, "values"));
}

/* Returns the end of the literal that begins here, or NULL. */
static const char *skip_literal(struct writer *out, const char *at)
{
	size_t tag = *at == '$' ? 1 + strspn(at + 1, LOWER UPPER "_") : 0;
	const char *quote = at + (is_in(*at, "nN") && is_in(at[1], "qQ"));

	if (is_in(*quote, "qQ") && quote[1] == '\'' && quote[2]) {
		const char *pair = strchr("[]{}()<>", quote[2]);
		char closer[] = { pair && is_in(*pair, "[{(<") ? pair[1] : quote[2], '\'' };

		return skip_until(quote + 3, closer, sizeof(closer));
	}
	if (is_in(*at, "bBeEnNxX") && at[1] == '\'')
		at++;
	if (*at == '\'' || (*at == '"' && !expects_name(out, skip_quoted(at))))
		return skip_quoted(at);
	if (tag && at[tag] == '$')
		return skip_until(at + tag + 1, at, tag + 1);
	if (is_in(*at, DIGITS) || (is_in(*at, ".$") && is_in(at[1], DIGITS)))
		return at + 1 + strspn(at + 1, LOWER UPPER DIGITS "._");
	for (const char *const *word = (const char *const[]){ "true", "false", NULL }; *word;
	     word++)
		if (strncasecmp(at, *word, strlen(*word)) == 0 && !is_name_char(at[strlen(*word)]))
			return at + strlen(*word);
	return *at == '?' ? at + 1 : NULL;
}

/* Drops the ending, with or without a space after it, if the text has it. */
static bool drop_ending(struct writer *out, const char *ending)
{
	char *end = out->at - (out->at > out->start && out->at[-1] == ' ');
	size_t length = strlen(ending);

	if ((size_t)(end - out->start) < length || memcmp(end - length, ending, length) != 0)
		return false;
	*(out->at = end - length) = '\0';
	return true;
}

/* Databases disagree on what a comment is, and on whether one can hold another. Where that decides
 * what is quoted, the rest goes too. */
static const char *skip_space(const char *at)
{
	for (const char *end;; at = end) {
		at += strspn(at, SPACE);

		bool is_block = at[0] == '/' && at[1] == '*';
		if (is_block)
			end = skip_until(at + 2, "*/", 2);
		else if (at[0] == '#' || (is_in(at[0], "-/") && at[1] == at[0]))
			end = strchrnul(at, '\n');
		else
			return at;

		size_t length = (size_t)(end - at);
		bool is_standard = is_block || (*at == '-' && is_in(at[2], SPACE));
		if (is_block ? memmem(at + 2, length - 2, "/*", 2) != NULL
			     : !is_standard && strcspn(at, QUOTES) < length)
			return strchr(at, '\0');
	}
}

/* These may have a password that is not quoted. */
static bool names_credentials(const char *word, size_t length)
{
	static const char *const words[] = { "identified", "password" };

	for (size_t i = 0; i < PI_COUNT(words); i++)
		if (length == strlen(words[i]) && strncasecmp(word, words[i], length) == 0)
			return true;
	return false;
}

/* Square brackets hold a name, or an array's values. */
static bool has_lone_quote(const char *at)
{
	bool is_open = false;

	for (; *at && *at != ']'; at++)
		is_open ^= *at == '\'';
	return is_open;
}

static void write_statement(const char *at, struct writer *out)
{
	bool is_definition = strncasecmp(at, "create", 6) == 0 ||
			     strncasecmp(at, "alter", 5) == 0 || strncasecmp(at, "grant", 5) == 0 ||
			     strncasecmp(at, "set", 3) == 0;

	for (*(out->at = out->start) = '\0'; *at && out->at < out->last;) {
		const char *end = skip_literal(out, at);

		if (end) {
			drop_ending(out, "?,");
			put(out, "?", 1);
			/* A word right after a quote shows that this was its beginning. */
			if (end[-1] == '\'' && is_name_char(*end))
				return;
		} else {
			end = is_in(*at, "\"`") ? skip_quoted(at) : at + 1;
			while (is_name_char(*at) && is_name_char(*end))
				end++;
			if (*at == '[' ? has_lone_quote(at)
				       : memchr(at, '\'', (size_t)(end - at)) != NULL)
				return;
			put(out, at, (size_t)(end - at));
			if (is_definition && names_credentials(at, (size_t)(end - at)))
				return;
			if (*at == ')' &&
			    (drop_ending(out, "(?), (?)") || drop_ending(out, "(?),(?)")))
				put(out, "(?)", 3);
		}
		at = skip_space(end);
		put(out, " ", at > end && *at);
	}
}

/* The columns come before the table that shows how they are quoted. */
void pi_name_of_statement(const char *statement, char *name, size_t size)
{
	struct writer out = { name, name, name + size - 1, false };

	write_statement(skip_space(statement), &out);
	if (out.quotes_names)
		write_statement(skip_space(statement), &out);
}

bool pi_find_trace_id(const char *text, uint64_t id[2])
{
	const char *digits = strchr(text, '-');
	char half[17] = "";

	if (!digits || strspn(++digits, HEX) != 32 || digits[32] != '-')
		return false;
	for (size_t i = 0; i < 2; i++)
		id[i] = strtoull(memcpy(half, digits + 16 * i, 16), NULL, 16);
	return id[0] || id[1];
}
