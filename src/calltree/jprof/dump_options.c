#include "calltree/jprof/dump_options.h"

#include "base/quantity.h"
#include "calltree/jprof/options.h"

int pi_dump_set_level(const struct pi_jprof_use *use, struct pi_err *err)
{
	struct pi_heap_level level = { .is_set = true };

	/* A number without a unit is a percentage. */
	if (pi_parse_percent(use->value, &level.percent, err) < 0 &&
	    strpbrk(use->value, "bBkKmMgGtT") && pi_parse_size(use->value, &level.bytes, err) < 0)
		level.bytes = 0;
	if (level.bytes == 0 && level.percent == 0)
		return pi_fail(err, EINVAL,
			       "'%s' is neither a size, such as 200M, nor a percentage up to 100",
			       use->value);
	*(struct pi_heap_level *)use->field = level;
	return 0;
}

int pi_dump_set_agent(const struct pi_jprof_use *use, struct pi_err *err)
{
	static const char *const names[] = { "SYSTEM", "JAVA", "HEAP", "SNAP" };

	for (enum pi_dump_agent agent = 0; agent < PI_COUNT(names); agent++)
		if (strcasecmp(use->value, names[agent]) == 0) {
			*(enum pi_dump_agent *)use->field = agent;
			return 0;
		}
	return pi_fail(err, EINVAL, "'%s' is not JAVA, HEAP, SNAP or SYSTEM", use->value);
}

bool pi_dump_options_watch(const struct pi_dump_options *options)
{
	return options->heap_peak.is_set || options->heap_valley.is_set ||
	       options->vm_peak.is_set || options->vm_valley.is_set;
}

bool pi_dump_options_given(const struct pi_jprof_options *options)
{
	return options->dumps.enabled || options->dumps.vm_at_exit ||
	       pi_dump_options_watch(&options->dumps) || pi_jprof_was_given(options, "VMDUMPAGENT");
}
