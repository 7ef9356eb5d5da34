#include "record/core/session_lock.h"

#include "sys/identity.h"
#include "sys/session_locks.h"

static bool takes_stacks(const struct pi_plan *plan)
{
	return pi_plan_needs(plan, PI_NEEDS_SAMPLER | PI_NEEDS_JVM_SAMPLER) != NULL;
}

static void take(struct pi_session_locks *locks, enum pi_session_lock kind, bool is_true)
{
	if (!is_true || locks->held & 1u << kind)
		return;
	locks->held |= 1u << kind;
	pi_session_lock_take(kind, 0);
}

static void cover(struct pi_session_locks *locks, const struct pi_plan *plan, uint64_t ancestor)
{
	if (locks->tree || !takes_stacks(plan))
		return;
	locks->tree = ancestor | PI_LOCK_DESCENDANTS;
	pi_session_lock_take(PI_LOCK_STACKS, locks->tree);
}

void pi_session_locks_begin(struct pi_session_locks *locks, const struct pi_plan *plan)
{
	uint64_t own = plan->attached ? 0 : pi_identity_of(getpid(), NULL);

	take(locks, PI_LOCK_TPROF,
	     pi_plan_find(plan, &pi_cpu_source) >= 0 ||
		     pi_plan_find(plan, &pi_counter_source) >= 0);
	take(locks, PI_LOCK_STACKS, takes_stacks(plan));
	/* A lock on our descendants covers a new process before we see it, and orphans come to
	 * us. */
	if (own)
		cover(locks, plan, own);
}

void pi_session_locks_watch(struct pi_session_locks *locks, const struct pi_plan *plan,
			    const struct pi_event_set *set, const struct pi_perf_target *target)
{
	take(locks, PI_LOCK_DISPATCHER, set->switch_rings && !plan->without_switches);
	take(locks, PI_LOCK_INTERRUPTS, set->interrupts[0].name && !set->why_no_interrupts.msg[0]);
	if (target->tid < 0 && target->cgroup < 0)
		cover(locks, plan, 0);
}

void pi_session_locks_add_process(struct pi_session_locks *locks, const struct pi_plan *plan,
				  pid_t pid)
{
	pi_session_locks_remove_process(locks, pid);
	if (locks->tree || !takes_stacks(plan))
		return;

	uint64_t identity = pi_identity_of(pid, NULL);
	struct pi_map_slot *slot = identity ? pi_map_put(&locks->identities, (uint64_t)pid) : NULL;
	if (slot)
		pi_session_lock_take(PI_LOCK_STACKS, slot->number = identity);
}

void pi_session_locks_remove_process(struct pi_session_locks *locks, pid_t pid)
{
	const struct pi_map_slot *slot = pi_map_find(&locks->identities, (uint64_t)pid);

	if (slot) {
		pi_session_lock_release(PI_LOCK_STACKS, slot->number);
		pi_map_remove(&locks->identities, (uint64_t)pid);
	}
}

void pi_session_locks_end(struct pi_session_locks *locks)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&locks->identities, slot));)
		pi_session_lock_release(PI_LOCK_STACKS, slot->number);
	if (locks->tree)
		pi_session_lock_release(PI_LOCK_STACKS, locks->tree);
	for (enum pi_session_lock kind = 0; locks->held >> kind; kind++)
		if (locks->held >> kind & 1)
			pi_session_lock_release(kind, 0);
	pi_map_clear(&locks->identities);
	*locks = (struct pi_session_locks){ 0 };
}
