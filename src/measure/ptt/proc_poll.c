#include "measure/ptt/proc_poll.h"

#include <stdio.h>

#include "base/clock.h"

/* Looking takes at most one part in so many of a CPU. */
#define LOOK_SHARE 20
#define SHORTEST_PAUSE_NS (10 * PI_MS)

/* A counter misses what a thread does before we find it. */
#define SHORTEST_COUNTING_PAUSE_NS PI_MS

struct pi_proc_poll_member {
	size_t place; /* in the totals */
	uint64_t before[PI_PTT_COLUMNS];
	struct pi_counters counters;
};

/* Gives 0 also if the thread has ended meanwhile. */
static int admit(struct pi_proc_poll *survey, pid_t pid, pid_t tid, struct pi_err *err)
{
	struct pi_thread_totals *totals = survey->totals;
	struct pi_counter_plan counted = pi_plan_without_usage(totals->plan);
	struct pi_proc_poll_member member = { .place = totals->threads.count };
	struct pi_thread_total *thread =
		pi_vector_reserve(&survey->members, survey->members.count + 1)
			? pi_totals_add(totals, pid, tid)
			: NULL;

	if (!thread)
		return pi_fail(err, ENOMEM, "out of memory");
	if (pi_totals_read_proc(totals, thread) && survey->looks == 0 && !survey->is_child)
		for (size_t i = 0; i < PI_PTT_COLUMNS; i++)
			member.before[i] =
				thread->values[i] == PI_PTT_UNKNOWN ? 0 : thread->values[i];

	int rc = pi_counters_open(&member.counters, &counted, PI_THREAD_TARGET(tid), err);
	if (rc == 0)
		rc = pi_counters_run(&member.counters, true, err);
	survey->members.items[survey->members.count++] = member;
	/* A later thread that cannot be counted just has no counts. */
	return rc == -ESRCH || survey->looks > 0 ? 0 : rc;
}

static void dismiss(struct pi_proc_poll *survey, struct pi_proc_poll_member *member)
{
	const struct pi_counter_plan *plan = survey->totals->plan;
	uint64_t *values = survey->totals->threads.items[member->place].values;
	struct pi_count counts[PI_MAX_METRICS];
	struct pi_err ignored;
	bool counted = member->counters.count > 0 &&
		       pi_counters_read(&member->counters, counts, &ignored) == 0;

	for (size_t i = 0, next = 0; i < plan->count; i++) {
		if (values[i] != PI_PTT_UNKNOWN)
			values[i] -= PI_MIN(member->before[i], values[i]);
		else if (counted && pi_usage_kind_of(&plan->events[i]) == PI_USAGE_KINDS &&
			 !pi_count_is_missing(counts[next++]))
			values[i] = pi_count_scaled(counts[next - 1]);
	}
	pi_counters_close(&member->counters);
}

static void revisit(struct pi_proc_poll *survey)
{
	size_t kept = 0;

	for (size_t i = 0; i < survey->members.count; i++) {
		struct pi_proc_poll_member *member = &survey->members.items[i];
		struct pi_thread_total *thread = &survey->totals->threads.items[member->place];
		thread->ended = !pi_totals_read_proc(survey->totals, thread);
		if (thread->ended)
			dismiss(survey, member);
		else
			survey->members.items[kept++] = *member;
	}
	survey->members.count = kept;
}

static void list_children(pid_t pid, pid_t tid, pi_pid_list *pids)
{
	char text[16384], *at = text;

	pi_procfs_read(text, sizeof(text), "/proc/%d/task/%d/children", pid, tid);
	for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0 && pi_vector_push(pids, child);)
		;
}

static int find_newcomers(struct pi_proc_poll *survey, struct pi_err *err)
{
	pi_pid_list *pids = &survey->pids, *tids = &survey->tids;
	int rc = 0;

	pids->count = 0;
	if (survey->is_child)
		list_children(getpid(), getpid(), pids);
	/* Not every kernel lists children. */
	if (pids->count == 0 && !pi_vector_push(pids, survey->pid))
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t p = 0; rc == 0 && p < pids->count; p++) {
		tids->count = 0;
		pi_procfs_list(pids->items[p], tids);
		for (size_t t = 0; rc == 0 && t < tids->count; t++) {
			const struct pi_thread_total *known =
				pi_totals_find(survey->totals, tids->items[t]);
			if (!known || known->ended)
				rc = admit(survey, pids->items[p], tids->items[t], err);
			if (survey->is_child)
				list_children(pids->items[p], tids->items[t], pids);
		}
	}
	return rc;
}

int pi_proc_poll_look(struct pi_proc_poll *survey, struct pi_err *err)
{
	uint64_t start_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	clockid_t clock;

	if (survey->looks == 0 && !pi_task_times_exist())
		return pi_fail(err, ENOTSUP,
			       "this kernel lacks /proc/PID/schedstat (CONFIG_SCHED_INFO)");
	if (clock_getcpuclockid(survey->pid, &clock) == 0) {
		uint64_t cpu_ns = pi_clock_ns(clock);
		survey->latest_cpu_ns = PI_MAX(cpu_ns, survey->latest_cpu_ns);
	}
	if (survey->looks == 0) {
		survey->first_cpu_ns = survey->latest_cpu_ns;
		getrusage(RUSAGE_CHILDREN, &survey->earlier);
	}
	revisit(survey);

	int rc = find_newcomers(survey, err);
	if (survey->looks++ == 0 && rc == 0 && survey->members.count == 0)
		return pi_fail(err, ESRCH, "it has ended");
	uint64_t spent_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	bool counts = pi_plan_without_usage(survey->totals->plan).count > 0;
	survey->pause_ns = PI_MAX(counts ? SHORTEST_COUNTING_PAUSE_NS : SHORTEST_PAUSE_NS,
				  spent_ns * LOOK_SHARE);
	return rc;
}

/* What the kernel has added up, for threads that we saw and those that we missed. */
static uint64_t kernel_total(const struct pi_proc_poll *survey, enum pi_usage_kind kind)
{
	struct rusage usage;

	if (!survey->is_child)
		return kind == PI_USAGE_TIME ? survey->latest_cpu_ns - survey->first_cpu_ns : 0;
	getrusage(RUSAGE_CHILDREN, &usage);
	return kind < PI_USAGE_KINDS
		       ? pi_usage_of(&usage, kind) - pi_usage_of(&survey->earlier, kind)
		       : 0;
}

int pi_proc_poll_finish(struct pi_proc_poll *survey, struct pi_err *err)
{
	struct pi_thread_totals *totals = survey->totals;
	int rc = pi_proc_poll_look(survey, err);

	while (survey->members.count > 0)
		dismiss(survey, &survey->members.items[--survey->members.count]);
	for (size_t i = 0; i < totals->plan->count; i++) {
		uint64_t sum = pi_totals_sum(totals, i);
		uint64_t total = kernel_total(survey, pi_usage_kind_of(&totals->plan->events[i]));
		totals->all[i] = PI_MAX(sum, total);
	}
	return rc;
}

void pi_proc_poll_clear(struct pi_proc_poll *survey)
{
	for (size_t i = 0; i < survey->members.count; i++)
		pi_counters_close(&survey->members.items[i].counters);
	free(survey->members.items);
	free(survey->pids.items);
	free(survey->tids.items);
}
