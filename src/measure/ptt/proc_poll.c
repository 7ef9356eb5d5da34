#include "measure/ptt/proc_poll.h"

#include <stdio.h>

#include "base/clock.h"

/* Looking takes at most one part in so many of a CPU. */
#define LOOK_SHARE 20
#define SHORTEST_PAUSE_NS (10 * PI_MS)

/* A counter misses what a thread does before we find it. */
#define SHORTEST_COUNTING_PAUSE_NS PI_MS

struct pi_polled_thread {
	size_t place; /* in the totals */
	uint64_t before[PI_PTT_COLUMNS];
	struct pi_counters counters;
};

/* Returns 0 also if the thread has ended meanwhile. */
static int admit(struct pi_proc_poll *polling, pid_t pid, pid_t tid, struct pi_err *err)
{
	struct pi_thread_totals *totals = polling->totals;
	struct pi_counter_plan counted = pi_plan_without_usage(totals->plan);
	struct pi_polled_thread entry = { .place = totals->threads.count };
	struct pi_thread_total *thread =
		pi_vector_reserve(&polling->entries, polling->entries.count + 1)
			? pi_totals_add(totals, pid, tid)
			: NULL;

	if (!thread)
		return pi_fail(err, ENOMEM, "out of memory");
	if (pi_totals_read_proc(totals, thread) && polling->looks == 0 && !polling->is_child)
		for (size_t i = 0; i < PI_PTT_COLUMNS; i++)
			entry.before[i] =
				thread->values[i] == PI_PTT_UNKNOWN ? 0 : thread->values[i];

	int rc = pi_counters_open(&entry.counters, &counted, PI_THREAD_TARGET(tid), err);
	if (rc == 0)
		rc = pi_counters_run(&entry.counters, true, err);
	polling->entries.items[polling->entries.count++] = entry;
	/* A later thread that cannot be counted just has no counts. */
	return rc == -ESRCH || polling->looks > 0 ? 0 : rc;
}

static void dismiss(struct pi_proc_poll *polling, struct pi_polled_thread *entry)
{
	const struct pi_counter_plan *plan = polling->totals->plan;
	uint64_t *values = polling->totals->threads.items[entry->place].values;
	struct pi_count counts[PI_MAX_METRICS];
	struct pi_err ignored;
	bool counted = entry->counters.count > 0 &&
		       pi_counters_read(&entry->counters, counts, &ignored) == 0;

	for (size_t i = 0, next = 0; i < plan->count; i++) {
		if (values[i] != PI_PTT_UNKNOWN)
			values[i] -= PI_MIN(entry->before[i], values[i]);
		else if (counted && pi_usage_kind_of(&plan->events[i]) == PI_USAGE_KINDS &&
			 !pi_count_is_missing(counts[next++]))
			values[i] = pi_count_scaled(counts[next - 1]);
	}
	pi_counters_close(&entry->counters);
}

static void revisit(struct pi_proc_poll *polling)
{
	size_t kept = 0;

	for (size_t i = 0; i < polling->entries.count; i++) {
		struct pi_polled_thread *entry = &polling->entries.items[i];
		struct pi_thread_total *thread = &polling->totals->threads.items[entry->place];
		thread->ended = !pi_totals_read_proc(polling->totals, thread);
		if (thread->ended)
			dismiss(polling, entry);
		else
			polling->entries.items[kept++] = *entry;
	}
	polling->entries.count = kept;
}

static void list_children(pid_t pid, pid_t tid, pi_pid_list *pids)
{
	char text[16384], *at = text;

	pi_procfs_read(text, sizeof(text), "/proc/%d/task/%d/children", pid, tid);
	for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0 && pi_vector_push(pids, child);)
		;
}

static int find_newcomers(struct pi_proc_poll *polling, struct pi_err *err)
{
	pi_pid_list *pids = &polling->pids, *tids = &polling->tids;
	int rc = 0;

	pids->count = 0;
	if (polling->is_child)
		list_children(getpid(), getpid(), pids);
	/* Not every kernel lists children. */
	if (pids->count == 0 && !pi_vector_push(pids, polling->pid))
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t p = 0; rc == 0 && p < pids->count; p++) {
		tids->count = 0;
		pi_procfs_list(pids->items[p], tids);
		for (size_t t = 0; rc == 0 && t < tids->count; t++) {
			const struct pi_thread_total *known =
				pi_totals_find(polling->totals, tids->items[t]);
			if (!known || known->ended)
				rc = admit(polling, pids->items[p], tids->items[t], err);
			if (polling->is_child)
				list_children(pids->items[p], tids->items[t], pids);
		}
	}
	return rc;
}

int pi_proc_poll_update(struct pi_proc_poll *polling, struct pi_err *err)
{
	uint64_t start_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	clockid_t clock;

	if (polling->looks == 0 && !pi_task_times_exist())
		return pi_fail(err, ENOTSUP,
			       "this kernel lacks /proc/PID/schedstat (CONFIG_SCHED_INFO)");
	if (clock_getcpuclockid(polling->pid, &clock) == 0) {
		uint64_t cpu_ns = pi_clock_ns(clock);
		polling->latest_cpu_ns = PI_MAX(cpu_ns, polling->latest_cpu_ns);
	}
	if (polling->looks == 0) {
		polling->first_cpu_ns = polling->latest_cpu_ns;
		getrusage(RUSAGE_CHILDREN, &polling->earlier);
	}
	revisit(polling);

	int rc = find_newcomers(polling, err);
	if (polling->looks++ == 0 && rc == 0 && polling->entries.count == 0)
		return pi_fail(err, ESRCH, "it has ended");
	uint64_t spent_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	bool counts = pi_plan_without_usage(polling->totals->plan).count > 0;
	polling->pause_ns = PI_MAX(counts ? SHORTEST_COUNTING_PAUSE_NS : SHORTEST_PAUSE_NS,
				   spent_ns * LOOK_SHARE);
	return rc;
}

/* What the kernel has added up, for threads that we saw and those that we missed. */
static uint64_t kernel_total(const struct pi_proc_poll *polling, enum pi_usage_kind kind)
{
	struct rusage usage;

	if (!polling->is_child)
		return kind == PI_USAGE_TIME ? polling->latest_cpu_ns - polling->first_cpu_ns : 0;
	getrusage(RUSAGE_CHILDREN, &usage);
	return kind < PI_USAGE_KINDS
		       ? pi_usage_of(&usage, kind) - pi_usage_of(&polling->earlier, kind)
		       : 0;
}

int pi_proc_poll_finish(struct pi_proc_poll *polling, struct pi_err *err)
{
	struct pi_thread_totals *totals = polling->totals;
	int rc = pi_proc_poll_update(polling, err);

	while (polling->entries.count > 0)
		dismiss(polling, &polling->entries.items[--polling->entries.count]);
	for (size_t i = 0; i < totals->plan->count; i++) {
		uint64_t sum = pi_totals_sum(totals, i);
		uint64_t total = kernel_total(polling, pi_usage_kind_of(&totals->plan->events[i]));
		totals->all[i] = PI_MAX(sum, total);
	}
	return rc;
}

void pi_proc_poll_clear(struct pi_proc_poll *polling)
{
	for (size_t i = 0; i < polling->entries.count; i++)
		pi_counters_close(&polling->entries.items[i].counters);
	free(polling->entries.items);
	free(polling->pids.items);
	free(polling->tids.items);
}
