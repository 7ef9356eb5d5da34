#include "record/sources/offcpu/wall_stacks.h"

#include "base/hash.h"
#include "base/random.h"
#include "format/vitals.h"
#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"

#define STACKS_BUDGET ((size_t)8 << 20)
#define MOST_CREDITS 100000

/* A path that comes this often gets a credit of its own, which makes its total exact. Rarer ones
 * share their thread's, since rounding each by itself would add more noise than it takes away. */
#define FREQUENT 4

const struct pi_wall_stack pi_unknown_stack = { .status = PI_STACK_TRUNCATED,
						.state = PI_STATE_SLEEPING };

struct pi_wall_stack pi_wall_stack_of_sample(const struct pi_names *names,
					     const struct pi_sample_record *sample)
{
	struct pi_wall_stack stack = { .frames = sample->frames,
				       .depth = sample->depth,
				       .status = sample->status,
				       .state = PI_STATE_SLEEPING };

	for (uint32_t i = 0; i < sample->depth; i++)
		stack.path =
			pi_hash_mix(stack.path, pi_names_frame(names, sample->frames[i])->function);
	return stack;
}

struct pi_wall_stack *pi_wall_stack_of(struct pi_thread_table *table, enum pi_stack_status status,
				       bool adds)
{
	const struct pi_names *names = table->recording->modules.names;
	struct pi_wall_stacks *stacks = &table->stacks;
	const uint32_t *inward = table->recording->frames.items;
	size_t depth = table->recording->frames.count, size = depth * sizeof(*inward);
	uint64_t key = pi_hash_bytes(depth ? (const void *)inward : "", size, status) | 1;
	struct pi_wall_stack *stack = pi_map_get(&stacks->by_frames, key);

	table->recording->frames.count = 0;
	if (stack || !adds)
		return stack;
	stack = pi_arena_alloc(&stacks->arena, sizeof(*stack) + size);

	struct pi_map_slot *slot = stack ? pi_map_put(&stacks->by_frames, key) : NULL;
	if (!slot)
		return NULL;
	uint32_t *frames = (uint32_t *)(stack + 1);
	for (size_t i = 0; i < depth; i++)
		frames[i] = inward[depth - 1 - i];
	*stack = pi_wall_stack_of_sample(
		names, &(struct pi_sample_record){
			       .frames = frames, .depth = (uint32_t)depth, .status = status });
	for (size_t i = depth; table->marks_waits && !stack->notable && i-- > 0;)
		stack->notable = pi_notable_wait(pi_names_string(
			names, pi_names_function(names, pi_names_frame(names, frames[i])->function)
				       ->name));
	return slot->pointer = stack;
}

/* A slot counts the uses of a path up to FREQUENT, and from then on holds FREQUENT plus its
 * credit. */
static uint64_t *credit_of(struct pi_thread_table *table, struct pi_thread_entry *entry,
			   uint64_t path, uint8_t state, uint64_t interval, uint64_t *base)
{
	uint64_t key = pi_hash_mix(path, (uint64_t)entry->tid << 8 | state) | 1;
	struct pi_map_slot *slot = pi_map_put(&table->stacks.credits, key);

	if (slot && slot->number < FREQUENT && ++slot->number == FREQUENT)
		slot->number += pi_random(&table->seed) % interval;
	*base = slot && slot->number >= FREQUENT ? FREQUENT : 0;
	return *base ? &slot->number : &entry->wall.credits[state];
}

void pi_wall_spend(struct pi_thread_table *table, struct pi_thread_entry *entry,
		   const struct pi_wall_stack *stack, uint8_t state, uint64_t ns,
		   struct pi_wall_time time)
{
	uint64_t interval = table->recording->plan.events[table->wall_event].interval, base;

	if (ns == 0)
		return;
	if (stack->lock && state != PI_STATE_RUNNING)
		pi_native_lock_spend(table, entry, stack, ns, time.end_ns);

	uint64_t *credit = credit_of(table, entry, stack->path, state, interval, &base);
	uint64_t total = *credit - base + ns;
	*credit = base + total % interval;

	struct pi_target *target =
		total >= interval ? pi_map_get(&table->recording->targets, entry->pid) : NULL;
	if (!target)
		return;
	struct pi_record record = {
		.type = PI_RECORD_SAMPLE,
		.time_ns = time.end_ns - (time.is_span ? total % interval : 0),
		.pid = entry->pid,
		.tid = entry->tid,
		.sample = { .event = (uint32_t)table->wall_event,
			    .weight = (uint32_t)PI_MIN(total / interval, UINT32_MAX),
			    .state = state,
			    .status = stack->status,
			    .depth = stack->depth,
			    .frames = stack->frames },
	};
	if (state != PI_STATE_RUNNING && state != PI_STATE_RUNNABLE)
		pi_wall_deepen(table, entry, stack, &record.sample);
	pi_target_announce(table->recording, target, record.tid, NULL, record.time_ns);
	pi_recording_add_sample(table->recording, &record);
}

bool pi_wall_stacks_are_too_many(const struct pi_wall_stacks *stacks)
{
	return stacks->arena.total > STACKS_BUDGET || stacks->credits.count > MOST_CREDITS;
}

void pi_wall_stacks_clear(struct pi_wall_stacks *stacks)
{
	pi_map_clear(&stacks->by_frames);
	pi_arena_clear(&stacks->arena);
	pi_map_clear(&stacks->credits);
	memset(stacks->of_new_threads, 0, sizeof(stacks->of_new_threads));
}
