#include "record/core/session_lock.h"

#include "sys/identity.h"
#include "sys/session_locks.h"

static bool takes_stacks(const struct pi_plan *plan)
{
	return pi_plan_find(plan, PI_EVENT_SAMPLED) >= 0 ||
	       pi_plan_find(plan, PI_EVENT_WALL) >= 0 || pi_plan_has_jvm_events(plan);
}

static void show(struct pi_presence *presence, enum pi_mark mark, bool is_true)
{
	if (!is_true || presence->marks & 1u << mark)
		return;
	presence->marks |= 1u << mark;
	pi_mark_set(mark, 0);
}

static void cover(struct pi_presence *presence, const struct pi_plan *plan, uint64_t ancestor)
{
	if (presence->tree || !takes_stacks(plan))
		return;
	presence->tree = ancestor | PI_MARK_DESCENDANTS;
	pi_mark_set(PI_MARK_STACKS, presence->tree);
}

void pi_presence_begin(struct pi_presence *presence, const struct pi_plan *plan)
{
	uint64_t own = plan->attached ? 0 : pi_identity_of(getpid(), NULL);

	show(presence, PI_MARK_TPROF, pi_plan_find(plan, PI_EVENT_SAMPLED) >= 0);
	show(presence, PI_MARK_STACKS, takes_stacks(plan));
	/* A lock on our descendants covers a new process before we see it, and orphans come to
	 * us. */
	if (own)
		cover(presence, plan, own);
}

void pi_presence_watch(struct pi_presence *presence, const struct pi_plan *plan,
		       const struct pi_event_set *watch, const struct pi_perf_target *target)
{
	show(presence, PI_MARK_DISPATCHER, watch->turns && !plan->without_switches);
	show(presence, PI_MARK_INTERRUPTS,
	     watch->interrupts[0].name && !watch->why_no_interrupts.msg[0]);
	if (target->tid < 0 && target->cgroup < 0)
		cover(presence, plan, 0);
}

void pi_presence_add_process(struct pi_presence *presence, const struct pi_plan *plan, pid_t pid)
{
	pi_presence_remove_process(presence, pid);
	if (presence->tree || !takes_stacks(plan))
		return;

	uint64_t identity = pi_identity_of(pid, NULL);
	struct pi_map_slot *slot =
		identity ? pi_map_put(&presence->identities, (uint64_t)pid) : NULL;
	if (slot)
		pi_mark_set(PI_MARK_STACKS, slot->number = identity);
}

void pi_presence_remove_process(struct pi_presence *presence, pid_t pid)
{
	const struct pi_map_slot *slot = pi_map_find(&presence->identities, (uint64_t)pid);

	if (slot) {
		pi_mark_clear(PI_MARK_STACKS, slot->number);
		pi_map_remove(&presence->identities, (uint64_t)pid);
	}
}

void pi_presence_end(struct pi_presence *presence)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&presence->identities, slot));)
		pi_mark_clear(PI_MARK_STACKS, slot->number);
	if (presence->tree)
		pi_mark_clear(PI_MARK_STACKS, presence->tree);
	for (enum pi_mark mark = 0; presence->marks >> mark; mark++)
		if (presence->marks >> mark & 1)
			pi_mark_clear(mark, 0);
	pi_map_clear(&presence->identities);
	*presence = (struct pi_presence){ 0 };
}
