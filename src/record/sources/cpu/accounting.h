/* accounting.h: compares the samples of CPU time with the kernel's counts, and decides how much
 * time to fill in, for which process, when and for what cause.
 *
 * One process's difference is mostly noise if it runs in short time slices, but that noise cancels
 * among all processes. So the sum decides how much is filled in, and each one's difference only its
 * share. */
#ifndef PI_RECORD_SOURCES_CPU_ACCOUNTING_H
#define PI_RECORD_SOURCES_CPU_ACCOUNTING_H

#include <sys/types.h>

#include "base/map.h"
#include "base/vector.h"
#include "format/unsampled.h"
#include "sys/task.h"

struct pi_gap_span {
	uint64_t from_ns, to_ns, gap_ns;
};

/* The account of one process. The caller fills in the fields above the blank line. */
struct pi_account {
	pid_t pid; /* 0 for time that no known process explains */
	char name[PI_TASK_NAME_SIZE];
	bool announced;	   /* the recording has its name */
	bool has_sampler;  /* always, but for the timer engine */
	uint64_t tails_ns; /* what its threads ran after their last full period */
	uint64_t born_ns, ended_ns, exit_counts_ns;
	int threads; /* that run, if we saw its fork */

	uint64_t cpu_ns, counted_at_ns; /* the kernel's latest count */
	uint64_t sampled_ns;		/* since that count */
	uint64_t unsampled_ns;		/* counted since its latest sample */
	uint64_t last_step_ns;		/* between the last two counts */
	int64_t gap_ns;
	uint64_t filled;   /* periods, less those that a late sample has claimed since */
	bool collects;	   /* the small closed accounts of its program */
	uint64_t claim_ns; /* once closed: what the process may have used beyond its last count */
	PI_VECTOR(struct pi_gap_span) spans; /* in which the gap grew */
};

struct pi_fill {
	struct pi_account *account;
	enum pi_unsampled_cause cause;
	uint32_t weight;
	uint64_t time_ns;
};

typedef void pi_fill_sink(void *context, const struct pi_fill *fill);

/* Set `period_ns`, `user_only` and `settled_ns` in a zeroed struct. The caller keeps the fields
 * from `total_ns` to `stalled` up to date. */
struct pi_accounting {
	uint64_t period_ns;
	bool user_only;
	uint64_t settled_ns; /* the time of the last settlement */

	uint64_t total_ns; /* of all processes, also those that we never saw; or 0 */
	bool is_by_chance; /* events on the CPUs sample others too, so our sum has noise as well */
	bool total_is_exact;		/* else it is a lower bound */
	uint64_t lost_ns, throttled_ns; /* that explain no gap yet */
	bool samples_lag; /* a timer reports a thread's last time at its next tick, or at its end */
	/* The recorder was held up, so there may be losses that the kernel has yet to report. */
	bool stalled;

	struct pi_map open; /* accounts, by pid */
	PI_VECTOR(struct pi_account *) closed;
	uint64_t explained_ns; /* of the total: sampled, filled in or written off */
	int64_t last_shortfall_ns;
	uint64_t window_ns;			/* sampled since the accounts were last even */
	double remainders[PI_UNSAMPLED_CAUSES]; /* of rounding to whole samples */
};

/* Finds the process's account, or opens it. Returns NULL when memory is out. */
struct pi_account *pi_accounting_account(struct pi_accounting *accounting, pid_t pid);

void pi_accounting_add_samples(struct pi_accounting *accounting, pid_t pid, uint64_t weight);

/* Returns the weight of a timer's sample, less what was filled in while the sample was overdue. */
uint32_t pi_accounting_unfilled(struct pi_accounting *accounting, pid_t pid, uint32_t weight);

/* Takes the process's CPU time so far. Its samples until then must have been added. */
void pi_accounting_count(struct pi_accounting *accounting, struct pi_account *account,
			 uint64_t cpu_ns, uint64_t time_ns);

/* Closes the account of a process that has ended, which invalidates the pointer. Small accounts of
 * one program are merged. */
void pi_accounting_close(struct pi_accounting *accounting, struct pi_account *account);

/* Passes the sink the samples that fill the gap, unless the gap is negligible. */
void pi_accounting_settle(struct pi_accounting *accounting, uint64_t time_ns, pi_fill_sink *sink,
			  void *context);

/* Writes off the remaining gap, so that none of it shows up in a later file. */
void pi_accounting_write_off(struct pi_accounting *accounting);

void pi_accounting_release(struct pi_accounting *accounting);

#endif
