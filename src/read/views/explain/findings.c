#include "read/views/explain/judge.h"

#include <stdarg.h>

#include "base/clock.h"

#define SKEWED 0.25
#define FEWEST_SAMPLES 50

/* A function's time is unusual if it is so many times its usual one, and this much more. */
#define UNUSUAL_FACTOR 2
#define LEAST_UNUSUAL_NS (300 * PI_MS)

static void add_culprit(struct pi_finding *finding, struct pi_culprit culprit)
{
	size_t place = finding->culprit_count;

	while (place > 0 && finding->culprits[place - 1].share < culprit.share)
		place--;
	if (place == PI_MOST_CULPRITS || culprit.share < PI_LEAST_CULPRIT)
		return;
	finding->culprit_count = PI_MIN(finding->culprit_count + 1, PI_MOST_CULPRITS);
	memmove(finding->culprits + place + 1, finding->culprits + place,
		(finding->culprit_count - place - 1) * sizeof(culprit));
	finding->culprits[place] = culprit;
}

void pi_finding_blame(struct pi_finding *finding, const struct pi_blame *blame)
{
	for (size_t i = 0; i < blame->functions.sums.count; i++)
		add_culprit(finding,
			    (struct pi_culprit){ blame->functions.sums.items[i].key,
						 pi_share_of(blame->functions.sums.items[i].value,
							     blame->total) });
}

struct pi_finding *pi_finding_add(const struct pi_judge *judge, struct pi_finding base,
				  enum pi_cost cost, const char *title, ...)
{
	struct pi_finding *finding = &judge->findings->items[judge->findings->count++];
	va_list arguments;

	*finding = base;
	va_start(arguments, title);
	vsnprintf(finding->title, sizeof(finding->title), title, arguments);
	va_end(arguments);
	if (cost < PI_COSTS)
		pi_finding_blame(finding, &judge->costs[cost]);
	return finding;
}

void pi_testify(struct pi_finding *finding, const char *text, ...)
{
	size_t used = strlen(finding->evidence);
	va_list arguments;

	if (used > 0 && used + 1 < sizeof(finding->evidence))
		finding->evidence[used++] = ' ';
	va_start(arguments, text);
	vsnprintf(finding->evidence + used, sizeof(finding->evidence) - used, text, arguments);
	va_end(arguments);
}

/* Returns false if shares of CPU time would mislead. */
static bool judge_trust(const struct pi_judge *judge)
{
	const struct pi_summary *summary = &judge->evidence->scan->summary;

	for (const struct pi_event_summary *event = summary->events;
	     event < summary->events + summary->event_count; event++) {
		const uint64_t *unseen = event->coverage.samples;
		/* Time in the kernel is known to be that, and what was lost is filled in or not. */
		uint64_t doubtful = event->counts.broken +
				    PI_MAX(event->counts.lost, unseen[PI_UNSAMPLED_LOST]) +
				    unseen[PI_UNSAMPLED_SHORT] + unseen[PI_UNSAMPLED_THROTTLED] +
				    unseen[PI_UNSAMPLED_NO_SAMPLER];
		double share = pi_share_of(doubtful, event->counts.samples);

		if (event->event.unit != PI_UNIT_CPU_NS || share < SKEWED)
			continue;
		struct pi_finding *finding = pi_finding_add(
			judge,
			(struct pi_finding){
				"untrusted", true, 2,
				.advice = 2 * event->counts.broken > doubtful
						  ? "Most of those stacks break in code without "
						    "unwind tables or frame pointers. `--callees "
						    "'[broken]'` shows where."
						  : "The header of the report names the cause and "
						    "the remedy. Record again.",
				.event = "cpu", .options = "" },
			PI_COSTS,
			"%.0f%% of the CPU time has no whole stack, so its shares may mislead",
			100 * share);
		pi_testify(finding, "Of %s samples, %s are lost, broken or filled in.",
			   pi_count_figure(event->counts.samples).text,
			   pi_count_figure(doubtful).text);
		return false;
	}
	return true;
}

static int weight_of(const struct pi_finding *finding)
{
	return finding->is_problem ? 1 + !finding->is_usual : 0;
}

/* Of equal ones, the first stays first. */
static void rank(struct pi_findings *findings)
{
	for (size_t i = 1; i < findings->count; i++)
		for (struct pi_finding *at = &findings->items[i];
		     at > findings->items &&
		     (weight_of(at) != weight_of(at - 1) ? weight_of(at) > weight_of(at - 1)
							 : at->share > at[-1].share);
		     at--)
			PI_SWAP(at[0], at[-1]);
}

static const char *what_lacks(const struct pi_evidence *evidence)
{
	const struct pi_summary *summary = &evidence->scan->summary;
	bool has_wall = false, has_vitals = false;

	for (size_t i = 0; i < summary->event_count; i++) {
		has_wall |= pi_has_states(&summary->events[i]);
		has_vitals |= summary->events[i].event.traits & PI_TRAIT_VITALS;
	}
	if (!has_wall || !has_vitals)
		return "This recording cannot tell of every kind of wait and pause. `pinspect "
		       "record -e auto` can.";
	return evidence->cpu_samples < FEWEST_SAMPLES
		       ? "Too little CPU time was sampled to tell where it went."
		       : NULL;
}

static struct pi_judge judge_of(struct pi_findings *findings, const struct pi_evidence *evidence)
{
	const struct pi_blame *costs = evidence->costs;
	uint64_t elapsed_ns = PI_MAX(evidence->to_ns - evidence->from_ns, 1),
		 cpu_ns = costs[PI_COST_CPU].total;

	return (struct pi_judge){
		evidence,   costs,  findings,
		elapsed_ns, cpu_ns, PI_MAX(costs[PI_COST_RUNNING].total ?: cpu_ns, elapsed_ns / 4)
	};
}

void pi_findings_make(struct pi_findings *findings, const struct pi_evidence *evidence)
{
	struct pi_judge judge = judge_of(findings, evidence);

	*findings = (struct pi_findings){ .lacking = what_lacks(evidence) };

	bool has_shares = judge_trust(&judge) && evidence->cpu_samples >= FEWEST_SAMPLES;
	pi_judge_waits(&judge);
	pi_judge_processes(&judge);
	if (has_shares)
		pi_judge_cpu(&judge);
	pi_judge_kernel(&judge);
	pi_judge_tasks(&judge);
	rank(findings);
}

static void judge_growth(const struct pi_judge *judge, const struct pi_judge *usual)
{
	enum pi_cost cost = judge->costs[PI_COST_WALL].total ? PI_COST_WALL : PI_COST_CPU;
	const struct pi_tally *now = &judge->costs[cost].functions;
	double scale = (double)judge->elapsed_ns / (double)usual->elapsed_ns;
	struct pi_finding base = { "unusual",
				   true,
				   0,
				   .role = "took that time",
				   .advice = "See what they call or wait for. `pinspect diff` "
					     "compares two periods in full.",
				   .event = cost == PI_COST_WALL ? "wall" : "cpu",
				   .options = "--tree --my-code" };
	uint64_t grown_ns = 0;

	for (const struct pi_sum *sum = now->sums.items; sum < pi_vector_end(&now->sums); sum++) {
		const struct pi_sum *before =
			pi_tally_find(&usual->costs[cost].functions, sum->key, sum->size);
		uint64_t expected_ns = before ? (uint64_t)(scale * (double)before->value) : 0;

		if (sum->value < UNUSUAL_FACTOR * expected_ns + LEAST_UNUSUAL_NS ||
		    pi_share_of(sum->value - expected_ns, judge->work_ns) < PI_PROBLEM)
			continue;
		grown_ns += sum->value - expected_ns;
		add_culprit(&base,
			    (struct pi_culprit){ sum->key, (double)(sum->value - expected_ns) });
	}
	for (size_t i = 0; i < base.culprit_count; i++)
		base.culprits[i].share /= (double)grown_ns;
	if (grown_ns > 0)
		pi_testify(
			pi_finding_add(judge, base, PI_COSTS,
				       "Some functions take far longer than usual"),
			"Within %s, threads spent %s more there than at the rate of the %s nearby.",
			PI_TIME(judge->elapsed_ns), PI_TIME(grown_ns), PI_TIME(usual->elapsed_ns));
}

void pi_findings_compare(struct pi_findings *findings, const struct pi_evidence *evidence,
			 const struct pi_evidence *nearby)
{
	struct pi_findings others;
	struct pi_judge judge = judge_of(findings, evidence), usual = judge_of(&others, nearby);

	pi_findings_make(&others, nearby);
	for (struct pi_finding *own = findings->items; own < findings->items + findings->count;
	     own++) {
		for (size_t i = 0; i < others.count; i++)
			own->is_usual |= strcmp(others.items[i].kind, own->kind) == 0 &&
					 UNUSUAL_FACTOR * others.items[i].share >= own->share;
		if (own->is_problem)
			pi_testify(own,
				   own->is_usual ? "That is usual: the %s nearby had it too."
						 : "That is unusual: the %s nearby had less than "
						   "half as much.",
				   PI_TIME(usual.elapsed_ns));
	}
	judge_growth(&judge, &usual);
	findings->is_compared = true;
	rank(findings);
}
