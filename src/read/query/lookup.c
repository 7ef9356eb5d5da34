#include "read/query/lookup.h"

#include <stdio.h>
#include <strings.h>

#define LISTED 5

/* Higher is better; 0 is no match. */
static int fit(const char *name, const char *wanted)
{
	size_t length = strlen(name), wanted_length = strlen(wanted);

	if (wanted_length > length)
		return 0;

	const char *end = name + length - wanted_length;
	if (strcasecmp(end, wanted) == 0 && (end == name || end[-1] == '.' || end[-1] == ':'))
		return (end == name ? 5 : 3) + (strcmp(end, wanted) == 0);
	return (strcasestr(name, wanted) != NULL) + (strstr(name, wanted) != NULL);
}

struct candidates {
	const char *names[LISTED + 1];
	size_t count;
	int fit;
};

static void consider(struct candidates *best, const char *name, int its_fit)
{
	if (its_fit > best->fit)
		*best = (struct candidates){ .fit = its_fit };
	if (its_fit < best->fit || best->count > LISTED)
		return;
	for (size_t i = 0; i < best->count; i++)
		if (best->names[i] == name)
			return;
	best->names[best->count++] = name;
}

int pi_lookup_name(const struct pi_labels *labels, const char *wanted, const char **name,
		   struct pi_err *err)
{
	struct candidates best = { .fit = 1 };
	char list[LISTED * 160] = "";
	size_t used = 0;

	for (uint32_t i = 1; i < labels->all.count; i++) {
		const struct pi_label *label = pi_label(labels, i);
		if (label->kind != PI_LABEL_GROUP)
			consider(&best, label->name, fit(label->name, wanted));
	}
	if (best.count == 0)
		return pi_fail(err, ENOENT, "no sampled function has '%s' in its name", wanted);
	if (best.count == 1) {
		*name = best.names[0];
		return 0;
	}
	for (size_t i = 0; i < PI_MIN(best.count, LISTED); i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%.150s", i ? ", " : "",
				 best.names[i]);
	return pi_fail(err, EINVAL, "'%.100s' fits several functions: %s%s", wanted, list,
		       best.count > LISTED ? " and more" : "");
}
