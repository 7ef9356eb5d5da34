#include "record/sources/cpu/accounting.h"

#include "base/clock.h"
#include "base/util.h"

/* A gap is negligible below this part of the CPU time, plus a few samples and a kernel tick. */
#define NEGLIGIBLE_PART 50
#define NEGLIGIBLE_PERIODS 3
#define TICK_NS (5 * PI_MS)
#define NEGLIGIBLE_DEVIATIONS 4

/* A negligible gap is written off after this many samples, or it could hide a later one. */
#define WINDOW_PERIODS 500

/* A total that is summed from clock ticks may lag by this much, and catch up later. */
#define TOTAL_LAG_NS ((int64_t)(50 * PI_MS))

/* A timer fires on a tick that finds its thread running. On a crowded CPU few ticks do. */
#define SAMPLE_LAG_NS ((int64_t)(50 * PI_MS))

/* The precision with which filled-in time is placed. */
#define SLICE_NS (100 * PI_MS)

/* A process with a larger gap keeps its own account when it ends. */
#define MERGED_PERIODS 20
#define MAX_CLOSED 1024

struct pi_account *pi_accounting_account(struct pi_accounting *accounting, pid_t pid)
{
	struct pi_account *account = pi_map_get(&accounting->open, (uint64_t)pid);

	if (account || !(account = calloc(1, sizeof(*account))))
		return account;

	struct pi_map_slot *slot = pi_map_put(&accounting->open, (uint64_t)pid);
	if (!slot) {
		free(account);
		return NULL;
	}
	account->pid = pid;
	return slot->pointer = account;
}

static void free_account(struct pi_account *account)
{
	free(account->spans.items);
	free(account);
}

void pi_accounting_add_samples(struct pi_accounting *accounting, pid_t pid, uint64_t weight)
{
	struct pi_account *account = pi_accounting_account(accounting, pid);
	uint64_t ns = weight * accounting->period_ns;

	accounting->explained_ns += ns;
	accounting->window_ns += ns;
	if (account)
		account->sampled_ns += ns;
}

uint32_t pi_accounting_unfilled(struct pi_accounting *accounting, pid_t pid, uint32_t weight)
{
	bool is_overdue = weight * accounting->period_ns > SAMPLE_LAG_NS + accounting->period_ns;
	struct pi_account *account =
		is_overdue ? pi_map_get(&accounting->open, (uint64_t)pid) : NULL;

	if (!account)
		return weight;

	uint32_t claimed = (uint32_t)PI_MIN(account->filled, weight - 1);
	account->filled -= claimed;
	return weight - claimed;
}

static void add_span(struct pi_account *account, struct pi_gap_span span)
{
	for (size_t i = account->spans.count; i-- > 0;) {
		struct pi_gap_span *known = &account->spans.items[i];
		uint64_t from_ns = PI_MIN(known->from_ns, span.from_ns);
		uint64_t to_ns = PI_MAX(known->to_ns, span.to_ns);
		if (to_ns - from_ns <= PI_MAX(SLICE_NS, known->to_ns - known->from_ns)) {
			*known =
				(struct pi_gap_span){ from_ns, to_ns, known->gap_ns + span.gap_ns };
			return;
		}
	}
	(void)pi_vector_push(&account->spans, span);
}

void pi_accounting_count(struct pi_accounting *accounting, struct pi_account *account,
			 uint64_t cpu_ns, uint64_t time_ns)
{
	uint64_t from_ns =
		PI_MAX(PI_MAX(account->counted_at_ns, account->born_ns), accounting->settled_ns);

	if (cpu_ns <= account->cpu_ns) {
		account->counted_at_ns = account->sampled_ns ? account->counted_at_ns : time_ns;
		return;
	}
	account->last_step_ns = cpu_ns - account->cpu_ns;

	int64_t growth = (int64_t)(account->last_step_ns - account->sampled_ns);
	if (growth > 0)
		add_span(account, (struct pi_gap_span){ from_ns, PI_MAX(from_ns, time_ns),
							(uint64_t)growth });
	account->unsampled_ns =
		account->sampled_ns ? 0 : account->unsampled_ns + account->last_step_ns;
	account->gap_ns += growth;
	account->cpu_ns = cpu_ns;
	account->counted_at_ns = time_ns;
	account->sampled_ns = 0;
}

static bool is_small(const struct pi_accounting *accounting, const struct pi_account *account)
{
	return account->gap_ns < (int64_t)(MERGED_PERIODS * accounting->period_ns);
}

static void merge(struct pi_account *into, const struct pi_account *account)
{
	into->gap_ns += account->gap_ns;
	into->tails_ns += account->tails_ns;
	into->claim_ns += account->claim_ns;
	for (size_t i = 0; i < account->spans.count; i++)
		add_span(into, account->spans.items[i]);
}

void pi_accounting_close(struct pi_accounting *accounting, struct pi_account *account)
{
	pi_map_remove(&accounting->open, (uint64_t)account->pid);
	account->claim_ns =
		2 * PI_MAX(account->last_step_ns, account->sampled_ns) + accounting->period_ns;
	for (size_t i = accounting->closed.count; is_small(accounting, account) && i-- > 0;) {
		struct pi_account *other = accounting->closed.items[i];
		if (other->collects && other->has_sampler == account->has_sampler &&
		    strcmp(other->name, account->name) == 0) {
			merge(other, account);
			free_account(account);
			return;
		}
	}
	account->collects = is_small(accounting, account);
	if (accounting->closed.count == MAX_CLOSED || !pi_vector_push(&accounting->closed, account))
		free_account(account);
}

typedef struct {
	struct pi_account **items;
	size_t count;
} account_list;

static bool list_accounts(struct pi_accounting *accounting, struct pi_account *rest,
			  account_list *list)
{
	list->items = calloc(accounting->open.count + accounting->closed.count + 1,
			     sizeof(struct pi_account *));
	if (!list->items)
		return false;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&accounting->open, slot));)
		list->items[list->count++] = slot->pointer;
	for (size_t i = 0; i < accounting->closed.count; i++)
		list->items[list->count++] = accounting->closed.items[i];
	list->items[list->count++] = rest;
	return true;
}

/* Time that no count covers was used by ended processes in their last moments, or by unknown
 * ones. */
static void assign_uncounted(struct pi_accounting *accounting, struct pi_account *rest, int64_t ns)
{
	double claims = 0;

	for (size_t i = 0; i < accounting->closed.count; i++)
		claims += (double)accounting->closed.items[i]->claim_ns;
	rest->gap_ns = ns;
	for (size_t i = 0; i < accounting->closed.count; i++) {
		struct pi_account *account = accounting->closed.items[i];
		int64_t share =
			(int64_t)((double)account->claim_ns * PI_MIN((double)ns / claims, 1));
		account->gap_ns += share;
		rest->gap_ns -= share;
		/* A thread's events end before its memory is freed. */
		if (account->tails_ns > 0 && !accounting->user_only)
			account->tails_ns += (uint64_t)share;
	}
}

struct payment {
	struct pi_accounting *accounting;
	uint64_t time_ns;
	pi_fill_sink *sink;
	void *context;
};

static void fill_span(const struct payment *payment, struct pi_fill fill, struct pi_gap_span span,
		      uint64_t weight)
{
	uint64_t length = span.to_ns - span.from_ns;
	uint64_t slices = PI_MIN(weight, PI_MAX((length + SLICE_NS / 2) / SLICE_NS, 1));

	for (uint64_t i = 0; i < slices; i++) {
		fill.weight = (uint32_t)PI_MIN(weight / slices + (i < weight % slices), UINT32_MAX);
		fill.time_ns = PI_MIN(span.from_ns + length / slices * i + length / slices / 2,
				      payment->time_ns);
		payment->sink(payment->context, &fill);
	}
}

static void fill_account(const struct payment *payment, struct pi_account *account,
			 enum pi_unsampled_cause cause, double ns)
{
	struct pi_accounting *accounting = payment->accounting;
	struct pi_fill fill = { .account = account, .cause = cause };
	double periods = ns / (double)accounting->period_ns + accounting->remainders[cause];
	uint64_t weight = ns > 0 ? (uint64_t)periods : 0, filled = 0;
	double all = 0, passed = 0;

	accounting->remainders[cause] = periods - (double)weight;
	account->filled += weight;
	for (size_t i = 0; i < account->spans.count; i++)
		all += (double)account->spans.items[i].gap_ns;
	for (size_t i = 0; i < account->spans.count; i++) {
		passed += (double)account->spans.items[i].gap_ns;
		uint64_t due = (uint64_t)((double)weight * passed / all);
		fill_span(payment, fill, account->spans.items[i], due - filled);
		filled = due;
	}
	fill_span(payment, fill,
		  (struct pi_gap_span){ accounting->settled_ns, payment->time_ns, 0 },
		  weight - filled);
}

static enum pi_unsampled_cause usual_cause(const struct pi_accounting *accounting,
					   const struct pi_account *account)
{
	if (!account->has_sampler)
		return PI_UNSAMPLED_NO_SAMPLER;
	if (accounting->stalled)
		return PI_UNSAMPLED_LOST;
	return accounting->user_only ? PI_UNSAMPLED_KERNEL : PI_UNSAMPLED_OTHER;
}

/* Takes from the evidence for a cause what it can explain of `ns`. Returns that as a fraction. */
static double use_evidence(uint64_t *evidence_ns, double ns)
{
	double used = PI_MIN((double)*evidence_ns, PI_MAX(ns, 0));

	*evidence_ns -= (uint64_t)used;
	return used > 0 ? used / ns : 0;
}

static void pay(const struct payment *payment, const account_list *accounts, int64_t gap_ns)
{
	struct pi_accounting *accounting = payment->accounting;
	double positive = 0, beyond_tails = 0;

	for (size_t i = 0; i < accounts->count; i++)
		positive += (double)PI_MAX(accounts->items[i]->gap_ns, 0);

	double part = (double)gap_ns / positive;
	for (size_t i = 0; i < accounts->count; i++) {
		const struct pi_account *account = accounts->items[i];
		if (account->has_sampler)
			beyond_tails += PI_MAX(
				(double)account->gap_ns * part - (double)account->tails_ns, 0);
	}

	double lost = use_evidence(&accounting->lost_ns, beyond_tails);
	double throttled = use_evidence(&accounting->throttled_ns, beyond_tails * (1 - lost));
	for (size_t i = 0; i < accounts->count; i++) {
		struct pi_account *account = accounts->items[i];
		double ns = (double)PI_MAX(account->gap_ns, 0) * part;
		const double parts[] = { use_evidence(&account->tails_ns, ns),
					 account->has_sampler ? lost : 0,
					 account->has_sampler ? throttled : 0, 1 };
		const enum pi_unsampled_cause causes[] = { PI_UNSAMPLED_SHORT, PI_UNSAMPLED_LOST,
							   PI_UNSAMPLED_THROTTLED,
							   usual_cause(accounting, account) };
		for (size_t j = 0; j < PI_COUNT(parts); j++) {
			fill_account(payment, account, causes[j], ns * parts[j]);
			ns *= 1 - parts[j];
		}
	}
	accounting->explained_ns += (uint64_t)gap_ns;
}

static int64_t shortfall_of(const struct pi_accounting *accounting)
{
	return (int64_t)(accounting->total_ns - accounting->explained_ns);
}

static void even_out(struct pi_accounting *accounting)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&accounting->open, slot));) {
		struct pi_account *account = slot->pointer;
		account->gap_ns = 0;
		account->tails_ns = account->spans.count = 0;
	}
	while (accounting->closed.count > 0)
		free_account(accounting->closed.items[--accounting->closed.count]);
	accounting->window_ns = accounting->lost_ns = accounting->throttled_ns = 0;
}

void pi_accounting_write_off(struct pi_accounting *accounting)
{
	int64_t shortfall = shortfall_of(accounting);
	/* A total that lacked a process only once, as it was being reaped, has caught up since. */
	int64_t persistent = PI_MAX(shortfall, accounting->last_shortfall_ns) + TOTAL_LAG_NS;

	if (shortfall > 0 || accounting->total_is_exact)
		accounting->explained_ns = accounting->total_ns;
	else if (persistent < 0)
		accounting->explained_ns -= (uint64_t)-persistent;
	even_out(accounting);
}

static bool is_negligible(const struct pi_accounting *accounting, int64_t gap_ns)
{
	double window = (double)accounting->window_ns, period = (double)accounting->period_ns;
	double excess =
		(double)gap_ns - window / NEGLIGIBLE_PART - NEGLIGIBLE_PERIODS * period - TICK_NS;
	double variance = accounting->is_by_chance ? window * period : 0;

	return excess <= 0 ||
	       excess * excess < NEGLIGIBLE_DEVIATIONS * NEGLIGIBLE_DEVIATIONS * variance;
}

/* The part of the gap that samples may yet explain. */
static int64_t pending_ns(const struct pi_accounting *accounting)
{
	int64_t sum = 0, most = SAMPLE_LAG_NS + (int64_t)accounting->period_ns;

	for (struct pi_map_slot *slot = NULL;
	     accounting->samples_lag && (slot = pi_map_next(&accounting->open, slot));) {
		const struct pi_account *account = slot->pointer;
		if (account->gap_ns > 0)
			sum += PI_MIN(account->gap_ns, most);
	}
	return sum;
}

void pi_accounting_settle(struct pi_accounting *accounting, uint64_t time_ns, pi_fill_sink *sink,
			  void *context)
{
	struct pi_account rest = { .name = "other processes", .has_sampler = true };
	account_list accounts = { 0 };
	int64_t sum = 0, shortfall = shortfall_of(accounting);

	if (!list_accounts(accounting, &rest, &accounts))
		return;
	for (size_t i = 0; i < accounts.count; i++)
		sum += accounts.items[i]->gap_ns;

	int64_t gap = accounting->total_is_exact ? shortfall : PI_MAX(shortfall, sum);
	if (!is_negligible(accounting, gap - pending_ns(accounting))) {
		assign_uncounted(accounting, &rest, PI_MAX(gap - sum, 0));
		pay(&(struct payment){ accounting, time_ns, sink, context }, &accounts, gap);
		pi_accounting_write_off(accounting);
	} else if (accounting->window_ns >= WINDOW_PERIODS * accounting->period_ns) {
		pi_accounting_write_off(accounting);
	}
	free(accounts.items);
	accounting->last_shortfall_ns = shortfall_of(accounting);
	accounting->settled_ns = time_ns;
	accounting->stalled = false;
}

void pi_accounting_release(struct pi_accounting *accounting)
{
	even_out(accounting);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&accounting->open, slot));)
		free_account(slot->pointer);
	pi_map_clear(&accounting->open);
	free(accounting->closed.items);
}
