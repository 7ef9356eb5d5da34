#include "cli/record/itrace.h"

#include <inttypes.h>
#include <strings.h>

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

static void tell_complete(const char *path, uint64_t instructions)
{
	pi_cli_message("%" PRIu64 " instructions written to %s", instructions, path);
}

void pi_itrace_check_options(struct pi_itrace_options *options,
			     const struct pi_session_options *session, bool wanted, bool samples)
{
	const struct pi_plan *plan = &session->plan;

	options->on_complete = tell_complete;
	options->on_note = pi_record_tell_message;
	if (options->window && !*options->window)
		pi_usage_error("--from needs a function's name");
	if (options->call && (!options->window || options->engine == PI_ITRACE_STEP))
		pi_usage_error("--call needs --from, and the translate engine");
	if (!wanted && (options->engine || options->window || options->limit))
		pi_usage_error("--from, --limit and the engines translate and step need -e itrace");
	if (!wanted)
		return;
	if (plan->count > 0)
		pi_usage_error("itrace cannot be recorded together with %s", plan->events[0].name);
	if (samples || plan->jit_code != PI_CODE_HOT || plan->methods || plan->counts_only ||
	    plan->itt_sync)
		pi_usage_error("itrace takes no -i, nor the options of other events");
	if (plan->engine != PI_ENGINE_AUTO)
		pi_usage_error("the engines of itrace are translate and step");
	if (!session->command && session->targets.pids.count == 0)
		pi_usage_error("itrace needs a command or -p");
	if (!session->command && options->engine != PI_ITRACE_STEP)
		pi_usage_error("a running process can only be stepped; --engine step "
			       "does that, but " PI_STEPPING_RISK);
}
