#include "read/query/samples.h"

#include "base/random.h"
#include "base/worker.h"

/* Enough that a thread for each batch costs nothing. */
#define BATCH_STEPS (1 << 18)

/* A path, as far as the tree needs it. Its steps from `kept` on are in its batch. */
struct queued {
	struct pi_sample sample;
	uint32_t thread_state, kept, depth, weight;
};

struct queued_step {
	uint32_t key, mode;
};

/* Paths that no longer depend on the scan, so that it can go on while they enter the tree. */
struct pi_samples_batch {
	PI_VECTOR(struct queued) paths;
	PI_VECTOR(struct queued_step) steps;
};

struct ballot {
	uint32_t mode;
	uint64_t weight_before; /* the thread state's, when the step was taken */
};

/* A step votes when it is left, for all samples since, so a sample costs only what it changes. */
struct pi_samples_thread {
	PI_VECTOR(struct pi_tree_step) steps;
	PI_VECTOR(struct ballot) ballots; /* one for each step */
	uint64_t weight;
};

/* The sample into which a thread's next ones are merged. */
struct pi_samples_run {
	size_t sample;
	uint64_t length;
};

static void leave_steps(struct pi_tree *tree, struct pi_samples_thread *thread_state, size_t kept)
{
	for (size_t i = kept; tree->with_modes && i < thread_state->steps.count; i++) {
		const struct ballot *ballot = &thread_state->ballots.items[i];
		pi_tree_vote(&tree->votes.items[thread_state->steps.items[i].node], ballot->mode,
			     thread_state->weight - ballot->weight_before);
	}
	thread_state->steps.count = kept;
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

static bool queue_steps(struct pi_samples *samples, const struct pi_scan *scan,
			const struct pi_path *path, struct pi_samples_batch *batch)
{
	if (!pi_vector_reserve(&batch->steps, batch->steps.count + path->depth))
		return false;
	for (size_t i = path->kept; i < path->depth; i++) {
		uint32_t frame = i < path->first_frame ? 0 : path->frames[i - path->first_frame];
		uint32_t key = path->labels[i];
		if (samples->by_frame)
			key = frame ? frame : key | PI_KEY_LABEL;
		if (!note_modes(samples, scan->labels.names, frame))
			return false;
		batch->steps.items[batch->steps.count++] =
			(struct queued_step){ key, samples->modes.items[frame] };
	}
	return true;
}

static bool queue(struct pi_samples *samples, const struct pi_scan *scan,
		  const struct pi_path *path, struct pi_samples_batch *batch)
{
	uint32_t frames = path->depth - path->first_frame;

	if (frames > 0 && samples->classes_have_lines && pi_ends_in_classes(scan->event))
		frames--;

	struct pi_sample sample = { .time_ns =
					    pi_since_start(&scan->summary, path->record->time_ns),
				    .value = path->value,
				    .leaf = frames ? path->frames[frames - 1] : 0,
				    .state = (uint8_t)path->state };
	/* The query's range may have cut a long wait short. */
	if (scan->query.to_ns && sample.time_ns >= scan->query.to_ns)
		sample.time_ns = scan->query.to_ns - 1;
	return queue_steps(samples, scan, path, batch) &&
	       pi_vector_push(&batch->paths,
			      (struct queued){ sample, scan->entry.thread_state, path->kept,
					       path->depth, path->weight });
}

/* Returns the path's node, or 0. */
static uint32_t descend(struct pi_samples *samples, const struct queued *path,
			const struct queued_step *steps)
{
	struct pi_tree *tree = &samples->tree;

	if (!pi_vector_extend(&samples->thread_states, (size_t)path->thread_state + 1) ||
	    !pi_vector_extend(&tree->nodes, (size_t)1))
		return 0;

	struct pi_samples_thread *thread_state = &samples->thread_states.items[path->thread_state];
	if (!pi_vector_reserve(&thread_state->steps, path->depth) ||
	    !pi_vector_reserve(&thread_state->ballots, path->depth))
		return 0;
	leave_steps(tree, thread_state, path->kept);
	for (size_t i = path->kept; i < path->depth; i++, steps++) {
		thread_state->steps.items[i].label = steps->key;
		thread_state->ballots.items[i] =
			(struct ballot){ steps->mode, thread_state->weight };
	}

	uint32_t node = pi_tree_descend(tree, thread_state->steps.items, path->kept, path->depth);
	if (node == 0 || (tree->with_modes && !pi_vector_extend(&tree->votes, tree->nodes.count)))
		return 0;
	thread_state->steps.count = path->depth;
	thread_state->weight += path->weight;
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
	struct pi_samples_batch *batch = samples->batch ?: calloc(1, sizeof(*batch));

	samples->batch = batch;
	if (!batch || !queue(samples, scan, path, batch))
		return pi_fail(err, ENOMEM, "out of memory");
	*node = descend(samples, batch->paths.items, batch->steps.items);
	batch->paths.count = batch->steps.count = 0;
	return *node ? 0 : pi_tree_cannot_grow(&samples->tree, err);
}

struct planter {
	struct pi_samples *samples;
	struct pi_samples_batch batch;
	bool failed;
};

static bool plant(struct pi_samples *samples, const struct queued *path,
		  const struct queued_step *steps)
{
	struct pi_sample sample = path->sample;

	sample.node = descend(samples, path, steps);
	if (sample.node == 0 || !pi_vector_extend(&samples->runs, (size_t)sample.thread + 1) ||
	    !pi_vector_reserve(&samples->all, samples->all.count + 1))
		return false;
	keep(samples, sample, samples->merged);
	if (samples->limit && samples->all.count > samples->limit)
		halve(samples);
	return true;
}

static void *plant_batch(void *context)
{
	struct planter *planter = context;
	struct planter own = *planter; /* which shares no cache line with the scan's */
	const struct queued_step *steps = own.batch.steps.items;

	for (size_t i = 0; i < own.batch.paths.count && !own.failed; i++) {
		const struct queued *path = &own.batch.paths.items[i];
		own.failed = !plant(own.samples, path, steps);
		steps += path->depth - path->kept;
	}
	planter->failed = own.failed;
	return NULL;
}

/* Returns 1 if the scan may have more. */
static int fill_batch(struct pi_samples *samples, struct pi_scan *scan,
		      struct pi_samples_batch *batch, struct pi_err *err)
{
	struct pi_path path;

	batch->paths.count = batch->steps.count = 0;
	while (batch->paths.count + batch->steps.count < BATCH_STEPS) {
		int rc = pi_scan_next(scan, &path, err);
		if (rc <= 0)
			return rc;
		if (!queue(samples, scan, &path, batch) ||
		    !pi_threads_number(samples->threads, path.record->pid, path.record->tid,
				       &batch->paths.items[batch->paths.count - 1].sample.thread))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	return 1;
}

static void clear_batch(struct pi_samples_batch *batch)
{
	free(batch->paths.items);
	free(batch->steps.items);
}

/* Reading and the tree each wait for memory about as long, so they get a CPU each. */
static int plant_all(struct pi_samples *samples, struct pi_scan *scan, struct pi_err *err)
{
	struct planter planter = { .samples = samples };
	struct pi_samples_batch batch = { 0 };
	struct pi_worker worker = { 0 };
	int rc;

	do {
		rc = fill_batch(samples, scan, &batch, err);
		pi_worker_finish(&worker);
		if (rc < 0 || planter.failed)
			break;
		PI_SWAP(batch, planter.batch);
		pi_worker_start(&worker, plant_batch, &planter);
	} while (rc > 0);
	pi_worker_finish(&worker);
	clear_batch(&batch);
	clear_batch(&planter.batch);
	return planter.failed ? pi_tree_cannot_grow(&samples->tree, err) : rc;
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

static int by_time(const void *left, const void *right)
{
	const struct pi_sample *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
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
	/* Waits are recorded once they are known, and so not in order of time. */
	for (size_t thread = 0, first = 0; thread < samples->runs.count; first = starts[thread++]) {
		size_t in_order = first + 1;

		while (in_order < starts[thread] &&
		       sorted[in_order - 1].time_ns <= sorted[in_order].time_ns)
			in_order++;
		if (in_order < starts[thread])
			qsort(sorted + first, starts[thread] - first, sizeof(*sorted), by_time);
	}
	free(samples->all.items);
	samples->all.items = pi_take(sorted);
	samples->all.capacity = count + 1;
	return true;
}

int pi_samples_build(struct pi_samples *samples, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree *tree = &samples->tree;

	if (!pi_vector_extend(&tree->nodes, (size_t)1) ||
	    !pi_vector_extend(&tree->votes, (size_t)1))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = plant_all(samples, scan, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < samples->thread_states.count; i++)
		leave_steps(tree, &samples->thread_states.items[i], 0);
	pi_index_clear(&tree->index);
	sum_up(samples);
	return sort_by_thread(samples) ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

void pi_samples_clear(struct pi_samples *samples)
{
	for (size_t i = 0; i < samples->thread_states.count; i++) {
		free(samples->thread_states.items[i].steps.items);
		free(samples->thread_states.items[i].ballots.items);
	}
	if (samples->batch)
		clear_batch(samples->batch);
	free(samples->batch);
	free(samples->thread_states.items);
	free(samples->runs.items);
	free(samples->modes.items);
	free(samples->all.items);
	pi_tree_clear(&samples->tree);
	*samples = (struct pi_samples){ 0 };
}
