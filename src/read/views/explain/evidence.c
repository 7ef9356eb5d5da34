#include "read/views/explain/evidence.h"

int pi_evidence_gather(struct pi_evidence *evidence, const struct pi_scan *scan, struct pi_err *err)
{
	uint64_t length_ns = scan->summary.last_ns - scan->summary.start_ns;

	*evidence =
		(struct pi_evidence){ .scan = scan,
				      .from_ns = PI_MIN(scan->query.from_ns, length_ns),
				      .to_ns = PI_MIN(scan->query.to_ns ?: length_ns, length_ns) };
	return pi_gather_counters(evidence, err) ?: pi_gather_stacks(evidence, err);
}

void pi_evidence_clear(struct pi_evidence *evidence)
{
	for (size_t i = 0; i < PI_COSTS; i++)
		pi_tally_clear(&evidence->costs[i].functions);
	for (size_t i = 0; i < evidence->processes.count; i++) {
		free(evidence->processes.items[i].hold_ups.items);
		pi_tally_clear(&evidence->processes.items[i].operations);
		pi_tally_clear(&evidence->processes.items[i].causes);
	}
	for (size_t i = 0; i < evidence->slow_task_count; i++) {
		free(evidence->slow_tasks[i].name);
		pi_task_account_clear(&evidence->slow_tasks[i].account);
	}
	pi_map_clear(&evidence->deadlocked);
	pi_lock_takers_clear(&evidence->takers);
	pi_rss_table_clear(&evidence->rss);
	pi_tally_clear(&evidence->locks);
	free(evidence->processes.items);
	pi_map_clear(&evidence->by_pid);
}
