#include "read/views/diff/changes.h"

#include <math.h>

/* The run-to-run variation is judged by the largest functions, and kept within bounds. */
#define WITNESSES 15
#define LEAST_WITNESSES 6
#define LEAST_WITNESS_SAMPLES 20
#define LEAST_VARIATION 0.02
/* The JIT moves time between functions, but seldom multiplies a share with its callees so. */
#define LEAP 16
#define GREATEST_GUESSED_VARIATION 0.12

/* Page faults and scheduling cost what the machine's state makes them, which one run cannot show.
 * In a guest, clearing pages takes 0.1 % of one run and 15 % of the next. */
#define GUESSED_KERNEL_VARIATION 1.0

/* What that judgement is worth for one function, in degrees of freedom. */
#define BORROWED_FREEDOM 10
#define NEARLY_NORMAL 200

/* One function's shares over all runs. */
struct shares {
	double means[PI_SIDES];
	double pooled;
	double scatter; /* the variance of one member within the sides; 0 with one run on each */
};

struct judge {
	const struct pi_comparison *comparison;
	struct pi_changes *changes;
	unsigned freedom;
	double inverse_observations[PI_SIDES]; /* the mean of the side's runs */
	/* A run that sums up several hosts varies that much less. Elsewhere a run has one
	 * member. */
	double inverse_members[PI_SIDES];
};

/* The probability of |t| < limit, by the finite series for whole degrees of freedom. */
static double student_within(double limit, unsigned freedom)
{
	double angle = atan(limit / sqrt(freedom)), square = cos(angle) * cos(angle);
	double term = freedom % 2 ? cos(angle) : 1, sum = 0;

	for (unsigned k = 2 + freedom % 2; k <= freedom; k += 2) {
		sum += term;
		term *= square * (k - 1) / k;
	}
	return freedom % 2 ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
}

double pi_student_limit(double probability, unsigned freedom)
{
	double low = 0, high = 1e7;

	for (int step = 0; step < 60; step++) {
		double middle = (low + high) / 2;
		if (1 - student_within(middle, freedom) > probability)
			low = middle;
		else
			high = middle;
	}
	return high;
}

static double share_in(const struct pi_diff_run *run, uint32_t label, bool by_total)
{
	if (label >= run->sums.labels.count)
		return 0;

	const struct pi_label_sum *value = &run->sums.labels.items[label];
	return fmin((double)(by_total ? value->total : value->self) / (double)run->total, 1);
}

static struct shares shares_of(const struct judge *judge, uint32_t label, bool by_total)
{
	const struct pi_diff_run *runs = judge->comparison->runs.items;
	size_t count = judge->comparison->runs.count;
	struct shares shares = { 0 };

	for (size_t i = 0; i < count; i++)
		shares.means[runs[i].side] += share_in(&runs[i], label, by_total) /
					      (double)judge->changes->runs[runs[i].side];
	for (size_t i = 0; i < count && judge->freedom > 0; i++)
		shares.scatter +=
			runs[i].members *
			pow(share_in(&runs[i], label, by_total) - shares.means[runs[i].side], 2) /
			judge->freedom;
	shares.pooled = fmin((shares.means[PI_BEFORE] + shares.means[PI_AFTER]) / 2, 1);
	return shares;
}

static bool is_unsteady(const struct judge *judge, uint32_t label)
{
	return judge->freedom == 0 &&
	       pi_label(&judge->comparison->labels, label)->kind == PI_FUNCTION_KERNEL;
}

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

struct witness {
	double share, squared_variation;
};

static int compare_witnesses(const void *left, const void *right)
{
	return compare_numbers(&((const struct witness *)right)->share,
			       &((const struct witness *)left)->share);
}

/* How much more a share varies than sampling explains. With one run a side there is only the
 * difference between the sides to go by. Most functions do not change, so its median will do. */
static double estimate_variation(const struct judge *judge)
{
	double inverse =
		(judge->inverse_observations[PI_BEFORE] / judge->inverse_members[PI_BEFORE] +
		 judge->inverse_observations[PI_AFTER] / judge->inverse_members[PI_AFTER]) /
		2;
	double median_of_chi_square = pow(1 - 2.0 / (9 * PI_MAX(judge->freedom, 1)), 3);
	struct witness largest[WITNESSES + 1];
	double squares[WITNESSES];
	size_t count = 0;

	for (uint32_t label = 1; label < judge->comparison->labels.all.count; label++) {
		struct shares shares = shares_of(judge, label, false);
		double spread = shares.pooled * (1 - shares.pooled);
		if (spread <= LEAST_WITNESS_SAMPLES * inverse || is_unsteady(judge, label))
			continue;

		double seen = judge->freedom ? shares.scatter
					     : pow(shares.means[PI_AFTER] - shares.means[PI_BEFORE],
						   2) / 2;
		largest[count++] = (struct witness){ shares.pooled, (seen / median_of_chi_square -
								     spread * inverse) /
									    (spread * spread) };
		qsort(largest, count, sizeof(*largest), compare_witnesses);
		count = PI_MIN(count, WITNESSES);
	}
	if (count < (judge->freedom ? 1 : LEAST_WITNESSES))
		return LEAST_VARIATION;
	for (size_t i = 0; i < count; i++)
		squares[i] = largest[i].squared_variation;
	qsort(squares, count, sizeof(*squares), compare_numbers);

	double variation = sqrt(fmax(squares[count / 2], LEAST_VARIATION * LEAST_VARIATION));
	return judge->freedom ? variation : fmin(variation, GREATEST_GUESSED_VARIATION);
}

static double standard_error(const struct judge *judge, uint32_t label, const struct shares *shares)
{
	double variation =
		is_unsteady(judge, label) ? GUESSED_KERNEL_VARIATION : judge->changes->variation;
	double variance = 0;

	for (int side = 0; side < PI_SIDES; side++) {
		double inverse = judge->inverse_observations[side];
		/* As if two more samples had fallen each way, so that no interval is empty. */
		double share = (shares->pooled + 2 * inverse) / (1 + 4 * inverse);
		double spread = share * (1 - share);
		double part = judge->inverse_members[side];
		double expected = spread * inverse + pow(variation * spread, 2) * part;
		variance +=
			fmax(expected, shares->scatter * part) / (double)judge->changes->runs[side];
	}
	return sqrt(variance);
}

static void judge_whole(const struct judge *judge, double probability)
{
	const struct pi_diff_run *runs = judge->comparison->runs.items;
	struct pi_changes *changes = judge->changes;
	struct pi_change *whole = &changes->whole;
	double scatter = 0;

	changes->has_whole = true;
	changes->whole_is_time = runs[0].timed;
	for (size_t i = 0; i < judge->comparison->runs.count; i++) {
		changes->has_whole &= runs[i].timed == runs[0].timed;
		whole->sides[runs[i].side] += runs[i].amount / (double)changes->runs[runs[i].side];
	}
	changes->has_whole &= whole->sides[PI_BEFORE] > 0 && whole->sides[PI_AFTER] > 0;
	if (!changes->has_whole)
		return;
	whole->change = whole->sides[PI_AFTER] / whole->sides[PI_BEFORE] - 1;
	changes->whole_has_interval = judge->freedom > 0;
	if (!changes->whole_has_interval)
		return;
	for (size_t i = 0; i < judge->comparison->runs.count; i++)
		scatter += runs[i].members *
			   pow(runs[i].amount / whole->sides[runs[i].side] - 1, 2) / judge->freedom;

	double error = sqrt(
		scatter * judge->inverse_members[PI_BEFORE] / (double)changes->runs[PI_BEFORE] +
		scatter * judge->inverse_members[PI_AFTER] / (double)changes->runs[PI_AFTER]);
	double factor = exp(fmin(pi_student_limit(probability, judge->freedom) * error, 10));
	whole->low = (whole->change + 1) / factor - 1;
	whole->high = (whole->change + 1) * factor - 1;
	whole->real = (whole->low > 0 || whole->high < 0) &&
		      fabs(whole->change) >= changes->rules.least_change;
}

static int compare_changes(const void *left, const void *right)
{
	const struct pi_change *a = left, *b = right;

	if (a->real != b->real)
		return a->real ? -1 : 1;
	if (a->passes_on != b->passes_on)
		return a->passes_on ? 1 : -1;
	if (fabs(a->change) != fabs(b->change))
		return fabs(a->change) > fabs(b->change) ? -1 : 1;
	if (a->change != b->change)
		return a->change > b->change ? -1 : 1;
	return (a->label > b->label) - (a->label < b->label);
}

/* Only a function of at least the least change can make a false alarm, so only those count. */
static size_t count_candidates(const struct judge *judge)
{
	struct pi_change_rules rules = judge->changes->rules;
	size_t count = judge->freedom > 0;

	for (uint32_t label = 1; label < judge->comparison->labels.all.count; label++) {
		struct shares shares = shares_of(judge, label, rules.by_total);
		double greater = fmax(shares.means[PI_BEFORE], shares.means[PI_AFTER]);
		count += greater > 0 &&
			 greater >= (rules.by_total ? rules.least_leap : rules.least_change);
	}
	return PI_MAX(count, 1);
}

int pi_changes_find(struct pi_changes *changes, const struct pi_comparison *comparison,
		    struct pi_change_rules rules, struct pi_err *err)
{
	struct judge judge = { comparison, changes,
			       .freedom = (unsigned)comparison->runs.count - 2 };
	const struct pi_diff_run *runs = comparison->runs.items;

	*changes = (struct pi_changes){ .rules = rules };
	for (size_t i = 0; i < comparison->runs.count; i++)
		changes->runs[runs[i].side]++;
	for (size_t i = 0; i < comparison->runs.count; i++) {
		double peers = (double)changes->runs[runs[i].side];
		judge.inverse_observations[runs[i].side] += 1 / runs[i].observations / peers;
		judge.inverse_members[runs[i].side] += 1 / runs[i].members / peers;
	}
	changes->variation = estimate_variation(&judge);

	/* Bonferroni: the confidence is for all intervals together. */
	double probability = (1 - PI_CONFIDENCE) / (double)count_candidates(&judge);
	double limit = pi_student_limit(
		probability, judge.freedom ? judge.freedom + BORROWED_FREEDOM : NEARLY_NORMAL);
	judge_whole(&judge, probability);
	for (uint32_t label = 1; label < comparison->labels.all.count; label++) {
		struct shares shares = shares_of(&judge, label, rules.by_total);
		double change = shares.means[PI_AFTER] - shares.means[PI_BEFORE];
		double margin = limit * standard_error(&judge, label, &shares);
		bool leaps = rules.by_total &&
			     fmax(shares.means[PI_BEFORE], shares.means[PI_AFTER]) >=
				     LEAP * fmin(shares.means[PI_BEFORE], shares.means[PI_AFTER]);
		double least = leaps		? rules.least_leap
			       : rules.by_total ? rules.least_total
						: rules.least_change;
		struct pi_change found = { .label = label,
					   .sides = { shares.means[PI_BEFORE],
						      shares.means[PI_AFTER] },
					   .change = change,
					   .low = fmax(change - margin, -1),
					   .high = fmin(change + margin, 1),
					   .real = fabs(change) > margin && fabs(change) >= least };
		if (shares.pooled > 0 && !pi_vector_push(&changes->functions, found))
			return pi_fail(err, ENOMEM, "out of memory");
		changes->real_count += found.real;
	}
	pi_changes_sort(changes);
	return 0;
}

void pi_changes_sort(struct pi_changes *changes)
{
	qsort(changes->functions.items, changes->functions.count, sizeof(struct pi_change),
	      compare_changes);
}

void pi_changes_clear(struct pi_changes *changes)
{
	free(changes->functions.items);
	free(changes->subtrees.items);
}
