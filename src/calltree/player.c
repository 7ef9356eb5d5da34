#include "calltree/player.h"

#include "calltree/line.h"

#define GEN_WIDTH 8
#define PADDED_GEN_WIDTH 16

struct frame {
	uint32_t method;
	uint32_t node; /* 0 until an event in the range of time needs it */
};

struct pi_played_thread {
	PI_VECTOR(struct frame)
	stack; /* it keeps those above the depth: a catch may return there */
	uint32_t depth;
	uint32_t placed; /* so many frames have their nodes */
	uint64_t ticks;
	uint64_t unprinted[PI_SOURCES];
	bool announced, after_entry;
};

static int out_of_memory(struct pi_err *err)
{
	return pi_fail(err, ENOMEM, "out of memory");
}

static void forget_threads(struct pi_player *player)
{
	for (size_t i = 0; i < player->states.count; i++)
		free(player->states.items[i].stack.items);
	player->states.count = player->threads.count = 0;
	pi_map_clear(&player->state_indexes);
}

static int choose_metrics(struct pi_player *player, const char *recorded, struct pi_err *err)
{
	struct pi_call_setup *setup = &player->setup;
	char name[PI_METRIC_TEXT_SIZE];

	setup->metrics = player->metrics;
	if (setup->metrics.count == 0 && *recorded &&
	    pi_call_metrics_parse(&setup->metrics, recorded, err) < 0)
		return -EBADMSG;
	for (size_t i = 0; i < setup->metrics.count; i++) {
		pi_call_metric_name(setup->metrics.items[i], name);
		if (pi_call_metric_sources(setup->metrics.items[i], setup->sources) &
		    ~setup->sources)
			return pi_fail(err, ENODATA, "%s was not recorded", name);
	}
	return 0;
}

static int begin(struct pi_player *player, const struct pi_record *record, struct pi_err *err)
{
	const struct pi_call_setup_record *recorded = &record->call_setup;

	if (!(recorded->sources & PI_FROM(TICKS)) || recorded->sources >> PI_SOURCES ||
	    recorded->tick_scale == 0)
		return pi_fail(err, EBADMSG, "its call events are of an unknown kind");
	if (player->builds_trees && !player->space.base &&
	    pi_call_space_map(&player->space, sizeof(uint64_t), player->tree_bytes, err) < 0)
		return -ENOMEM;
	if (player->builds_trees)
		pi_call_space_reset(&player->space, player->tree_bytes,
				    __builtin_popcount(recorded->sources) + player->style.births);
	forget_threads(player);
	player->setup.sources = recorded->sources;
	player->setup.tick_scale = recorded->tick_scale;
	player->pid = record->pid;
	player->begin_ticks = recorded->ticks;
	return choose_metrics(player, recorded->metrics, err);
}

static int play_setup(struct pi_player *player, const struct pi_record *record, struct pi_err *err)
{
	int rc = record->call_setup.action == PI_CALLS_BEGIN ? begin(player, record, err) : 0;

	player->latest_ticks = record->call_setup.ticks;
	return rc < 0 ? rc
		      : pi_probe_costs_parse(player->setup.costs, record->call_setup.costs, err);
}

static bool play_method(struct pi_player *player, const struct pi_call_method_record *recorded)
{
	uint32_t id = pi_call_methods_add(&player->methods, pi_utf(recorded->owner),
					  pi_utf(recorded->name), pi_utf(recorded->descriptor));
	struct pi_map_slot *slot = pi_map_put(&player->method_ids, recorded->id + UINT64_C(1));

	if (!id || !slot)
		return false;
	slot->number = id;

	struct pi_call_method *method = pi_call_method(&player->methods, id);
	method->traits = recorded->traits;
	method->refusal = *recorded->refusal ? pi_arena_string(&player->arena, recorded->refusal,
							       strlen(recorded->refusal))
					     : NULL;
	return true;
}

static bool play_name(struct pi_player *player, uint32_t tid, const char *name)
{
	struct pi_map_slot *slot = pi_map_put(&player->names, tid + UINT64_C(1));
	char *copy = slot ? strdup(name) : NULL;

	if (copy) {
		free(slot->pointer);
		slot->pointer = copy;
	}
	return copy != NULL;
}

/* Returns its index, or -1. */
static ssize_t find_state(struct pi_player *player, const struct pi_record *record)
{
	struct pi_map_slot *slot =
		pi_map_put(&player->state_indexes, record->call_events.flow + UINT64_C(1));
	const char *name = pi_map_get(&player->names, record->tid + UINT64_C(1)) ?: "";
	struct pi_call_thread added = { .tid = record->tid };

	if (!slot)
		return -1;
	if (!slot->number) {
		if ((player->builds_trees && !pi_call_tree_plant(&player->space, &added.tree)) ||
		    !pi_call_thread_name(&added, &player->arena, name) ||
		    !pi_vector_extend(&player->states, player->threads.count + 1) ||
		    !pi_vector_push(&player->threads, added))
			return -1;
		slot->number = player->threads.count;
	}

	struct pi_call_thread *thread = &player->threads.items[slot->number - 1];
	if (strcmp(thread->name, name) != 0 && !pi_call_thread_name(thread, &player->arena, name))
		return -1;
	return (ssize_t)slot->number - 1;
}

/* The node of the top frame. */
static struct pi_call_node *place_frames(struct pi_player *player, struct pi_played_thread *state,
					 struct pi_call_tree *tree)
{
	struct pi_call_space *space = &player->space;
	struct frame *frames = state->stack.items;

	for (; state->placed < state->depth; state->placed++) {
		struct frame *frame = &frames[state->placed];
		uint32_t parent = state->placed ? frame[-1].node : tree->root;
		frame->node = pi_call_find(space, parent, frame->method)
				      ?: pi_call_add(space, tree, parent, frame->method);

		uint64_t *birth = &pi_call_node(space, frame->node)->values[space->value_count - 1];
		if (player->style.births && !*birth)
			*birth = state->ticks;
	}
	return pi_call_node(space, state->depth ? frames[state->depth - 1].node : tree->root);
}

/* The two mixed stretches together cost what the other two do; they cannot be told apart. */
static uint64_t cost_of_stretch(const struct pi_probe_cost *cost, bool from_entry, bool to_entry)
{
	if (from_entry == to_entry)
		return (uint64_t)((cost->inner + cost->outer) / 2);
	return (uint64_t)(from_entry ? cost->inner : cost->outer);
}

static void print_event(struct pi_player *player, size_t index, bool enters)
{
	struct pi_played_thread *state = &player->states.items[index];
	const struct pi_call_setup *setup = &player->setup;
	const char *thread = player->threads.items[index].word;
	int width = player->style.padded ? PADDED_GEN_WIDTH : GEN_WIDTH;
	char line[PI_LINE_ROOM], *at = line;

	if (!state->announced)
		fprintf(player->gen, "%*d pidtid %s\n", width, 0, thread);
	for (int i = 0; i < PI_SOURCES && player->trace == PI_TRACE_CALIBRATED; i++)
		state->unprinted[i] -=
			PI_MIN(state->unprinted[i],
			       cost_of_stretch(&setup->costs[i], state->after_entry, enters));
	for (size_t i = 0; i < setup->metrics.count; i++)
		at = pi_put_metric(at, setup, setup->metrics.items[i], state->unprinted, width);
	if (setup->metrics.count == 0)
		at = pi_put_count(at, 0, width);
	at = stpcpy(at, enters ? "> " : "< ");
	pi_put_method(player->gen, line, at,
		      pi_call_method(&player->methods, state->stack.items[state->depth - 1].method),
		      player->style.types);
	putc_unlocked(' ', player->gen);
	fputs_unlocked(thread, player->gen);
	putc_unlocked('\n', player->gen);
	memset(state->unprinted, 0, sizeof(state->unprinted));
	state->announced = true;
	state->after_entry = enters;
}

static void tell_step(struct pi_player *player, size_t index, bool enters)
{
	const struct pi_played_thread *state = &player->states.items[index];

	if (player->gen)
		print_event(player, index, enters);
	if (player->on_step)
		player->on_step(&player->threads.items[index],
				pi_call_method(&player->methods,
					       state->stack.items[state->depth - 1].method),
				state->ticks, enters);
}

static void charge(struct pi_player *player, size_t index, const uint64_t amounts[PI_SOURCES])
{
	struct pi_played_thread *state = &player->states.items[index];
	uint64_t *value =
		player->builds_trees
			? place_frames(player, state, &player->threads.items[index].tree)->values
			: NULL;

	for (int i = 0; i < PI_SOURCES; i++) {
		state->unprinted[i] += amounts[i];
		if (value && player->setup.sources >> i & 1)
			*value++ += amounts[i];
	}
}

static bool enter(struct pi_player *player, size_t index, uint64_t recorded_id, bool counts)
{
	struct pi_played_thread *state = &player->states.items[index];
	const struct pi_map_slot *slot = pi_map_find(&player->method_ids, recorded_id + 1);
	/* A damaged file may have lost the method. */
	uint32_t method = slot && slot->number
				  ? (uint32_t)slot->number
				  : pi_call_methods_add(&player->methods, pi_utf(""),
							pi_utf("[unknown]"), pi_utf(""));

	state->stack.count = state->depth;
	if (!method || !pi_vector_push(&state->stack, (struct frame){ method, 0 }))
		return false;
	state->depth++;
	if (counts && player->builds_trees)
		place_frames(player, state, &player->threads.items[index].tree)->calls++;
	if (counts)
		tell_step(player, index, true);
	return true;
}

static void unwind(struct pi_player *player, size_t index, uint64_t depth, bool counts)
{
	struct pi_played_thread *state = &player->states.items[index];

	for (; state->depth > depth; state->depth--)
		if (counts)
			tell_step(player, index, false);
	while (state->depth < PI_MIN(depth, state->stack.count)) {
		state->depth++;
		if (counts)
			tell_step(player, index, true);
	}
	state->placed = PI_MIN(state->placed, state->depth);
}

static int play_events(struct pi_player *player, const struct pi_record *record, struct pi_err *err)
{
	struct pi_cursor in =
		pi_cursor(record->call_events.data.bytes, record->call_events.data.size);
	ssize_t index = find_state(player, record);

	if (index < 0)
		return out_of_memory(err);
	for (struct pi_played_thread *state = &player->states.items[index]; in.left > 0;) {
		uint64_t head = pi_cursor_varint(&in), amounts[PI_SOURCES];
		unsigned kind = head & ((1u << PI_CALL_KIND_BITS) - 1);
		for (int i = 0; i < PI_SOURCES; i++)
			amounts[i] = player->setup.sources >> i & 1 ? pi_cursor_varint(&in) : 0;
		if (in.failed || kind > PI_CALL_SKIP)
			return pi_fail(err, EBADMSG, "a call event is malformed");
		state->ticks += amounts[PI_SOURCE_TICKS];
		player->latest_ticks = PI_MAX(player->latest_ticks, state->ticks);

		bool counts = state->ticks >= player->from_ticks &&
			      (!player->to_ticks || state->ticks < player->to_ticks);
		player->has_met_range |= counts && kind != PI_CALL_SKIP;
		if (counts && kind != PI_CALL_SKIP &&
		    state->ticks - amounts[PI_SOURCE_TICKS] >= player->from_ticks)
			charge(player, (size_t)index, amounts);
		if (kind == PI_CALL_UNWIND)
			unwind(player, (size_t)index, head >> PI_CALL_KIND_BITS, counts);
		else if (kind == PI_CALL_ENTER &&
			 !enter(player, (size_t)index, head >> PI_CALL_KIND_BITS, counts))
			return out_of_memory(err);
	}
	return 0;
}

int pi_player_play(struct pi_player *player, const struct pi_record *record, struct pi_err *err)
{
	switch (record->type) {
	case PI_RECORD_CALL_SETUP:
		return play_setup(player, record, err);
	case PI_RECORD_CALL_METHOD:
		return play_method(player, &record->call_method) ? 0 : out_of_memory(err);
	case PI_RECORD_THREAD:
		return play_name(player, record->tid, record->thread.name) ? 0 : out_of_memory(err);
	case PI_RECORD_CALL_EVENTS:
		return player->setup.sources ? play_events(player, record, err) : 0;
	default:
		return 0;
	}
}

struct pi_call_profile pi_player_profile(const struct pi_player *player)
{
	uint64_t from = PI_MAX(player->begin_ticks, player->from_ticks);
	uint64_t to = PI_MIN(player->latest_ticks, player->to_ticks ?: UINT64_MAX);

	return (struct pi_call_profile){ .space = &player->space,
					 .methods = &player->methods,
					 .setup = &player->setup,
					 .threads = &player->threads,
					 .pid = player->pid,
					 .elapsed_ticks = to - PI_MIN(from, to) };
}

void pi_player_clear(struct pi_player *player)
{
	forget_threads(player);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&player->names, slot));)
		free(slot->pointer);
	pi_map_clear(&player->names);
	pi_map_clear(&player->method_ids);
	free(player->states.items);
	free(player->threads.items);
	pi_call_methods_clear(&player->methods);
	pi_call_space_unmap(&player->space);
	pi_arena_clear(&player->arena);
	memset(player, 0, sizeof(*player));
}
