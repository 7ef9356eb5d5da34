#include "record/sources/cpu/accounting.h"

#include "base/clock.h"
#include "base/util.h"

/* A gap is negligible below this part of the CPU time, plus a few samples and a kernel tick. */
#define NEGLIGIBLE_PART 50
#define NEGLIGIBLE_PERIODS 3
#define TICK_NS (5 * PI_MS)
#define NEGLIGIBLE_DEVIATIONS 4

/* A negligible gap is written off after so many samples, or it could hide a later one. */
#define WINDOW_PERIODS 500

/* A total that is summed from clock ticks may lag by this much, and catch up later. */
#define TOTAL_LAG_NS ((int64_t)(50 * PI_MS))

/* A timer fires on a tick that finds its thread running. On a crowded CPU few ticks do. */
#define SAMPLE_LAG_NS ((int64_t)(50 * PI_MS))

/* Filled-in time is placed this exactly. */
#define SLICE_NS (100 * PI_MS)

/* A process with a larger gap keeps its own account when it ends. */
#define MERGED_PERIODS 20
#define MAX_CLOSED 1024

struct pi_account *pi_ledger_account(struct pi_ledger *ledger, pid_t pid)
{
	struct pi_account *account = pi_map_get(&ledger->open, (uint64_t)pid);

	if (account || !(account = calloc(1, sizeof(*account))))
		return account;

	struct pi_map_slot *slot = pi_map_put(&ledger->open, (uint64_t)pid);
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

void pi_ledger_add_samples(struct pi_ledger *ledger, pid_t pid, uint64_t weight)
{
	struct pi_account *account = pi_ledger_account(ledger, pid);
	uint64_t ns = weight * ledger->period_ns;

	ledger->explained_ns += ns;
	ledger->window_ns += ns;
	if (account)
		account->sampled_ns += ns;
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

void pi_ledger_count(struct pi_ledger *ledger, struct pi_account *account, uint64_t cpu_ns,
		     uint64_t time_ns)
{
	uint64_t from_ns =
		PI_MAX(PI_MAX(account->counted_at_ns, account->born_ns), ledger->settled_ns);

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

static bool is_small(const struct pi_ledger *ledger, const struct pi_account *account)
{
	return account->gap_ns < (int64_t)(MERGED_PERIODS * ledger->period_ns);
}

static void merge(struct pi_account *into, const struct pi_account *account)
{
	into->gap_ns += account->gap_ns;
	into->tails_ns += account->tails_ns;
	into->claim_ns += account->claim_ns;
	for (size_t i = 0; i < account->spans.count; i++)
		add_span(into, account->spans.items[i]);
}

void pi_ledger_close(struct pi_ledger *ledger, struct pi_account *account)
{
	pi_map_remove(&ledger->open, (uint64_t)account->pid);
	account->claim_ns =
		2 * PI_MAX(account->last_step_ns, account->sampled_ns) + ledger->period_ns;
	for (size_t i = ledger->closed.count; is_small(ledger, account) && i-- > 0;) {
		struct pi_account *other = ledger->closed.items[i];
		if (other->collects && other->has_sampler == account->has_sampler &&
		    strcmp(other->name, account->name) == 0) {
			merge(other, account);
			free_account(account);
			return;
		}
	}
	account->collects = is_small(ledger, account);
	if (ledger->closed.count == MAX_CLOSED || !pi_vector_push(&ledger->closed, account))
		free_account(account);
}

typedef struct {
	struct pi_account **items;
	size_t count;
} account_list;

static bool list_accounts(struct pi_ledger *ledger, struct pi_account *rest, account_list *list)
{
	list->items =
		calloc(ledger->open.count + ledger->closed.count + 1, sizeof(struct pi_account *));
	if (!list->items)
		return false;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&ledger->open, slot));)
		list->items[list->count++] = slot->pointer;
	for (size_t i = 0; i < ledger->closed.count; i++)
		list->items[list->count++] = ledger->closed.items[i];
	list->items[list->count++] = rest;
	return true;
}

/* What no count covers was used by the ended in their last moments, or by others unknown. */
static void assign_uncounted(struct pi_ledger *ledger, struct pi_account *rest, int64_t ns)
{
	double claims = 0;

	for (size_t i = 0; i < ledger->closed.count; i++)
		claims += (double)ledger->closed.items[i]->claim_ns;
	rest->gap_ns = ns;
	for (size_t i = 0; i < ledger->closed.count; i++) {
		struct pi_account *account = ledger->closed.items[i];
		int64_t share =
			(int64_t)((double)account->claim_ns * PI_MIN((double)ns / claims, 1));
		account->gap_ns += share;
		rest->gap_ns -= share;
		/* A thread's events end before its memory is freed. */
		if (account->tails_ns > 0 && !ledger->user_only)
			account->tails_ns += (uint64_t)share;
	}
}

struct payment {
	struct pi_ledger *ledger;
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
			 enum pi_unseen_cause cause, double ns)
{
	struct pi_ledger *ledger = payment->ledger;
	struct pi_fill fill = { .account = account, .cause = cause };
	double periods = ns / (double)ledger->period_ns + ledger->remainders[cause];
	uint64_t weight = ns > 0 ? (uint64_t)periods : 0, filled = 0;
	double all = 0, passed = 0;

	ledger->remainders[cause] = periods - (double)weight;
	for (size_t i = 0; i < account->spans.count; i++)
		all += (double)account->spans.items[i].gap_ns;
	for (size_t i = 0; i < account->spans.count; i++) {
		passed += (double)account->spans.items[i].gap_ns;
		uint64_t due = (uint64_t)((double)weight * passed / all);
		fill_span(payment, fill, account->spans.items[i], due - filled);
		filled = due;
	}
	fill_span(payment, fill, (struct pi_gap_span){ ledger->settled_ns, payment->time_ns, 0 },
		  weight - filled);
}

static enum pi_unseen_cause usual_cause(const struct pi_ledger *ledger,
					const struct pi_account *account)
{
	if (!account->has_sampler)
		return PI_UNSEEN_NO_SAMPLER;
	if (ledger->stalled)
		return PI_UNSEEN_LOST;
	return ledger->user_only ? PI_UNSEEN_KERNEL : PI_UNSEEN_OTHER;
}

/* Takes from the evidence for a cause what it can explain of `ns`. Gives that as a fraction. */
static double use_evidence(uint64_t *evidence_ns, double ns)
{
	double used = PI_MIN((double)*evidence_ns, PI_MAX(ns, 0));

	*evidence_ns -= (uint64_t)used;
	return used > 0 ? used / ns : 0;
}

static void pay(const struct payment *payment, const account_list *accounts, int64_t gap_ns)
{
	struct pi_ledger *ledger = payment->ledger;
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

	double lost = use_evidence(&ledger->lost_ns, beyond_tails);
	double throttled = use_evidence(&ledger->throttled_ns, beyond_tails * (1 - lost));
	for (size_t i = 0; i < accounts->count; i++) {
		struct pi_account *account = accounts->items[i];
		double ns = (double)PI_MAX(account->gap_ns, 0) * part;
		const double parts[] = { use_evidence(&account->tails_ns, ns),
					 account->has_sampler ? lost : 0,
					 account->has_sampler ? throttled : 0, 1 };
		const enum pi_unseen_cause causes[] = { PI_UNSEEN_SHORT, PI_UNSEEN_LOST,
							PI_UNSEEN_THROTTLED,
							usual_cause(ledger, account) };
		for (size_t j = 0; j < PI_COUNT(parts); j++) {
			fill_account(payment, account, causes[j], ns * parts[j]);
			ns *= 1 - parts[j];
		}
	}
	ledger->explained_ns += (uint64_t)gap_ns;
}

static int64_t shortfall_of(const struct pi_ledger *ledger)
{
	return (int64_t)(ledger->total_ns - ledger->explained_ns);
}

static void even_out(struct pi_ledger *ledger)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&ledger->open, slot));) {
		struct pi_account *account = slot->pointer;
		account->gap_ns = 0;
		account->tails_ns = account->spans.count = 0;
	}
	while (ledger->closed.count > 0)
		free_account(ledger->closed.items[--ledger->closed.count]);
	ledger->window_ns = ledger->lost_ns = ledger->throttled_ns = 0;
}

void pi_ledger_write_off(struct pi_ledger *ledger)
{
	int64_t shortfall = shortfall_of(ledger);
	/* A total that lacked a process only once, as it was being reaped, has caught up since. */
	int64_t lasting = PI_MAX(shortfall, ledger->last_shortfall_ns) + TOTAL_LAG_NS;

	if (shortfall > 0 || ledger->total_is_exact)
		ledger->explained_ns = ledger->total_ns;
	else if (lasting < 0)
		ledger->explained_ns -= (uint64_t)-lasting;
	even_out(ledger);
}

static bool is_negligible(const struct pi_ledger *ledger, int64_t gap_ns)
{
	double window = (double)ledger->window_ns, period = (double)ledger->period_ns;
	double excess =
		(double)gap_ns - window / NEGLIGIBLE_PART - NEGLIGIBLE_PERIODS * period - TICK_NS;
	double variance = ledger->is_by_chance ? window * period : 0;

	return excess <= 0 ||
	       excess * excess < NEGLIGIBLE_DEVIATIONS * NEGLIGIBLE_DEVIATIONS * variance;
}

/* The part of the gap that samples may yet explain. */
static int64_t pending_ns(const struct pi_ledger *ledger)
{
	int64_t sum = 0, most = SAMPLE_LAG_NS + (int64_t)ledger->period_ns;

	for (struct pi_map_slot *slot = NULL;
	     ledger->samples_lag && (slot = pi_map_next(&ledger->open, slot));) {
		const struct pi_account *account = slot->pointer;
		if (account->gap_ns > 0)
			sum += PI_MIN(account->gap_ns, most);
	}
	return sum;
}

void pi_ledger_settle(struct pi_ledger *ledger, uint64_t time_ns, pi_fill_sink *sink, void *context)
{
	struct pi_account rest = { .name = "other processes", .has_sampler = true };
	account_list accounts = { 0 };
	int64_t sum = 0, shortfall = shortfall_of(ledger);

	if (!list_accounts(ledger, &rest, &accounts))
		return;
	for (size_t i = 0; i < accounts.count; i++)
		sum += accounts.items[i]->gap_ns;

	int64_t gap = ledger->total_is_exact ? shortfall : PI_MAX(shortfall, sum);
	if (!is_negligible(ledger, gap - pending_ns(ledger))) {
		assign_uncounted(ledger, &rest, PI_MAX(gap - sum, 0));
		pay(&(struct payment){ ledger, time_ns, sink, context }, &accounts, gap);
		pi_ledger_write_off(ledger);
	} else if (ledger->window_ns >= WINDOW_PERIODS * ledger->period_ns) {
		pi_ledger_write_off(ledger);
	}
	free(accounts.items);
	ledger->last_shortfall_ns = shortfall_of(ledger);
	ledger->settled_ns = time_ns;
	ledger->stalled = false;
}

void pi_ledger_release(struct pi_ledger *ledger)
{
	even_out(ledger);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&ledger->open, slot));)
		free_account(slot->pointer);
	pi_map_clear(&ledger->open);
	free(ledger->closed.items);
}
