#include "cli/record/messages.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "read/text/figures.h"
#include "read/views/summary/coverage.h"
#include "record/attach/hotspot/caller.h"

void pi_record_tell_attached(void)
{
	pi_caller_tell(PI_CALLER_RECORDING);
	if (isatty(STDERR_FILENO))
		pi_cli_message("recording; Ctrl-C ends it");
}

void pi_record_tell_complete(const char *path, const struct pi_totals *totals)
{
	struct pi_gap_text why =
		pi_explain_gap(&totals->coverage, totals->cpu_interval_ns, totals->by_timer);
	uint64_t unsampled = pi_coverage_unsampled(&totals->coverage);
	char traced[48] = "", gap[sizeof(why) + 64] = "";

	pi_caller_tell(PI_CALLER_COMPLETE);
	if (totals->lacks_jvm)
		pi_cli_message("the command started no JVM with our agent, and alloc, exceptions, "
			       "requests and calls "
			       "are events of Java");
	if (totals->jvms_without_agent > 0)
		pi_cli_message(
			"%" PRIu64 " JVM%s ran " PI_WITHOUT_AGENT "; 'pinspect info' says why",
			totals->jvms_without_agent, totals->jvms_without_agent > 1 ? "s" : "");
	if (totals->lacks_allocations)
		pi_cli_message("a JVM's allocations were not sampled; " PI_ALLOCATIONS_NEED);
	if (totals->calls > 0)
		pi_cli_message("%" PRIu64 " calls written to %s", totals->calls, path);
	if (totals->calls > 0 && totals->samples + totals->lost + totals->traced == 0)
		return;
	if (totals->traced > 0)
		snprintf(traced, sizeof(traced), " and %" PRIu64 " other records", totals->traced);
	if (why.text[0])
		snprintf(gap, sizeof(gap), "; %.0f%% of the CPU time was not sampled: %s",
			 pi_percent(unsampled, unsampled + totals->coverage.samples[PI_SEEN]),
			 why.text);
	pi_cli_message("%" PRIu64 " samples%s written to %s (%" PRIu64 " lost, %" PRIu64
		       " with a partial stack)%s",
		       totals->samples, traced, path, totals->lost, totals->partial, gap);
}

void pi_record_tell_failure(const char *path, const char *cause)
{
	pi_cli_message("recording to %s stopped: %s", path, cause);
}

void pi_record_tell_message(const char *text)
{
	pi_cli_message("%s", text);
}

void pi_record_tell_kept(const char *path)
{
	pi_cli_message("the command did not start, so %s is as it was", path);
}

void pi_record_tell_killed(const char *path)
{
	pi_cli_message("the recorder died, so recording to %s stopped", path);
}

void pi_record_tell_no_symbols(const char *path, const char *cause)
{
	pi_cli_message("%s has no native lines or inlined functions (%s); read it with --symbols "
		       "DIR for those",
		       path, cause);
}
