/* evidence.h: reads a recording once for each event, and sums up what findings are made of. */
#ifndef PI_READ_VIEWS_EXPLAIN_EVIDENCE_H
#define PI_READ_VIEWS_EXPLAIN_EVIDENCE_H

#include "format/vitals.h"
#include "read/query/lock_takers.h"
#include "read/query/scan.h"
#include "read/query/tally.h"
#include "read/views/summary/rss_table.h"
#include "read/views/tasks/account.h"

/* A trend is judged by the thirds of the range. */
#define PI_THIRDS 3

/* A cycle of owners is a deadlock once it was found so often. */
#define PI_LEAST_CYCLES 2

/* Each is in ns, except for the bytes and the counts at the end. */
enum pi_cost {
	PI_COST_CPU,
	PI_COST_SELF, /* the same, by the last frame, whoever's it is */
	PI_COST_THROWING,
	PI_COST_INVALIDATING, /* the JVM throws compiled code away */
	PI_COST_RECOMPILED,   /* in slow tiers of methods that keep falling back into them */
	PI_COST_HOLDING_UP,   /* Java code that ran while a safepoint was being reached */
	PI_COST_STALLED,
	PI_COST_PINNED,
	PI_COST_STUCK,
	PI_COST_DEADLOCKED,
	PI_COST_STOPPING,   /* waiting for an operation of the JVM that the thread has asked for */
	PI_COST_COLLECTING, /* the same in System.gc() */
	PI_COST_WALL,
	PI_COST_RUNNABLE,
	PI_COST_RUNNING,
	PI_COST_LOCK_WAITS,
	PI_COST_LOCK_HOLDS,
	PI_COST_HOLDERS_WORK, /* the same, by what the holder was doing */
	PI_COST_OWN_LOCKS,    /* asleep in a lock that a native program has built itself */
	PI_COST_ALLOCATED_BYTES,
	PI_COST_LATE_BYTES, /* allocated in the last third */
	PI_COST_LIVE_BYTES,
	PI_COST_NATIVE_BYTES, /* that each own function allocated, with its callees */
	PI_COST_LEAKED_BYTES,
	PI_COST_LEAKED_MIDWAY, /* those that were allocated in the second third, and in the last */
	PI_COST_LEAKED_LATE,
	PI_COST_EXCEPTIONS,
	PI_COST_EXCEPTION_CLASSES,
	PI_COST_DEOPTIMIZATIONS, /* of methods that have them in each third */
	PI_COSTS
};

struct pi_blame {
	uint64_t total;
	struct pi_tally functions; /* by the name of the innermost own one, with its NUL */
};

/* A time in which a JVM's threads were being stopped. */
struct pi_hold_up {
	uint64_t from_ns, to_ns;
};

struct pi_process_evidence {
	uint32_t pid;
	uint64_t pauses, pause_ns;
	uint64_t share_ns[PI_VITAL_THROTTLED + 1];
	double least_heap[PI_THIRDS];	       /* MB; 0 if unknown */
	PI_VECTOR(struct pi_hold_up) hold_ups; /* in order */
	struct pi_tally operations,
		causes; /* the time of safepoints and pauses, by text with its NUL */
	double greatest[PI_VITALS];
	struct {
		uint64_t time_ns;
		double value;
	} latest[PI_VITAL_THROTTLED + 1];
};

#define PI_MOST_SLOW_TASKS 4

/* The runs of one name that are worth an account. */
struct pi_slow_task {
	char *name;
	uint64_t runs, median_ns;
	uint64_t slower_than_ns; /* 0: all of them */
	bool is_rare;		 /* fewer than one in a hundred are slow */
	struct pi_task_account account;
};

/* Times are since the start. */
struct pi_evidence {
	const struct pi_scan *scan; /* has the summary */
	uint64_t from_ns, to_ns;
	struct pi_blame costs[PI_COSTS];
	uint64_t cpu_samples, collector_ns, compiler_ns[PI_THIRDS];
	uint64_t interpreted_ns;
	uint64_t unsampled_ns, unsampled_kernel_ns; /* of the CPU time; the first has the second */
	size_t stuck_threads;
	struct pi_map deadlocked; /* by thread: how often it was found in a cycle */
	struct pi_lock_takers takers;
	struct pi_rss_table rss; /* sorted */
	struct pi_slow_task slow_tasks[PI_MOST_SLOW_TASKS];
	size_t slow_task_count;
	struct pi_tally
		locks; /* the time waited for each, by its class with its NUL, then its key */
	PI_VECTOR(struct pi_process_evidence) processes;
	struct pi_map by_pid; /* places in that, from 1 */
};

/* The scan is at its end, and lends its query. Clear the evidence after any result. */
PI_MUST_CHECK int pi_evidence_gather(struct pi_evidence *evidence, const struct pi_scan *scan,
				     struct pi_err *err);
void pi_evidence_clear(struct pi_evidence *evidence);

static inline unsigned pi_third_of(const struct pi_evidence *evidence, uint64_t time_ns)
{
	uint64_t third_ns = (evidence->to_ns - evidence->from_ns) / PI_THIRDS + 1;

	return (unsigned)PI_MIN((time_ns - PI_MIN(time_ns, evidence->from_ns)) / third_ns,
				PI_THIRDS - 1);
}

/* The two parts of pi_evidence_gather(), in this order. */
PI_MUST_CHECK int pi_gather_counters(struct pi_evidence *evidence, struct pi_err *err);
PI_MUST_CHECK int pi_gather_stacks(struct pi_evidence *evidence, struct pi_err *err);

/* For pi_gather_counters(): chooses among the rows, and accounts for those. */
PI_MUST_CHECK int pi_gather_slow_tasks(struct pi_evidence *evidence,
				       const struct pi_task_rows *rows, struct pi_err *err);

#endif
