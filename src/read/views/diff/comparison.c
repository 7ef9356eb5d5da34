#include "read/views/diff/comparison.h"

#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "format/scaler.h"
#include "read/query/own_code.h"
#include "read/query/stable_name.h"

struct adder {
	struct pi_comparison *comparison;
	const struct pi_scan *scan;
	struct pi_diff_run run;
	PI_VECTOR(uint32_t) matches; /* the comparison's label for each of the scan's */
	PI_VECTOR(uint32_t) path;
	double squares;		    /* of the values */
	PI_VECTOR(uint64_t) selves; /* by node */
};

/* Ids differ from run to run, so `[main tid=11]` becomes `[main]`. */
static void remove_id(char *text)
{
	char *equals = strrchr(text, '=');

	if (!equals || equals - text < 4 || strncmp(equals - 2, "id", 2) != 0)
		return;

	char *end = equals - strlen("tid");
	memcpy(end - (end[-1] == ' '), "]", 2);
}

/* 0 when memory is out. */
static uint32_t match(struct pi_comparison *comparison, const struct pi_label *label)
{
	PI_CLEANUP(free) char *text = strdup(label->text);

	if (!text)
		return 0;
	(label->kind == PI_LABEL_GROUP ? remove_id : pi_make_name_stable)(text);

	/* Other profilers write java/util/HashMap. */
	PI_CLEANUP(free) char *key = strdup(text);
	for (char *at = key; at && (at = strchr(at, '/'));)
		*at = '.';

	struct pi_sum *sum = key ? pi_tally_add(&comparison->keys, key, strlen(key) + 1, 0) : NULL;
	bool is_new = sum && sum->value == 0;
	if (is_new)
		sum->value = pi_labels_add(&comparison->labels, label->kind, "%s", text);
	if (!sum || !pi_vector_extend(&comparison->is_own, sum->value + 1))
		return 0;
	if (is_new)
		comparison->is_own.items[sum->value] =
			pi_is_own_code(label->kind, label->name, label->module);
	return (uint32_t)sum->value;
}

static bool match_new_labels(struct adder *adder)
{
	const struct pi_labels *labels = &adder->scan->labels;

	for (size_t id = adder->matches.count; id < labels->all.count; id++) {
		uint32_t label = id ? match(adder->comparison, pi_label(labels, (uint32_t)id)) : 0;
		if ((id && !label) || !pi_vector_push(&adder->matches, label))
			return false;
	}
	return pi_vector_extend(&adder->run.sums.labels, adder->comparison->labels.all.count);
}

static bool grow_tree(struct adder *adder, const struct pi_path *path)
{
	struct pi_comparison *comparison = adder->comparison;
	uint32_t *nodes = path->cache->items, node = path->kept ? nodes[path->kept - 1] : 0;

	if (!pi_vector_extend(&comparison->tree.nodes, (size_t)1))
		return false;
	for (uint32_t i = path->kept; i < path->depth; i++)
		if (!(node = nodes[i] = pi_tree_child(&comparison->tree, node,
						      adder->matches.items[path->labels[i]])))
			return false;
	if (!pi_vector_extend(&adder->selves, (size_t)node + 1))
		return false;
	adder->selves.items[node] += path->value;
	comparison->tree.nodes.items[node].self += path->value;
	return true;
}

static bool add_path(struct adder *adder, const struct pi_path *path)
{
	if (!match_new_labels(adder) || !adder->matches.items ||
	    !pi_vector_reserve(&adder->path, path->depth))
		return false;
	/* Time that was filled in is measured, and no less exact than so many samples. */
	adder->squares += (double)path->value * (double)path->value /
			  (path->record->sample.unsampled == PI_SEEN ? 1 : path->weight);
	for (uint32_t i = 0; i < path->depth; i++)
		adder->path.items[i] = adder->matches.items[path->labels[i]];
	return pi_call_sums_add(&adder->run.sums, adder->path.items, path->depth, path->value) &&
	       (!adder->comparison->with_tree || grow_tree(adder, path));
}

static bool add_stored(void *context, const struct pi_stored_total *stored)
{
	struct adder *adder = context;

	if (!match_new_labels(adder) || !adder->matches.items || !adder->run.sums.labels.items)
		return false;

	uint32_t label = adder->matches.items[stored->label];
	struct pi_call_sum *call =
		stored->caller
			? pi_call_sum(&adder->run.sums, adder->matches.items[stored->caller], label)
			: NULL;
	if (call)
		call->total += stored->total;
	if (stored->caller)
		return call != NULL;
	adder->run.sums.labels.items[label].self += stored->self;
	adder->run.sums.labels.items[label].total += stored->total;
	return true;
}

static int check_event(struct pi_comparison *comparison, const struct pi_scan *scan,
		       struct pi_err *err)
{
	const char *name = scan->event->event.name;

	comparison->metric = scan->query.metric;
	if (pi_is_imported(scan->event))
		return 0;
	if (!comparison->event && !(comparison->event = strdup(name)))
		return pi_fail(err, ENOMEM, "out of memory");
	if (strcasecmp(comparison->event, name) != 0)
		return pi_fail(err, EINVAL,
			       "its event is %s, and the others' is %s; choose one with -e", name,
			       comparison->event);
	return 0;
}

/* Groups differ in their hosts and in how long those ran, so they compare by the minute. */
static void conclude_sums(struct adder *adder, const struct pi_sums *sums)
{
	struct pi_diff_run *run = &adder->run;

	adder->comparison->of_fleet = true;
	run->members = (double)sums->hosts;
	run->amount *= 60.0 * PI_SECOND / (double)PI_MAX(sums->recorded_ns, 1);
	run->observations = (double)run->samples /
			    PI_MAX(sums->samples_an_observation[adder->scan->event->event.id], 1);
}

/* What a value of 1 is worth in the event's unit. */
static double worth_of(const struct pi_scan *scan)
{
	const struct pi_event_record *event = &scan->event->event;

	if (scan->query.metric != PI_METRIC_SAMPLES)
		return 1;
	return (double)event->interval / (double)pi_count_scale(event->decimals);
}

/* The runs of a side add up in the finest of their intervals, if those have one unit. */
static bool add_to_side(struct adder *adder)
{
	struct pi_comparison *comparison = adder->comparison;
	enum pi_side side = adder->run.side;
	double worth = worth_of(adder->scan), *common = &comparison->worth[side];
	double old_factor = 1, new_factor = 1;

	if (*common == 0) {
		*common = worth;
		comparison->unit[side] = adder->scan->event->event.unit;
	} else if (comparison->unit[side] == adder->scan->event->event.unit) {
		old_factor = fmax(*common / worth, 1);
		*common = fmin(*common, worth);
		new_factor = worth / *common;
	}
	if (!pi_vector_extend(&comparison->selves[side], comparison->tree.nodes.count))
		return false;
	for (size_t node = 0; node < comparison->selves[side].count; node++) {
		uint64_t *self = &comparison->selves[side].items[node];
		uint64_t added = node < adder->selves.count ? adder->selves.items[node] : 0;
		*self = (uint64_t)fmin(
			round((double)*self * old_factor + (double)added * new_factor), 0x1p62);
	}
	return true;
}

static void conclude(struct adder *adder)
{
	const struct pi_scan *scan = adder->scan;
	struct pi_diff_run *run = &adder->run;

	run->period = scan->query.period;
	run->samples = scan->samples;
	run->total = scan->total;
	run->timed = scan->query.metric == PI_METRIC_NS || pi_is_evenly_timed(scan->event);
	run->amount = (double)scan->total * worth_of(scan);
	/* A weight in an import, or of an off-CPU sample, is so many observations. Elsewhere it is
	 * one. */
	if (scan->query.sums)
		conclude_sums(adder, scan->query.sums);
	else if (pi_is_exact(scan->event))
		run->observations = INFINITY;
	else if (pi_is_imported(scan->event) || pi_has_states(scan->event))
		run->observations = (double)scan->samples /
				    pi_reader_weight_factor(scan->reader, scan->event->event.name);
	else
		run->observations = (double)scan->total * (double)scan->total /
				    (adder->squares +
				     (double)scan->stored_squares *
					     pow((double)scan->total / (double)scan->samples, 2));
}

int pi_comparison_add(struct pi_comparison *comparison, enum pi_side side, const char *name,
		      struct pi_scan *scan, struct pi_err *err)
{
	struct adder adder = { .comparison = comparison,
			       .scan = scan,
			       .run = { side, .name = name, .members = 1 } };
	struct pi_path path;
	int rc;

	if (!comparison->with_tree)
		pi_scan_accept_totals(
			scan, (struct pi_totals_sink){ add_stored, &adder, .wants_calls = true });
	while ((rc = pi_scan_next(scan, &path, err)) > 0) {
		if (!add_path(&adder, &path)) {
			rc = pi_tree_cannot_grow(&comparison->tree, err);
			break;
		}
	}
	if (rc == 0 && scan->total == 0)
		rc = pi_fail(err, ENODATA, "has no samples to compare");
	if (rc == 0)
		rc = check_event(comparison, scan, err);
	if (rc == 0)
		conclude(&adder);
	if (rc == 0 && (!add_to_side(&adder) || !pi_vector_push(&comparison->runs, adder.run)))
		rc = pi_fail(err, ENOMEM, "out of memory");
	if (rc < 0)
		pi_call_sums_clear(&adder.run.sums);
	free(adder.path.items);
	free(adder.matches.items);
	free(adder.selves.items);
	return rc;
}

void pi_comparison_clear(struct pi_comparison *comparison)
{
	for (size_t i = 0; i < comparison->runs.count; i++)
		pi_call_sums_clear(&comparison->runs.items[i].sums);
	for (int side = 0; side < PI_SIDES; side++)
		free(comparison->selves[side].items);
	free(comparison->runs.items);
	free(comparison->event);
	free(comparison->is_own.items);
	pi_labels_clear(&comparison->labels);
	pi_tree_clear(&comparison->tree);
	pi_tally_clear(&comparison->keys);
	*comparison = (struct pi_comparison){ 0 };
}
