#include "cli/record/rotation.h"

#include <ctype.h>

#include "base/quantity.h"
#include "cli/cli.h"

#define SHORTEST_NS (100 * PI_MS)
#define FEWEST_BYTES 1024

static void parse_one(struct pi_limit *limit, const char *option, const char *text)
{
	const char *unit = text + strspn(text, " \t0123456789.");
	/* The one place where letter case matters: 10m are minutes, and 10M are megabytes. */
	bool megabytes = unit[0] == 'M' && !isalpha((unsigned char)unit[1]);
	struct pi_err ignored;

	if (*unit && !megabytes && pi_parse_duration(text, &limit->ns, &ignored) == 0) {
		if (limit->ns < SHORTEST_NS)
			pi_usage_error("%s: '%s' is less than 100ms", option, text);
	} else if (!*unit || pi_parse_size(text, &limit->bytes, &ignored) < 0) {
		pi_usage_error("%s: '%s' is neither a time such as 60s, 10m or 7d, nor a size such "
			       "as 50MB",
			       option, text);
	} else if (limit->bytes < FEWEST_BYTES) {
		pi_usage_error("%s: '%s' is less than 1KB", option, text);
	}
}

void pi_parse_limit(struct pi_limit *limit, const char *option, const char *text)
{
	struct pi_limit given = { 0 };
	int count = 0;

	for (char *rest = strdupa(text); rest; count++)
		parse_one(&given, option, strsep(&rest, ","));
	if (count > (given.ns > 0) + (given.bytes > 0))
		pi_usage_error("%s takes one time and one size at most", option);
	*limit = (struct pi_limit){ given.ns ?: limit->ns, given.bytes ?: limit->bytes };
}

void pi_check_rotation(const struct pi_rotation_rules *rules, const struct pi_plan *plan,
		       bool traces)
{
	const struct pi_limit *file = &rules->file, *keep = &rules->keep;

	if (!pi_limit_is_set(*file) && pi_limit_is_set(*keep))
		pi_usage_error("--keep needs --rotate, as in --rotate 60s");
	if (!pi_limit_is_set(*file))
		return;
	if ((keep->ns && keep->ns < file->ns) || (keep->bytes && keep->bytes < file->bytes))
		pi_usage_error("--keep must be at least as much as --rotate");
	if (traces)
		pi_usage_error("itrace cannot rotate, since a trace is read from its start");
	if (plan->adaptive)
		pi_usage_error("--adaptive cannot rotate, since which counts "
			       "are exact is known only at the end");
}
