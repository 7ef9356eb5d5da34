#include "cli/record/itrace.h"

#include <inttypes.h>
#include <strings.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/record/messages.h"
#include "protocol/itrace/state.h"

bool pi_itrace_set_engine(struct pi_itrace_options *options, const char *name)
{
	for (enum pi_itrace_engine engine = PI_ITRACE_TRANSLATE; engine < PI_ITRACE_ENGINES;
	     engine++) {
		if (strcasecmp(name, pi_itrace_engine_names[engine]) == 0) {
			options->engine = engine;
			return true;
		}
	}
	return false;
}

int pi_itrace_set_window(struct pi_itrace_options *options, const char *name)
{
	options->window = name;
	return *name ? PI_EXIT_OK : pi_cli_usage_error("record", "--from needs a function's name");
}

int pi_itrace_set_limit(struct pi_itrace_options *options, const char *text)
{
	struct pi_err err;

	if (pi_parse_count(text, &options->limit, &err) < 0)
		return pi_cli_usage_error("record", "--limit: %s", err.msg);
	return options->limit ? PI_EXIT_OK
			      : pi_cli_usage_error("record", "--limit must be 1 or more");
}

static void tell_complete(const char *path, uint64_t instructions)
{
	pi_cli_message("%" PRIu64 " instructions written to %s", instructions, path);
}

int pi_itrace_check_options(struct pi_itrace_options *options,
			    const struct pi_session_options *session, bool wanted, bool samples)
{
	const struct pi_plan *plan = &session->plan;

	options->on_complete = tell_complete;
	options->on_note = pi_record_tell_message;
	if (!wanted)
		return options->engine || options->window || options->limit
			       ? pi_cli_usage_error("record", "--from, --limit and the engines "
							      "translate and step need -e itrace")
			       : PI_EXIT_OK;
	if (plan->count > 0)
		return pi_cli_usage_error("record", "itrace cannot be recorded together with %s",
					  plan->events[0].name);
	if (samples || plan->jit_code != PI_CODE_HOT || plan->methods || plan->counts_only ||
	    plan->itt_sync)
		return pi_cli_usage_error("record",
					  "itrace takes no -i, nor the options of other events");
	if (plan->engine != PI_ENGINE_AUTO)
		return pi_cli_usage_error("record", "the engines of itrace are translate and step");
	if (!session->command && session->targets.pids.count == 0)
		return pi_cli_usage_error("record", "itrace needs a command or -p");
	if (!session->command && options->engine != PI_ITRACE_STEP)
		return pi_cli_usage_error("record",
					  "a running process can only be stepped; --engine step "
					  "does that, but " PI_STEPPING_RISK);
	return PI_EXIT_OK;
}
