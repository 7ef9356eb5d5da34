/* The event `page-fault-log`: a record for each page fault. */
#include "record/core/targets.h"

extern const struct pi_event_source pi_page_faults_source;

static int find_traced(struct pi_perf_event events[PI_MAX_TRACED_EVENTS], struct pi_err *err)
{
	events[0] = *pi_perf_event_named("page-faults");
	return pi_perf_probe(events, false, err) ?: 1;
}

static void on_record(void *state, struct pi_target *target, const struct pi_perf_record *hit)
{
	struct pi_recording *recording = state;

	if (hit->type == PI_PERF_DETAIL &&
	    hit->tag == pi_traced_tag(pi_plan_find(&recording->plan, &pi_page_faults_source), 0))
		pi_target_add_traced(recording, target,
				     &(struct pi_record){
					     .type = PI_RECORD_PAGE_FAULT,
					     .time_ns = hit->time_ns,
					     .pid = hit->pid,
					     .tid = hit->tid,
					     .page_fault = { hit->detail.address, hit->detail.pc },
				     });
}

static const struct pi_source_ops ops = { .on_record = on_record };

const struct pi_event_source pi_page_faults_source = {
	.name = "page-fault-log",
	.summary = "every page fault",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_PAGE_FAULTS,
	.needs = PI_NEEDS_PERF_EVENT,
	.find_traced = find_traced,
	.ring_size = 1 << 20,
	.ops = &ops,
};
