#include "cli/record/rotation.h"

#include <ctype.h>

#include "base/quantity.h"
#include "cli/cli.h"

#define SHORTEST_NS (100 * PI_MS)
#define FEWEST_BYTES 1024

static int parse_one(struct pi_limit *limit, const char *option, const char *text)
{
	const char *unit = text + strspn(text, " \t0123456789.");
	/* The one place where letter case matters: 10m are minutes, and 10M are megabytes. */
	bool megabytes = unit[0] == 'M' && !isalpha((unsigned char)unit[1]);
	struct pi_err ignored;
	uint64_t amount;

	if (*unit && !megabytes && pi_parse_duration(text, &amount, &ignored) == 0) {
		limit->ns = amount;
		return amount >= SHORTEST_NS
			       ? PI_EXIT_OK
			       : pi_cli_usage_error("record", "%s: '%s' is less than 100ms", option,
						    text);
	}
	if (!*unit || pi_parse_size(text, &amount, &ignored) < 0)
		return pi_cli_usage_error("record",
					  "%s: '%s' is neither a time such as 60s, 10m or 7d, nor "
					  "a size such as 50MB",
					  option, text);
	limit->bytes = amount;
	return amount >= FEWEST_BYTES
		       ? PI_EXIT_OK
		       : pi_cli_usage_error("record", "%s: '%s' is less than 1KB", option, text);
}

int pi_parse_limit(struct pi_limit *limit, const char *option, const char *text)
{
	PI_CLEANUP(free) char *copy = strdup(text);
	int status = copy ? PI_EXIT_OK : PI_EXIT_FAILURE;
	struct pi_limit given = { 0 };
	int count = 0;

	for (char *rest = copy; rest && status == PI_EXIT_OK; count++)
		status = parse_one(&given, option, strsep(&rest, ","));
	if (status == PI_EXIT_OK && count > (given.ns > 0) + (given.bytes > 0))
		return pi_cli_usage_error("record", "%s takes one time and one size at most",
					  option);
	*limit = (struct pi_limit){ given.ns ?: limit->ns, given.bytes ?: limit->bytes };
	return status;
}

int pi_check_rotation(const struct pi_rotation_rules *rules, const struct pi_plan *plan,
		      bool traces)
{
	const struct pi_limit *file = &rules->file, *keep = &rules->keep;

	if (!pi_limit_is_set(*file))
		return pi_limit_is_set(*keep)
			       ? pi_cli_usage_error("record",
						    "--keep needs --rotate, as in --rotate 60s")
			       : PI_EXIT_OK;
	if ((keep->ns && keep->ns < file->ns) || (keep->bytes && keep->bytes < file->bytes))
		return pi_cli_usage_error("record", "--keep must be at least as much as --rotate");
	if (traces)
		return pi_cli_usage_error(
			"record", "itrace cannot rotate, since a trace is read from its start");
	if (plan->adaptive)
		return pi_cli_usage_error("record", "--adaptive cannot rotate, since which counts "
						    "are exact is known only at the end");
	return PI_EXIT_OK;
}
