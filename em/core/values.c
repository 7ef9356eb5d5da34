#include "em/core/values.h"

#include <inttypes.h>

/* Most strategies let threads race on purpose. That may miscount, but is well defined. */
#define GET(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define SET(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

struct tally {
	uintptr_t value;
	uint64_t count; /* 0: free */
};

struct site {
	struct tally run; /* of the latest value; in no table yet */
	uint64_t total, total_at_wipe;
	struct tally *steady; /* the clear part follows it */
};

struct pi_em_values {
	const struct pi_em_collector *collector;
	pthread_mutex_t lock;
	struct tally *tallies;
	struct site sites[];
};

static size_t tallies_per_site(const struct pi_em_collector *collector)
{
	return collector->steady_size + collector->clear_size;
}

struct pi_em_values *pi_em_values_new(const struct pi_em_collector *collector, size_t sites)
{
	size_t each = tallies_per_site(collector);
	struct pi_em_values *values = calloc(1, sizeof(*values) + sites * sizeof(struct site));

	if (!values || !(values->tallies = calloc(sites * each + 1, sizeof(struct tally)))) {
		free(values);
		return NULL;
	}
	values->collector = collector;
	pthread_mutex_init(&values->lock, NULL);
	for (size_t i = 0; i < sites; i++)
		values->sites[i].steady = values->tallies + i * each;
	return values;
}

void pi_em_values_free(struct pi_em_values *values)
{
	if (!values)
		return;
	pthread_mutex_destroy(&values->lock);
	free(values->tallies);
	free(values);
}

static struct tally load(const struct tally *tally)
{
	return (struct tally){ GET(tally->value), GET(tally->count) };
}

static void store(struct tally *to, struct tally from)
{
	SET(to->value, from.value);
	SET(to->count, from.count);
}

/* The value's slot, or else the weakest. */
static struct tally *slot_for(struct tally *table, size_t size, uintptr_t value)
{
	struct tally *weakest = table;

	for (struct tally *slot = table; slot < table + size; slot++) {
		if (GET(slot->count) && GET(slot->value) == value)
			return slot;
		if (GET(slot->count) < GET(weakest->count))
			weakest = slot;
	}
	return weakest;
}

/* A newcomer always gets a place in the clear part, where it may overtake a steady value. */
static void put_on_probation(const struct pi_em_collector *collector, struct site *site,
			     struct tally *weakest, struct tally run)
{
	struct tally *clear = site->steady + collector->steady_size;

	if (site->total - site->total_at_wipe >= collector->clear_interval) {
		memset(clear, 0, collector->clear_size * sizeof(*clear));
		site->total_at_wipe = site->total;
	}

	struct tally *slot = slot_for(clear, collector->clear_size, run.value);
	run.count += slot->value == run.value ? slot->count : 0;
	*slot = run.count > weakest->count ? *weakest : run;
	if (run.count > weakest->count)
		*weakest = run;
}

static void add_run(const struct pi_em_collector *collector, struct site *site, struct tally run)
{
	if (run.count == 0)
		return;

	struct tally *slot = slot_for(site->steady, collector->steady_size, run.value);
	struct tally old = load(slot);
	if (old.count == 0 || old.value == run.value)
		store(slot, (struct tally){ run.value, old.count + run.count });
	else if (collector->clear_size > 0)
		put_on_probation(collector, site, slot, run);
	else if (run.count > old.count)
		store(slot, run);
	SET(site->total, GET(site->total) + run.count);
}

static void add_alone(const struct pi_em_collector *collector, struct site *site, uintptr_t value)
{
	struct tally run = load(&site->run);

	if (run.value != value)
		add_run(collector, site, run);
	store(&site->run, (struct tally){ value, run.value == value ? run.count + 1 : 1 });
}

/* Atomic, or a thread that is late would give the next value the count of the whole last run. */
static bool extend_shared_run(struct site *site, uintptr_t value)
{
	if (GET(site->run.value) != value)
		return false;
	__atomic_fetch_add(&site->run.count, 1, __ATOMIC_RELAXED);
	return true;
}

static void change_shared_run(const struct pi_em_collector *collector, struct site *site,
			      uintptr_t value)
{
	struct tally run = { .value = GET(site->run.value) };

	SET(site->run.value, value);
	run.count = __atomic_exchange_n(&site->run.count, 1, __ATOMIC_ACQ_REL);
	add_run(collector, site, run);
}

void pi_em_values_add(struct pi_em_values *values, size_t index, uintptr_t value)
{
	enum pi_em_update update = values->collector->update;
	bool shares_run = update == PI_EM_LOCKED_INSERT || update == PI_EM_FLAGGED_INSERT;
	struct site *site = &values->sites[index];

	if (shares_run && extend_shared_run(site, value))
		return;
	if (update == PI_EM_LOCKED || update == PI_EM_LOCKED_INSERT)
		pthread_mutex_lock(&values->lock);
	else if (update != PI_EM_UNSAFE && pthread_mutex_trylock(&values->lock) != 0)
		return;
	if (!shares_run)
		add_alone(values->collector, site, value);
	else if (!extend_shared_run(site, value))
		change_shared_run(values->collector, site, value);
	if (update != PI_EM_UNSAFE)
		pthread_mutex_unlock(&values->lock);
}

/* Fills `tallies` as if the run had ended, and gives the number of values. The site stays as it is:
 * a run that readers cut into pieces might never get a slot. */
static uint64_t take_snapshot(struct pi_em_values *values, size_t index, struct tally *tallies)
{
	const struct site *site = &values->sites[index];
	size_t steady = values->collector->steady_size;

	pthread_mutex_lock(&values->lock);
	for (size_t i = 0; i < steady; i++)
		tallies[i] = load(&site->steady[i]);
	memcpy(tallies + steady, site->steady + steady,
	       values->collector->clear_size * sizeof(*tallies));

	struct site copy = { load(&site->run), GET(site->total), site->total_at_wipe, tallies };
	pthread_mutex_unlock(&values->lock);
	add_run(values->collector, &copy, copy.run);
	return copy.total;
}

struct pi_em_top pi_em_values_top(struct pi_em_values *values, size_t index)
{
	struct tally tallies[tallies_per_site(values->collector)], best = { 0 };
	uint64_t total = take_snapshot(values, index, tallies);

	for (size_t i = 0; i < values->collector->steady_size; i++)
		if (tallies[i].count > best.count)
			best = tallies[i];
	return (struct pi_em_top){ best.value,
				   total ? (double)best.count / (double)PI_MAX(total, best.count)
					 : 0 };
}

void pi_em_values_print(struct pi_em_values *values, size_t index, FILE *out)
{
	struct tally tallies[tallies_per_site(values->collector)];

	fprintf(out, "%" PRIu64 " values", take_snapshot(values, index, tallies));
	for (size_t i = 0; i < values->collector->steady_size; i++)
		if (tallies[i].count)
			fprintf(out, ", %" PRIu64 " of %#" PRIxPTR, tallies[i].count,
				tallies[i].value);
	fputc('\n', out);
}
