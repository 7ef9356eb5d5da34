#include "read/query/short_name.h"

#include <ctype.h>

#include "read/query/stable_name.h"

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* The length of "operator<<" and its like, or 0. */
static size_t operator_length(const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "()",	 "<",  ">" };

	for (size_t i = 0; i < PI_COUNT(signs) && starts_with(at, "operator"); i++)
		if (starts_with(at + strlen("operator"), signs[i]))
			return strlen("operator") + strlen(signs[i]);
	return 0;
}

/* Returns what follows the bracket that closes the one at `at`, or NULL. */
static const char *after_brackets(const char *at)
{
	for (size_t depth = 0; *at;) {
		size_t skipped = operator_length(at) ?: starts_with(at, "->") ? 2 : 0;

		depth += !skipped && strchr("<([", *at);
		if (!skipped && strchr(">)]", *at) && --depth == 0)
			return at + 1;
		at += skipped ?: 1;
	}
	return NULL;
}

static void drop_arguments(char *name)
{
	/* In Rust's <path::Type<T> as path::Trait>::method, the outer brackets and the last names
	 * stay. */
	bool is_qualified = *name == '<';
	char *out = name + is_qualified, *word = out;

	for (const char *at = out, *after; *at;) {
		size_t kept = operator_length(at);

		if (kept) {
			out = (char *)memmove(out, at, kept) + kept;
			at += kept + (at[kept] == ' ' && at[kept + 1] == '<');
		} else if (starts_with(at, "(anonymous namespace)::")) {
			at += strlen("(anonymous namespace)::");
		} else if ((starts_with(at, "::<") && !starts_with(at, "::<impl ") &&
			    (after = after_brackets(at + 2))) ||
			   ((starts_with(at, "[abi:") ||
			     (strchr("<(", *at) && out > name &&
			      (isalnum((unsigned char)out[-1]) || strchr("_)]<>=", out[-1])) &&
			      out > word)) &&
			    (after = after_brackets(at)))) {
			at = after +
			     (*at == '(' && starts_with(after, " const") ? strlen(" const") : 0);
		} else if (is_qualified && starts_with(at, "::")) {
			out = word;
			at += 2;
		} else {
			is_qualified &= *at != '>';
			*out++ = *at;
			word = strchr(" &", *at++) ? out : word;
		}
	}
	*out = '\0';
}

void pi_make_name_short(char *name)
{
	pi_make_name_stable(name);

	/* An open bracket is searched to the end, so too many would take quadratic time. */
	size_t brackets = 0;
	for (const char *at = name; (at = strpbrk(at, "<([")); at++)
		brackets++;
	if (brackets < 2000 &&
	    (strstr(name, "::") || (*name != '<' && strchr(name, '<') && !strchr(name, '.'))))
		drop_arguments(name);
}

static const char primitive_letters[] = "BCDFIJSZ";
static const char *const primitives[] = { "byte", "char", "double", "float",
					  "int",  "long", "short",  "boolean" };

static void replace_from(struct pi_buffer *out, size_t start, uint8_t from, uint8_t to)
{
	for (size_t i = start; i < out->count; i++)
		if (out->items[i] == from &&
		    strncmp((char *)out->items + i + 1, "0x", strlen("0x")) != 0)
			out->items[i] = to;
}

/* Returns the end of the type's descriptor. */
static const char *append_type(struct pi_buffer *out, const char *at, bool with_package)
{
	size_t dimensions = strspn(at, "["), start = out->count;
	const char *type = at + dimensions,
		   *primitive = *type ? strchr(primitive_letters, *type) : NULL;
	const char *end = primitive ? type : strchrnul(type, ';');
	const char *name = with_package ? type : (const char *)memrchr(type, '/', (size_t)(end - type)) ?: type;

	if (primitive)
		pi_buffer_printf(out, "%s", primitives[primitive - primitive_letters]);
	else if (end > name)
		pi_buffer_printf(out, "%.*s", (int)(end - name - 1), name + 1);
	replace_from(out, start, '/', '.');
	while (dimensions-- > 0)
		pi_buffer_printf(out, "[]");
	return end + (*end != '\0');
}

void pi_append_parameters(struct pi_buffer *out, const char *descriptor)
{
	const char *separator = "";

	pi_buffer_printf(out, "(");
	for (const char *at = descriptor + (*descriptor == '('); *at && *at != ')';
	     separator = ", ") {
		pi_buffer_printf(out, "%s", separator);
		at = append_type(out, at, false);
	}
	pi_buffer_printf(out, ")");
}

void pi_append_class_name(struct pi_buffer *out, const char *internal)
{
	size_t start = out->count;

	if (*internal == '[') {
		pi_buffer_printf(out, "%s", "");
		append_type(out, internal, true);
		return;
	}
	pi_buffer_printf(out, "%s", internal);
	replace_from(out, start, '/', '.');
}

void pi_append_internal_name(struct pi_buffer *out, const char *name)
{
	size_t length = strlen(name), start = out->count, primitive = 0;

	for (; length > 2 && strncmp(name + length - 2, "[]", 2) == 0; length -= 2)
		pi_buffer_printf(out, "[");
	while (primitive < PI_COUNT(primitives) &&
	       (strlen(primitives[primitive]) != length ||
		strncmp(name, primitives[primitive], length) != 0))
		primitive++;
	if (!name[length])
		pi_buffer_printf(out, "%s", name);
	else if (primitive < PI_COUNT(primitives))
		pi_buffer_printf(out, "%c", primitive_letters[primitive]);
	else
		pi_buffer_printf(out, "L%.*s;", (int)length, name);
	replace_from(out, start, '.', '/');
}

size_t pi_scope_length(const char *name, bool package)
{
	const char *end = strstr(name, "::");

	if (end) {
		for (const char *later; !package && (later = strstr(end + 2, "::"));)
			end = later;
		return (size_t)(end - name);
	}
	end = strrchr(name, '.');
	if (end && package)
		end = memrchr(name, '.', (size_t)(end - name))
			      ?: memrchr(name, '/', (size_t)(end - name));
	return end ? (size_t)(end - name) : 0;
}

void pi_make_pool_name(char *name)
{
	size_t length = strlen(name), end = length;

	while (end > 0 && isdigit((unsigned char)name[end - 1]))
		end--;
	if (end > 0 && end < length)
		memcpy(name + end, "*", 2);
}
