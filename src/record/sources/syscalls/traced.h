/* traced.h: system calls, page faults and mappings of code, each of which gets a record. */
#ifndef PI_RECORD_SOURCES_SYSCALLS_TRACED_H
#define PI_RECORD_SOURCES_SYSCALLS_TRACED_H

#include "record/core/plan.h"
#include "sys/perf/ring_budget.h"

struct pi_recorder;
struct pi_target;

/* Zeroed, it traces nothing. Each kind has rings of its own, so that a loss is known to be its. */
struct pi_traced {
	struct pi_perf_rings *syscalls, *faults; /* or NULL */
	struct pi_perf_event entry, exit;
	uint32_t number_offset; /* in both tracepoints; the result follows the number */
	bool mappings;
};

static inline bool pi_is_traced(enum pi_event_kind kind)
{
	return kind == PI_EVENT_SYSCALLS || kind == PI_EVENT_EXCEPTIONS ||
	       kind == PI_EVENT_MAPPINGS;
}

/* Whether an event of this kind can be had here. Kinds that are not traced can. */
PI_MUST_CHECK int pi_traced_probe(enum pi_event_kind kind, struct pi_err *err);

/* Adds up to two wishes for its rings, and gives their number. */
size_t pi_traced_wish(struct pi_traced *traced, const struct pi_plan *plan,
		      struct pi_ring_wish *wishes);

PI_MUST_CHECK int pi_traced_open(struct pi_traced *traced, const struct pi_plan *plan,
				 struct pi_err *err);

/* Gives 0 or -errno. */
PI_MUST_CHECK int pi_traced_add(struct pi_traced *traced, const struct pi_plan *plan,
				const struct pi_perf_target *target);

/* Takes any of the kernel's records, in the order of time. */
void pi_traced_on_record(struct pi_recorder *recorder, struct pi_target *target,
			 const struct pi_perf_record *record);

/* Adds the mappings of a process that was running before we came. */
void pi_traced_list_mappings(struct pi_recorder *recorder, struct pi_target *target);

#endif
