#include "calltree/points.h"

#include <ctype.h>

#define SPACE " \t\r"

static const char *const actions[PI_POINT_ACTIONS] = {
	"task", "future", "opens", "begin", "end", "names", "submit", "run", "start", "finish"
};
static const char *const uses[] = { "", "text", "path", "sql", "", "named", "trace", "key" };

static char *take_word(char **rest)
{
	if (!*rest)
		return "";
	*rest += strspn(*rest, SPACE);
	return strsep(rest, SPACE);
}

static char *with_slashes(char *name)
{
	for (char *at = name; (at = strchr(at, '.'));)
		*at = '/';
	return name;
}

/* Takes what stands between braces: NUMBER[.ACCESSOR]...[:USE] or NUMBER:is=TYPE. */
static int parse_value(struct pi_point *point, struct pi_name_part *part, char *use,
		       struct pi_err *err)
{
	char *path = strsep(&use, ":"), *end;
	unsigned long number = strtoul(path, &end, 10);

	if (!isdigit((unsigned char)*path) || number > UINT8_MAX || (*end && *end != '.'))
		return pi_fail(err, EINVAL,
			       "a value begins with 0 for this, or a parameter's number");
	if (number && point->parameter && number != point->parameter)
		return pi_fail(err, EINVAL, "only one parameter can be used");
	point->parameter = number ? (uint8_t)number : point->parameter;
	*part = (struct pi_name_part){ PI_USE_TEXT, .is_of_this = number == 0 };
	for (char *rest = *end ? end + 1 : NULL; rest;) {
		char *argument = strsep(&rest, "."), *name = strsep(&argument, "(");

		if (!*name || part->count == PI_MOST_ACCESSORS)
			return pi_fail(err, EINVAL,
				       "a value has up to %d accessors, each with a name",
				       PI_MOST_ACCESSORS);
		if (argument)
			*strchrnul(argument, ')') = '\0';
		part->accessors[part->count++] =
			(struct pi_accessor){ name, argument && *argument ? argument : NULL };
	}
	if (use && strncmp(use, "is=", 3) == 0) {
		part->use = PI_USE_TYPE;
		part->text = with_slashes(use + 3);
		return 0;
	}
	if (use && strncmp(use, "unless=", 7) == 0) {
		part->use = PI_USE_UNLESS;
		part->text = use + 7;
		return 0;
	}
	while (use && (!*use || strcmp(use, uses[part->use]) != 0))
		if (++part->use == PI_COUNT(uses))
			return pi_fail(err, EINVAL,
				       "':%s' is not one of text, path, sql, named, trace, key, "
				       "is= and unless=",
				       use);
	return 0;
}

static int parse_name(struct pi_point *point, char *rest, struct pi_err *err)
{
	bool has_key = false;

	for (bool is_value = false; rest; is_value = !is_value) {
		char *text = strsep(&rest, is_value ? "}" : "{");
		struct pi_name_part *part = &point->parts[point->part_count];

		if (is_value && !rest)
			return pi_fail(err, EINVAL, "a '{' has no '}'");
		if (!is_value && !*text)
			continue;
		if (point->part_count++ == PI_MOST_NAME_PARTS)
			return pi_fail(err, EINVAL, "a name has at most %d parts",
				       PI_MOST_NAME_PARTS);
		*part = (struct pi_name_part){ PI_USE_LITERAL, .text = text };
		if (is_value && parse_value(point, part, text, err) < 0)
			return -EINVAL;
		has_key |= part->use == PI_USE_KEY;
	}
	if (has_key != (point->action == PI_POINT_BEGIN || point->action == PI_POINT_END))
		return pi_fail(err, EINVAL, "begin and end need a value with :key, and only they");
	return 0;
}

static int parse_method(struct pi_point *point, char *word, struct pi_err *err)
{
	char *type = strsep(&word, "("), *dot = strrchr(type, '.');

	if (!dot || dot == type || !dot[1])
		return pi_fail(err, EINVAL, "'%s' is no method, such as com.acme.Shop.order", type);
	*dot = '\0';
	point->type = with_slashes(type);
	point->method = dot + 1;
	point->descriptor = word ?: "";
	return 0;
}

static int number_domain(struct pi_points *points, struct pi_point *point, struct pi_err *err)
{
	for (size_t i = 0; i < points->all.count; i++)
		if (strcmp(points->all.items[i].domain, point->domain) == 0)
			point->domain_number = points->all.items[i].domain_number;
	if (!point->domain_number && points->domain_count == PI_MOST_DOMAINS)
		return pi_fail(err, EINVAL, "there are at most %d domains", PI_MOST_DOMAINS);
	point->domain_number = point->domain_number ?: ++points->domain_count;
	return 0;
}

static int parse_line(struct pi_points *points, char *rest, struct pi_err *err)
{
	const char *action = take_word(&rest);
	struct pi_point point = { 0 };

	if (!*action || *action == '#')
		return 0;
	if (strcmp(action, "trace") == 0)
		return pi_selection_add(&points->traced, rest ?: "", err);
	while (strcmp(action, actions[point.action]) != 0)
		if (++point.action == PI_POINT_ACTIONS)
			return pi_fail(err, EINVAL, "'%s' is no action, such as task", action);
	if (points->all.count == PI_MOST_POINTS)
		return pi_fail(err, E2BIG, "there are at most %d points", PI_MOST_POINTS);
	point.domain = take_word(&rest);

	int rc = parse_method(&point, take_word(&rest), err);
	if (rc == 0)
		rc = parse_name(&point, rest ? rest + strspn(rest, SPACE) : NULL, err)
			     ?: number_domain(points, &point, err);
	return rc < 0 || pi_vector_push(&points->all, point)
		       ? rc
		       : pi_fail(err, ENOMEM, "out of memory");
}

int pi_points_parse(struct pi_points *points, const char *text, struct pi_err *err)
{
	char *rest = points->text = strdup(text);

	if (!rest)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");

		for (char *end = strchr(line, '\0'); end > line && strchr(SPACE, end[-1]);)
			*--end = '\0';

		int rc = parse_line(points, line, err);
		if (rc < 0)
			return pi_wrap(err, rc, "line %zu", number);
	}
	return 0;
}

void pi_points_clear(struct pi_points *points)
{
	free(points->text);
	free(points->all.items);
	pi_selection_clear(&points->traced);
	*points = (struct pi_points){ 0 };
}
