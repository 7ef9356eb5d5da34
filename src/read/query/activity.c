#include "read/query/activity.h"

struct pi_activity pi_activity_of(const struct pi_record *record)
{
	switch (record->type) {
	case PI_RECORD_TIMES:
		return (struct pi_activity){ .has = PI_HAS_TIMES, .times = record->times };
	case PI_RECORD_SWITCH:
		return (struct pi_activity){ .has = PI_HAS_SWITCHES,
					     .preemptions = record->context_switch.state ==
							    PI_STATE_RUNNABLE };
	case PI_RECORD_INTERRUPT:
		return (struct pi_activity){ .has = PI_HAS_INTERRUPTS,
					     .interrupts = 1,
					     .interrupt_ns = record->interrupt.duration_ns };
	default:
		return (struct pi_activity){ 0 };
	}
}

static bool add(uint64_t *total, uint64_t amount)
{
	return !__builtin_add_overflow(*total, amount, total);
}

bool pi_activity_add(struct pi_activity *total, const struct pi_activity *part)
{
	struct pi_times_record *times = &total->times;
	uint64_t length = pi_activity_length(total);

	if (!add(&length, part->times.running_ns) || !add(&length, part->times.runnable_ns) ||
	    !add(&length, part->times.blocked_ns))
		return false;
	total->has |= part->has;
	times->running_ns += part->times.running_ns;
	times->runnable_ns += part->times.runnable_ns;
	times->blocked_ns += part->times.blocked_ns;
	total->preemptions += part->preemptions;
	total->interrupts += part->interrupts;
	return add(&times->switches, part->times.switches) &&
	       add(&total->interrupt_ns, part->interrupt_ns);
}
