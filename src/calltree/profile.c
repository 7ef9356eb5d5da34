#include "calltree/profile.h"

bool pi_call_thread_name(struct pi_call_thread *thread, struct pi_arena *arena, const char *name)
{
	PI_CLEANUP(free) char *both = NULL;

	if (asprintf(&both, "%08x_%s", thread->tid, name) < 0) {
		both = NULL;
		return false;
	}

	const char *copy = pi_arena_string(arena, name, strlen(name));
	const char *word = pi_call_word(arena, both, strlen(both));
	if (!copy || !word)
		return false;
	thread->name = copy;
	thread->word = word;
	return true;
}

/* Each of a node's calls holds one stretch of probe from an entry to an exit, and each call that it
 * makes adds one from an exit to an entry, however the two alternate. */
void pi_call_amounts(const struct pi_call_setup *setup, const struct pi_call_visit *visit,
		     uint64_t amounts[PI_SOURCES], uint64_t removed[PI_SOURCES])
{
	const uint64_t *value = visit->node->values;

	for (int i = 0; i < PI_SOURCES; i++) {
		uint64_t raw = setup->sources >> i & 1 ? *value++ : 0;
		double cost = (double)visit->node->calls * setup->costs[i].inner +
			      (double)(visit->callees - visit->tallied) * setup->costs[i].outer;
		removed[i] = cost < (double)raw ? PI_MIN((uint64_t)cost, raw) : raw;
		amounts[i] = raw - removed[i];
	}
}

uint64_t pi_call_time(const struct pi_call_setup *setup, const uint64_t amounts[PI_SOURCES])
{
	struct pi_call_metric metric = { .kind = setup->sources & PI_FROM(CPU_NS) ? PI_PTT_CYCLES
										  : PI_RAW_CYCLES,
					 .scale = 1 };

	return pi_call_metric_value(setup, metric, amounts);
}

struct pi_record pi_calls_event(bool timed, uint64_t time_ns)
{
	return (struct pi_record){ .type = PI_RECORD_EVENT,
				   .time_ns = time_ns,
				   .event = { .unit = PI_UNIT_CALLS,
					      .interval = timed,
					      .name = PI_CALLS_EVENT,
					      .engine = "jprof" } };
}
