#include "analysis/samples.h"

#include "base/random.h"

struct ballot {
	uint32_t mode;
	uint64_t weight_before; /* the lane's, when the step was taken */
};

/* A step votes when it is left, for all samples since, so a sample costs only what it changes. */
struct pi_samples_lane {
	PI_VECTOR(struct pi_tree_step) steps;
	PI_VECTOR(struct ballot) ballots; /* one for each step */
	uint64_t weight;
};

/* The sample into which a thread's next ones are merged. */
struct pi_samples_run {
	size_t sample;
	uint64_t length;
};

static void leave_steps(struct pi_tree *tree, struct pi_samples_lane *lane, size_t kept)
{
	for (size_t i = kept; tree->with_modes && i < lane->steps.count; i++) {
		const struct ballot *ballot = &lane->ballots.items[i];
		pi_tree_vote(&tree->votes.items[lane->steps.items[i].node], ballot->mode,
			     lane->weight - ballot->weight_before);
	}
	lane->steps.count = kept;
}

/* A byte a frame stays in the cache, where the table of frames does not. */
static bool note_modes(struct pi_samples *samples, const struct pi_names *names, uint32_t frame)
{
	for (uint32_t id = (uint32_t)samples->modes.count; id <= frame; id++)
		if (!pi_vector_push(&samples->modes,
				    (uint8_t)pi_frame_mode(pi_names_frame(names, id))))
			return false;
	return true;
}

/* Gives the path's node, or 0. */
static uint32_t descend(struct pi_samples *samples, const struct pi_scan *scan,
			const struct pi_path *path)
{
	struct pi_tree *tree = &samples->tree;

	if (!pi_vector_extend(&samples->lanes, (size_t)scan->entry.lane + 1) ||
	    !pi_vector_extend(&tree->nodes, (size_t)1))
		return 0;

	struct pi_samples_lane *lane = &samples->lanes.items[scan->entry.lane];
	if (!pi_vector_reserve(&lane->steps, path->depth) ||
	    !pi_vector_reserve(&lane->ballots, path->depth))
		return 0;
	leave_steps(tree, lane, PI_MIN(path->kept, lane->steps.count));

	for (size_t i = lane->steps.count; i < path->depth; i++) {
		uint32_t frame = i < path->first_frame ? 0 : path->frames[i - path->first_frame];
		uint32_t key = path->labels[i];
		if (samples->by_frame)
			key = frame ? frame : key | PI_KEY_LABEL;
		if (!note_modes(samples, scan->labels.names, frame))
			return 0;
		lane->steps.items[i].label = key;
		lane->ballots.items[i] =
			(struct ballot){ samples->modes.items[frame], lane->weight };
	}

	uint32_t node = pi_tree_descend(tree, lane->steps.items, lane->steps.count, path->depth);
	if (node == 0 || (tree->with_modes && !pi_vector_extend(&tree->votes, tree->nodes.count)))
		return 0;
	lane->steps.count = path->depth;
	lane->weight += path->weight;
	return node;
}

static void merge(struct pi_samples *samples, struct pi_sample *into, struct pi_sample sample)
{
	uint64_t value = into->value + sample.value;

	if (value > 0 && pi_random(&samples->draws) % value < sample.value)
		*into = sample;
	into->value = value;
	into->time_ns = sample.time_ns;
}

/* There is room for it. */
static void keep(struct pi_samples *samples, struct pi_sample sample, uint64_t run_length)
{
	struct pi_samples_run *run = &samples->runs.items[sample.thread];

	if (run->length > 0 && run->length < run_length) {
		merge(samples, &samples->all.items[run->sample], sample);
		run->length++;
		return;
	}
	*run = (struct pi_samples_run){ samples->all.count, 1 };
	samples->all.items[samples->all.count++] = sample;
}

/* False if that is of little use, because most threads are down to one sample. */
static bool halve(struct pi_samples *samples)
{
	size_t count = samples->all.count;

	if (count < 2 * samples->runs.count)
		return false;
	memset(samples->runs.items, 0, samples->runs.count * sizeof(*samples->runs.items));
	samples->all.count = 0;
	for (size_t i = 0; i < count; i++)
		keep(samples, samples->all.items[i], 2);
	memset(samples->runs.items, 0, samples->runs.count * sizeof(*samples->runs.items));
	samples->merged = PI_MAX(samples->merged, 1) * 2;
	return true;
}

int pi_samples_add(struct pi_samples *samples, const struct pi_scan *scan,
		   const struct pi_path *path, uint32_t *node, struct pi_err *err)
{
	const struct pi_record *record = path->record;
	uint32_t frames = path->depth - path->first_frame;

	if (frames > 0 && samples->classes_have_lines && pi_ends_in_classes(scan->event))
		frames--;

	struct pi_sample sample = { .time_ns = pi_since_start(&scan->summary, record->time_ns),
				    .value = path->value,
				    .node = descend(samples, scan, path),
				    .leaf = frames ? path->frames[frames - 1] : 0,
				    .state = (uint8_t)path->state };

	if (sample.node == 0)
		return pi_tree_cannot_grow(&samples->tree, err);
	if (node) {
		*node = sample.node;
		return 0;
	}
	/* The query's range may have cut a long wait short. */
	if (scan->query.to_ns && sample.time_ns >= scan->query.to_ns)
		sample.time_ns = scan->query.to_ns - 1;
	if (!pi_threads_number(samples->threads, record->pid, record->tid, &sample.thread) ||
	    !pi_vector_extend(&samples->runs, (size_t)sample.thread + 1) ||
	    !pi_vector_reserve(&samples->all, samples->all.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");
	keep(samples, sample, samples->merged);
	if (samples->limit && samples->all.count > samples->limit)
		halve(samples);
	return 0;
}

static void sum_up(struct pi_samples *samples)
{
	struct pi_node *nodes = samples->tree.nodes.items;

	for (size_t i = 0; i < samples->tree.nodes.count; i++)
		nodes[i].self = 0;
	for (size_t i = 0; i < samples->all.count; i++)
		nodes[samples->all.items[i].node].self += samples->all.items[i].value;
}

void pi_samples_thin(struct pi_samples *samples, size_t limit)
{
	if (samples->all.count <= limit)
		return;
	while (samples->all.count > limit && halve(samples))
		continue;
	sum_up(samples);
}

static bool sort_by_thread(struct pi_samples *samples)
{
	size_t count = samples->all.count;
	PI_CLEANUP(free) size_t *starts = calloc(samples->runs.count + 1, sizeof(*starts));
	PI_CLEANUP(free) struct pi_sample *sorted = reallocarray(NULL, count + 1, sizeof(*sorted));

	if (!starts || !sorted)
		return false;
	for (size_t i = 0; i < count; i++)
		starts[samples->all.items[i].thread + 1]++;
	for (size_t i = 1; i < samples->runs.count; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		sorted[starts[samples->all.items[i].thread]++] = samples->all.items[i];
	/* A thread's records are in order unless recordings were joined. */
	for (size_t i = 1; i < count; i++)
		if (sorted[i].thread == sorted[i - 1].thread)
			sorted[i].time_ns = PI_MAX(sorted[i].time_ns, sorted[i - 1].time_ns);
	free(samples->all.items);
	samples->all.items = pi_take(sorted);
	samples->all.capacity = count + 1;
	return true;
}

int pi_samples_build(struct pi_samples *samples, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree *tree = &samples->tree;
	struct pi_path path;
	int rc;

	if (!pi_vector_extend(&tree->nodes, (size_t)1) ||
	    !pi_vector_extend(&tree->votes, (size_t)1))
		return pi_fail(err, ENOMEM, "out of memory");
	while ((rc = pi_scan_next(scan, &path, err)) > 0)
		if ((rc = pi_samples_add(samples, scan, &path, NULL, err)) < 0)
			break;
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < samples->lanes.count; i++)
		leave_steps(tree, &samples->lanes.items[i], 0);
	pi_index_clear(&tree->index);
	sum_up(samples);
	return sort_by_thread(samples) ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

void pi_samples_clear(struct pi_samples *samples)
{
	for (size_t i = 0; i < samples->lanes.count; i++) {
		free(samples->lanes.items[i].steps.items);
		free(samples->lanes.items[i].ballots.items);
	}
	free(samples->lanes.items);
	free(samples->runs.items);
	free(samples->modes.items);
	free(samples->all.items);
	pi_tree_clear(&samples->tree);
	*samples = (struct pi_samples){ 0 };
}
