/* tiers.h: the manager behind ADAPTIVE. Safe from any thread. */
#ifndef PI_AGENT_JPROF_ADAPTIVE_TIERS_H
#define PI_AGENT_JPROF_ADAPTIVE_TIERS_H

#include "agent/jprof/adaptive/call_counts.h"
#include "calltree/jprof/probe_manager.h"

/* Classes whose methods have lost their probes, which still lie idle in the code. */
struct pi_rewrites {
	struct pi_map classes; /* by hash */
	double call_rate;      /* of those methods, in a second of CPU time when they moved */
	uint64_t waited_ns;    /* of CPU time */
};

struct pi_review {
	size_t moves;
	double excess; /* the brief calls of a tier over those that it may have, at most */
};

/* Forgets every method's tier. `path` names an .emconf, or is empty; NULL leaves no manager. */
PI_MUST_CHECK int pi_tiers_reset(const char *path, struct pi_err *err);

/* Puts the method into a chain, the first time. */
enum pi_probe_tier pi_tier_of(uint32_t method, size_t bytecode_size);

/* The time below which a timed call counts as brief. */
uint64_t pi_tiers_brief_ns(void);

/* Counts the brief calls since the previous counting pass, which took `cpu_ns`, and lets the
 * manager tick. Brings `due` up to date. */
struct pi_review pi_tiers_review(const pi_method_uses *uses, uint64_t cpu_ns, uint64_t ticks,
				 struct pi_rewrites *due);
uint64_t pi_tiers_class_hash(struct pi_utf name);

/* Gives each method that is not timed its `story`. Not while a log is being written. */
void pi_tiers_explain(void);

#endif
