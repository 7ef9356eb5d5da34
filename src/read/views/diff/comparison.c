#include "read/views/diff/comparison.h"

#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "format/scaler.h"
#include "read/query/stable_name.h"

struct adder {
	struct pi_comparison *comparison;
	const struct pi_scan *scan;
	struct pi_diff_run run;
	PI_VECTOR(uint32_t) matches; /* the comparison's label for each of the scan's */
	uint64_t paths;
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
	if (sum && sum->value == 0)
		sum->value = pi_labels_add(&comparison->labels, label->kind, "%s", text);
	return sum ? (uint32_t)sum->value : 0;
}

static bool match_new_labels(struct adder *adder)
{
	const struct pi_labels *labels = &adder->scan->labels;

	for (size_t id = adder->matches.count; id < labels->all.count; id++) {
		uint32_t label = id ? match(adder->comparison, pi_label(labels, (uint32_t)id)) : 0;
		if ((id && !label) || !pi_vector_push(&adder->matches, label))
			return false;
	}
	return pi_vector_extend(&adder->run.values, adder->comparison->labels.all.count);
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
	struct pi_run_value *value = NULL;

	if (!match_new_labels(adder) || !adder->matches.items || !adder->run.values.items)
		return false;
	adder->paths++;
	/* Time that was filled in is measured, and no less exact than so many samples. */
	adder->squares += (double)path->value * (double)path->value /
			  (path->record->sample.unsampled == PI_SEEN ? 1 : path->weight);
	for (uint32_t i = 0; i < path->depth; i++) {
		value = &adder->run.values.items[adder->matches.items[path->labels[i]]];
		value->total += value->last_path == adder->paths ? 0 : path->value;
		value->last_path = adder->paths;
	}
	if (value)
		value->self += path->value;
	return !adder->comparison->with_tree || grow_tree(adder, path);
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
		run->observations = (double)scan->total * (double)scan->total / adder->squares;
}

int pi_comparison_add(struct pi_comparison *comparison, enum pi_side side, const char *name,
		      struct pi_scan *scan, struct pi_err *err)
{
	struct adder adder = { .comparison = comparison,
			       .scan = scan,
			       .run = { side, .name = name, .members = 1 } };
	struct pi_path path;
	int rc;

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
		free(adder.run.values.items);
	free(adder.matches.items);
	free(adder.selves.items);
	return rc;
}

void pi_comparison_clear(struct pi_comparison *comparison)
{
	for (size_t i = 0; i < comparison->runs.count; i++)
		free(comparison->runs.items[i].values.items);
	for (int side = 0; side < PI_SIDES; side++)
		free(comparison->selves[side].items);
	free(comparison->runs.items);
	free(comparison->event);
	pi_labels_clear(&comparison->labels);
	pi_tree_clear(&comparison->tree);
	pi_tally_clear(&comparison->keys);
	*comparison = (struct pi_comparison){ 0 };
}
