/* Findings about threads that wait. */
#include "read/views/explain/judge.h"

#define LOCK_PROBLEM 0.2

static const struct pi_finding deadlock = {
	"deadlock",
	true,
	1.5,
	.role = "wait",
	.advice = "Take the locks in the same order everywhere. A read lock cannot become a write "
		  "lock, and classes that initialise each other lock too.",
	.event = "wall",
	.options = "--state sleeping --tree --my-code"
};

/* A brief wait for some other lock, as when a class is loaded, says nothing of stuck threads. */
static size_t count_stuck_locks(const struct pi_evidence *evidence, uint64_t stuck_ns)
{
	size_t count = 0;

	for (size_t i = 0; i < evidence->locks.sums.count; i++)
		count += evidence->locks.sums.items[i].value >
			 stuck_ns / evidence->stuck_threads / 2;
	return count;
}

static void judge_deadlock(const struct pi_judge *judge)
{
	const struct pi_evidence *evidence = judge->evidence;
	const struct pi_blame *stuck = &judge->costs[PI_COST_STUCK];
	struct pi_finding *finding;
	size_t threads = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&evidence->deadlocked, slot));)
		threads += slot->number >= PI_LEAST_CYCLES;
	if (threads > 0) {
		finding = pi_finding_add(judge, deadlock, PI_COST_DEADLOCKED,
					 "%zu threads are in a deadlock", threads);
		finding->event = "lock";
		finding->options = "";
		pi_testify(finding, "Each holds a lock that the next one waits for.");
		/* Threads that all wait in one place, or for one lock, are a queue behind a slow
		 * holder. */
	} else if (stuck->functions.sums.count > 1 &&
		   count_stuck_locks(evidence, stuck->total) != 1) {
		finding = pi_finding_add(
			judge, deadlock, PI_COST_STUCK,
			"%zu threads wait for locks that they never get, as in a deadlock",
			evidence->stuck_threads);
		pi_testify(finding,
			   "They wait in different functions, for %s on average and until the end, "
			   "and "
			   "no other thread gets a lock there meanwhile.",
			   PI_TIME(stuck->total / evidence->stuck_threads));
	}
}

/* Returns the finding if a kind of wait is long beside the time that the program worked. */
static struct pi_finding *judge_wait(const struct pi_judge *judge, struct pi_finding base,
				     enum pi_cost cost, double least, const char *what)
{
	uint64_t waited_ns = judge->costs[cost].total;

	/* JFR has these two as events of their own. */
	if (judge->costs[PI_COST_WALL].total == 0 && cost != PI_COST_LOCK_WAITS) {
		base.event = cost == PI_COST_PINNED ? "pinned" : "stalls";
		base.options = "--tree";
	}
	base.is_problem = true;
	base.share = pi_share_of(waited_ns, waited_ns + judge->work_ns);
	if (base.share < least)
		return NULL;
	struct pi_finding *finding =
		pi_finding_add(judge, base, cost, "Threads spend %.0f%% of their busy time %s",
			       100 * base.share, what);
	pi_testify(
		finding,
		"That took %s of all threads' time within %s, and the program's own code ran for "
		"%s.",
		PI_TIME(waited_ns), PI_TIME(judge->elapsed_ns),
		PI_TIME(judge->costs[PI_COST_RUNNING].total ?: judge->cpu_ns));
	return finding;
}

void pi_judge_waits(const struct pi_judge *judge)
{
	judge_deadlock(judge);
	judge_wait(judge,
		   (struct pi_finding){ "allocation_stall", .role = "stalled",
					.advice = "The program allocates faster than the collector "
						  "frees. Enlarge the heap, or allocate less.",
					.event = "wall", .options = "--state waiting --tree" },
		   PI_COST_STALLED, PI_PROBLEM, "waiting for the collector to free memory");

	struct pi_finding *pinning = judge_wait(
		judge,
		(struct pi_finding){
			"pinning", .role = "waited while pinned",
			.advice = "Before JDK 24, a virtual thread keeps its carrier inside "
				  "synchronized. Use a ReentrantLock there, or a newer JDK.",
			.event = "wall",
			.options =
				"--focus 'java.lang.VirtualThread.run*' --state waiting --tree" },
		PI_COST_PINNED, PI_PROBLEM, "as virtual threads that block their carriers");
	struct pi_finding *lock = judge_wait(
		judge,
		(struct pi_finding){ "lock", .role = "waited",
				     .advice = "Do less while the lock is held, or split the lock.",
				     .event = "lock", .options = "" },
		PI_COST_LOCK_WAITS, LOCK_PROBLEM, "waiting for locks");
	const struct pi_sum *worst = pi_tally_largest(&judge->evidence->locks);
	if (lock && worst &&
	    pi_share_of(worst->value, judge->costs[PI_COST_LOCK_WAITS].total) < PI_PROBLEM)
		pi_testify(lock, "The waits are spread over many locks, such as %s.",
			   (const char *)worst->key);
	else if (lock && worst)
		pi_testify(lock, "One lock, %s, has %.0f%% of the waits.", (const char *)worst->key,
			   100 * pi_share_of(worst->value, judge->costs[PI_COST_LOCK_WAITS].total));
	if (lock && worst && strcmp(worst->key, "main_arena") == 0)
		lock->advice = "That is malloc's. Allocate less, or raise MALLOC_ARENA_MAX.";
	if (lock && judge->costs[PI_COST_LOCK_HOLDS].functions.sums.count > 0) {
		lock->role = "had taken the lock meanwhile";
		lock->culprit_count = 0;
		pi_finding_blame(lock, &judge->costs[PI_COST_LOCK_HOLDS]);
	}
	const struct pi_blame *works = &judge->costs[PI_COST_HOLDERS_WORK];
	const struct pi_sum *work = pi_tally_largest(&works->functions);
	if (lock && work && pi_share_of(work->value, works->total) >= 0.5)
		pi_testify(lock, "The holder was in %s for %.0f%% of them.",
			   (const char *)work->key, 100 * pi_share_of(work->value, works->total));
	if (!lock)
		judge_wait(judge,
			   (struct pi_finding){ "lock", .role = "waited",
						.advice = "See who calls them, and what holds "
							  "those locks for so long.",
						.event = "wall",
						.options = "--state sleeping --tree --my-code" },
			   PI_COST_OWN_LOCKS, LOCK_PROBLEM, "waiting for the program's own locks");
	/* The carriers are few, so what waits behind a pinned one is its fault too. */
	if (pinning && lock)
		pinning->share = PI_MAX(pinning->share, lock->share);
}
