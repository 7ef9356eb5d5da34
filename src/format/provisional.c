#include "format/provisional.h"

#define MOST_NODES (1u << 27)

/* Node n is item n - 1, and 0 is the empty stack. */
struct pi_provisional_node {
	uint32_t parent, frame, depth;
};

struct tally {
	uint32_t tid, node;
	uint8_t status;
	uint64_t weight, calls, ns;
};

/* What one process has of one event. */
struct group {
	uint32_t pid;
	struct pi_event_record event;
	PI_VECTOR(struct tally) tallies;
	struct pi_map indexes; /* of those, plus 1 */
	struct pi_map renamed; /* frames */
};

static const struct pi_provisional_node *node_of(const struct pi_provisional *provisional,
						 uint32_t node)
{
	static const struct pi_provisional_node root;

	return node ? &provisional->nodes.items[node - 1] : &root;
}

static void clear_event(struct pi_event_record *event)
{
	free((char *)event->name);
	free((char *)event->engine);
}

static bool copy_event(struct pi_event_record *to, struct pi_event_record from)
{
	from.name = strdup(from.name);
	from.engine = strdup(from.engine);
	if (!from.name || !from.engine) {
		clear_event(&from);
		return false;
	}
	clear_event(to);
	*to = from;
	return true;
}

static bool is_same_event(const struct pi_event_record *a, const struct pi_event_record *b)
{
	return a->unit == b->unit && a->interval == b->interval && strcmp(a->name, b->name) == 0;
}

bool pi_provisional_define(struct pi_provisional *provisional, const struct pi_event_record *event)
{
	return copy_event(&provisional->events[event->id], *event);
}

static void free_group(struct group *group)
{
	if (!group)
		return;
	clear_event(&group->event);
	free(group->tallies.items);
	pi_map_clear(&group->indexes);
	pi_map_clear(&group->renamed);
	free(group);
}

static bool follow(struct pi_provisional *provisional, const struct pi_sample_record *sample,
		   pi_provisional_path *path)
{
	while (path->count < sample->depth) {
		struct pi_provisional_node node = { path->count ? path->items[path->count - 1] : 0,
						    sample->frames[path->count],
						    (uint32_t)path->count + 1 };
		struct pi_map_slot *slot = pi_map_put(&provisional->children,
						      (uint64_t)node.parent << 32 | node.frame);
		if (!slot || (!slot->number && (provisional->nodes.count == MOST_NODES ||
						!pi_vector_push(&provisional->nodes, node))))
			return false;
		slot->number = slot->number ?: provisional->nodes.count;
		if (!pi_vector_push(path, (uint32_t)slot->number))
			return false;
	}
	return true;
}

static struct tally *find_tally(struct group *group, struct tally wanted)
{
	uint64_t key = (uint64_t)wanted.tid << 32 | (wanted.node + 1) << 2 | (wanted.status & 3);
	struct pi_map_slot *slot = pi_map_put(&group->indexes, key);

	if (!slot || (!slot->number && !pi_vector_push(&group->tallies, wanted)))
		return NULL;
	slot->number = slot->number ?: group->tallies.count;
	return &group->tallies.items[slot->number - 1];
}

static bool count(struct pi_provisional *provisional, struct group *group,
		  const struct pi_record *record, pi_provisional_path *path)
{
	const struct pi_sample_record *sample = &record->provisional.sample;

	if (!follow(provisional, sample, path))
		return false;

	struct tally *tally = find_tally(
		group, (struct tally){ .tid = record->tid,
				       .node = path->count ? path->items[path->count - 1] : 0,
				       .status = sample->status });
	if (!tally)
		return false;
	/* The sample that it removes may have been added in a damaged part of the file. */
	if (record->provisional.action == PI_PROVISIONAL_REMOVE) {
		tally->weight -= PI_MIN(tally->weight, sample->weight);
	} else {
		tally->weight += sample->weight;
		tally->calls += sample->calls;
		tally->ns += sample->ns;
	}
	return true;
}

static bool rename_frame(struct group *group, const struct pi_sample_record *sample)
{
	if (sample->depth != 2)
		return true;

	struct pi_map_slot *slot = pi_map_put(&group->renamed, sample->frames[0]);
	if (slot)
		slot->number = sample->frames[1];
	return slot != NULL;
}

bool pi_provisional_add(struct pi_provisional *provisional, const struct pi_record *record,
			pi_provisional_path *path)
{
	const struct pi_sample_record *sample = &record->provisional.sample;
	uint64_t key = (uint64_t)record->pid << 32 | (sample->event + 1);
	struct group *group = pi_map_get(&provisional->groups, key);

	if (record->provisional.action == PI_PROVISIONAL_DROP) {
		free_group(group);
		pi_map_remove(&provisional->groups, key);
		return true;
	}
	/* The sample's event was in a damaged part of the file. */
	if (!provisional->events[sample->event].name)
		return true;
	if (!group) {
		group = calloc(1, sizeof(*group));
		struct pi_map_slot *slot =
			group && copy_event(&group->event, provisional->events[sample->event])
				? pi_map_put(&provisional->groups, key)
				: NULL;
		if (!slot) {
			free_group(group);
			return false;
		}
		group->pid = record->pid;
		slot->pointer = group;
	}
	return record->provisional.action == PI_PROVISIONAL_RENAME
		       ? rename_frame(group, sample)
		       : count(provisional, group, record, path);
}

/* Sets the frames in time that follows the change from the last stack, and gives how many stay. */
static uint32_t unfold(struct pi_provisional *provisional, const struct group *group, uint32_t node)
{
	const struct pi_provisional_node *at;

	while ((at = node_of(provisional, node))->depth > provisional->path.count ||
	       (node && provisional->path.items[at->depth - 1] != node)) {
		const struct pi_map_slot *renamed = pi_map_find(&group->renamed, at->frame);
		provisional->path.items[at->depth - 1] = node;
		provisional->frames.items[at->depth - 1] =
			renamed ? (uint32_t)renamed->number : at->frame;
		node = at->parent;
	}
	return at->depth;
}

static bool give(struct pi_provisional *provisional, const struct group *group, struct tally *tally,
		 struct pi_entry *entry)
{
	uint32_t depth = node_of(provisional, tally->node)->depth;
	uint32_t weight = (uint32_t)PI_MIN(tally->weight, UINT32_MAX);
	struct pi_map_slot *thread_state = pi_map_put(
		&provisional->thread_states, ((uint64_t)group->pid << 32 | tally->tid) ?: 1);

	if (!thread_state || !pi_vector_reserve(&provisional->path, depth) ||
	    !pi_vector_reserve(&provisional->frames, depth))
		return false;
	thread_state->number = thread_state->number ?: provisional->thread_states.count;

	uint32_t kept = unfold(provisional, group, tally->node);
	*entry = (struct pi_entry){ .record = { .type = PI_RECORD_SAMPLE,
						.pid = group->pid,
						.tid = tally->tid,
						.sample = { .event = group->event.id,
							    .weight = weight,
							    .status = tally->status,
							    .depth = depth,
							    .frames = provisional->frames.items,
							    .calls = tally->calls,
							    .ns = tally->ns } },
				    .thread_state = (uint32_t)thread_state->number - 1,
				    .kept = thread_state->number == provisional->thread_state ? kept
											      : 0,
				    .provisional = true };
	provisional->path.count = depth;
	provisional->thread_state = (uint32_t)thread_state->number;
	tally->weight -= weight;
	tally->calls = tally->ns = 0;
	return true;
}

int pi_provisional_next(struct pi_provisional *provisional, struct pi_entry *entry)
{
	while (!provisional->has_given_all) {
		const struct group *group = provisional->group ? provisional->group->pointer : NULL;
		if (group && !is_same_event(&group->event, &provisional->events[group->event.id])) {
			*entry = (struct pi_entry){ .record = { .type = PI_RECORD_EVENT,
								.event = group->event },
						    .provisional = true };
			return pi_provisional_define(provisional, &group->event) ? 1 : -ENOMEM;
		}
		for (; group && provisional->next < group->tallies.count; provisional->next++) {
			struct tally *tally = &group->tallies.items[provisional->next];
			if (tally->weight > 0)
				return give(provisional, group, tally, entry) ? 1 : -ENOMEM;
		}
		provisional->group = pi_map_next(&provisional->groups, provisional->group);
		provisional->has_given_all = !provisional->group;
		provisional->next = provisional->path.count = 0;
	}
	return 0;
}

void pi_provisional_clear(struct pi_provisional *provisional)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&provisional->groups, slot));)
		free_group(slot->pointer);
	for (size_t i = 0; i < PI_MAX_EVENTS; i++)
		clear_event(&provisional->events[i]);
	pi_map_clear(&provisional->groups);
	pi_map_clear(&provisional->children);
	pi_map_clear(&provisional->thread_states);
	free(provisional->nodes.items);
	free(provisional->path.items);
	free(provisional->frames.items);
	*provisional = (struct pi_provisional){ 0 };
}
