/* Chooses the tasks that are slow, and judges their accounts. */
#include <ctype.h>

#include "base/clock.h"
#include "read/views/explain/judge.h"

/* Some runs are slow if they take so many times the median, and this much more. */
#define TAIL_FACTOR 5
#define LEAST_TAIL_NS (20 * PI_MS)
#define LEAST_RARE_NS (100 * PI_MS)
#define FEWEST_RUNS 20

/* All are slow if they take this long on average, or mostly run a statement that takes that. */
#define LEAST_MEAN_NS (5 * PI_MS)
#define LEAST_STATEMENT_NS (300 * PI_US)

#define MAIN_PART 0.5
#define MAIN_STATEMENT 0.3

/* Returns by how much its slow runs exceed the median, or 0 if it has no such. */
static uint64_t find_tail(const struct pi_task_row *row, struct pi_slow_task *task)
{
	uint64_t median_ns, p99_ns;

	if (row->durations.count < FEWEST_RUNS ||
	    !pi_durations_percentile(&row->durations, 50, &median_ns) ||
	    !pi_durations_percentile(&row->durations, 99, &p99_ns))
		return 0;

	bool is_rare = p99_ns < PI_MAX(TAIL_FACTOR * median_ns, median_ns + LEAST_TAIL_NS);
	uint64_t slow_ns = is_rare ? row->durations.longest : p99_ns;
	if (is_rare && slow_ns < PI_MAX(TAIL_FACTOR * p99_ns, LEAST_RARE_NS))
		return 0;
	*task = (struct pi_slow_task){ NULL, row->durations.count, median_ns,
				       slow_ns * 3 / 4 / PI_MS * PI_MS, .is_rare = is_rare };
	return (slow_ns - median_ns) / (is_rare ? TAIL_FACTOR : 1);
}

static bool may_be_always_slow(const struct pi_task_row *row)
{
	uint64_t runs = row->durations.count, mean_ns = row->total_ns / PI_MAX(runs, 1);

	return mean_ns >= LEAST_MEAN_NS
		       ? runs >= FEWEST_RUNS || row->total_ns >= PI_SECOND
		       : mean_ns >= LEAST_STATEMENT_NS && row->total_ns >= PI_SECOND / 2;
}

static int account_for(struct pi_evidence *evidence, const struct pi_task_row *row,
		       struct pi_slow_task chosen, struct pi_err *err)
{
	struct pi_slow_task *task = &evidence->slow_tasks[evidence->slow_task_count++];

	*task = chosen;
	if (!(task->name = strdup(row->name)))
		return pi_fail(err, ENOMEM, "out of memory");
	return pi_task_account_build(
		&task->account, evidence->scan,
		(struct pi_task_choice){ .names = { { task->name }, 1 },
					 .only_slow = task->slower_than_ns > 0,
					 .slower_than_ns = task->slower_than_ns },
		err);
}

int pi_gather_slow_tasks(struct pi_evidence *evidence, const struct pi_task_rows *rows,
			 struct pi_err *err)
{
	const struct pi_task_row *first = rows->all.items, *end = pi_vector_end(&rows->all),
				 *tailed = NULL;
	struct pi_slow_task task, worst = { 0 };
	uint64_t worst_ns = 0, below_ns = UINT64_MAX;
	int rc = 0;

	for (const struct pi_task_row *row = first; row < end; row++) {
		uint64_t ns = find_tail(row, &task);

		if (ns > worst_ns) {
			worst_ns = ns;
			worst = task;
			tailed = row;
		}
	}
	if (tailed)
		rc = account_for(evidence, tailed, worst, err);
	while (rc == 0 && evidence->slow_task_count < PI_MOST_SLOW_TASKS) {
		const struct pi_task_row *next = NULL;

		for (const struct pi_task_row *row = first; row < end; row++)
			if (row->total_ns < below_ns && may_be_always_slow(row) &&
			    (!next || row->total_ns > next->total_ns))
				next = row;
		if (!next)
			break;
		below_ns = next->total_ns;
		rc = account_for(evidence, next,
				 (struct pi_slow_task){ .runs = next->durations.count }, err);
	}
	return rc;
}

/* The other findings are about the rest: a lack of CPUs, locks and pauses. */
static double share_of_its_own(const struct pi_slow_task *task)
{
	const double *shares = task->account.chosen.shares;

	return shares[PI_TIME_QUEUE] + shares[PI_TIME_SLEEP] + shares[PI_TIME_SOCKET] +
	       shares[PI_TIME_DISK] + shares[PI_TIME_WAITING] +
	       (task->slower_than_ns && !task->is_rare ? shares[PI_TIME_RUNNING] : 0);
}

static void name_code(struct pi_finding *finding, const struct pi_sum *code, double share)
{
	const char *name = code ? code->key : "", *end = name + (code ? code->size : 0);

	for (; name < end && finding->culprit_count < PI_MOST_CULPRITS;
	     name = strchr(name, '\0') + 1) {
		size_t i = 0;

		while (i < finding->culprit_count && strcmp(finding->culprits[i].name, name) != 0)
			i++;
		if (i == finding->culprit_count)
			finding->culprits[finding->culprit_count++] =
				(struct pi_culprit){ name, share };
	}
}

/* Code that merely waits for a queue is not its cause, so that comes last. */
static void testify_parts(struct pi_finding *finding, const struct pi_task_account *account)
{
	const struct pi_task_group *group = &account->chosen;
	const struct pi_sum *holder = pi_tally_largest(&account->holders);
	unsigned told = 0;

	for (;;) {
		enum pi_time_part next = PI_TIME_PARTS;

		for (enum pi_time_part part = 0; part < PI_TIME_PARTS; part++)
			if (!(told >> part & 1) && group->shares[part] >= PI_PROBLEM / 2 &&
			    (next == PI_TIME_PARTS || group->shares[part] > group->shares[next]))
				next = part;
		if (next == PI_TIME_PARTS)
			break;
		told |= 1u << next;
		pi_testify(finding, "%c%s: %s%s%s%s%s.", toupper(*pi_time_part_names[next]),
			   pi_time_part_names[next] + 1,
			   PI_TIME((uint64_t)(group->shares[next] * (double)group->ns /
					      (double)group->runs)),
			   group->code[next] ? " in " : "",
			   group->code[next] ? (const char *)group->code[next]->key : "",
			   next == PI_TIME_LOCK && holder ? ", held by " : "",
			   next == PI_TIME_LOCK && holder ? (const char *)holder->key : "");
		if (next != PI_TIME_QUEUE)
			name_code(finding, group->code[next], group->shares[next]);
	}
	if (told >> PI_TIME_QUEUE & 1)
		name_code(finding, group->code[PI_TIME_QUEUE], group->shares[PI_TIME_QUEUE]);
}

static bool judge_task(const struct pi_judge *judge, const struct pi_slow_task *task)
{
	const struct pi_task_group *group = &task->account.chosen;
	const struct pi_sum *inner = pi_tally_largest(&group->inner);
	double inner_share = inner ? pi_share_of(inner->value, group->ns) : 0;
	bool is_brief = group->ns < LEAST_MEAN_NS * group->runs;
	bool has_statement = inner && inner_share >= (is_brief ? 2 : 1) * MAIN_STATEMENT &&
			     inner->value >= LEAST_STATEMENT_NS * group->runs &&
			     strcmp(strchr(inner->key, '\0') + 1, PI_SQL_DOMAIN) == 0;
	struct pi_finding base = { "slow_task",
				   true,
				   PI_PROBLEM / 2,
				   .role = "took its time, each with its callers after it",
				   .advice = has_statement ? "See the database's plan for that "
							     "statement. It may lack an index."
					     : group->shares[PI_TIME_QUEUE] >= PI_PROBLEM
						     ? "Shorten its largest part. A long queue "
						       "needs more threads, or shorter work."
						     : "Shorten its largest part.",
				   .event = group->samples ? "wall" : NULL,
				   .options = "--my-code",
				   .task = task->name,
				   .slower_than_ns = task->slower_than_ns,
				   .account = &task->account };

	if (group->runs == 0 ||
	    (!has_statement && (is_brief || share_of_its_own(task) < MAIN_PART)))
		return false;

	/* Where all runs take long, that may be their nature, so other problems come first. */
	uint64_t lost_ns = (uint64_t)(share_of_its_own(task) * (double)group->ns);
	if (task->slower_than_ns)
		base.share = PI_MAX(base.share, pi_share_of(lost_ns, lost_ns + judge->work_ns));

	const char *name = task->name;
	uint64_t mean_ns = group->ns / group->runs;
	struct pi_finding *finding =
		task->slower_than_ns
			? pi_finding_add(
				  judge, base, PI_COSTS,
				  "%s of %s runs of %.80s are slow: %s, where the median is %s",
				  pi_count_figure(group->runs).text,
				  pi_count_figure(task->runs).text, name, PI_TIME(mean_ns),
				  PI_TIME(task->median_ns))
			: pi_finding_add(judge, base, PI_COSTS, "%.80s takes %s a run, over %s %s",
					 name, PI_TIME(mean_ns), pi_count_figure(group->runs).text,
					 group->runs == 1 ? "run" : "runs");
	if (inner && inner_share >= PI_PROBLEM)
		pi_testify(finding, "%.0f%% of that is inside `%s`.", 100 * inner_share,
			   (const char *)inner->key);
	testify_parts(finding, &task->account);
	return true;
}

void pi_judge_tasks(const struct pi_judge *judge)
{
	const struct pi_slow_task *tasks = judge->evidence->slow_tasks;
	const char *told = "";

	for (size_t i = 0; i < judge->evidence->slow_task_count; i++)
		if (strcmp(tasks[i].name, told) != 0 && judge_task(judge, &tasks[i]) && i == 0)
			told = tasks[i].name;
}
