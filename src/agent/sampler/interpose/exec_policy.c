/* What the sampler does when its program is replaced by another. */
#include "agent/sampler/agent.h"
#include "agent/sampler/exec.h"
#include "agent/sampler/link.h"
#include "agent/sampler/signals.h"
#include "agent/sampler/trigger.h"

static bool is_sandboxed(void)
{
	return pi_agent.sandboxed;
}

/* A signal left pending would meet the next program's default action. */
static bool before_exec(void)
{
	bool recording = pi_agent_is_recording();

	if (recording) {
		pi_triggers_stop();
		pi_link_wait_for_drain();
	}
	pi_signals_before_exec();
	return recording;
}

static void after_failed_exec(bool was_recording)
{
	pi_signals_after_exec();
	if (was_recording)
		pi_triggers_start();
}

const struct pi_exec_policy pi_exec_policy = {
	.is_sandboxed = is_sandboxed,
	.before_exec = before_exec,
	.after_failed_exec = after_failed_exec,
};
