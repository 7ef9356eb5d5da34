#include "agent/sampler/agent.h"

#include "agent/sampler/link.h"
#include "base/clock.h"

/* Only libpinspect-sampler.so has it. */
__attribute__((weak, visibility("hidden"))) void pi_agent_start(void);

struct pi_agent pi_agent = { .start = pi_agent_start };

bool pi_agent_is_recording(void)
{
	return pi_agent.pool && !pi_agent.sandboxed && pi_syscall(SYS_getpid) == pi_agent.pid &&
	       !pi_agent.pool->stopped;
}

__attribute__((destructor)) void pi_agent_before_exit(void)
{
	if (!pi_agent_is_recording())
		return;
	/* With malloc comes rss, whose last reading needs the process even if no sample waits. */
	if (pi_agent.settings.jvm_sources[PI_SOURCE_MALLOC].interval)
		pi_link_wait_for_round();
	else
		pi_link_wait_for_drain();
	pi_agent.pool->final_cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}
