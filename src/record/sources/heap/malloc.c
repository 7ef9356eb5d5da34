#include "record/sources/heap/malloc.h"

#include "base/clock.h"
#include "record/sources/jvm/continuations.h"

/* In a process that goes on, a block counts once it has lived a tenth of the recording, or this. */
#define OLD_NS (10 * PI_SECOND)

struct block {
	uint64_t time_ns;
	uint32_t tid, weight, depth; /* with weight 0, its end has overtaken its sample */
	uint8_t status;
	bool is_written; /* as a provisional record */
	uint32_t frames[];
};

struct heaps {
	struct pi_recording *recording;
	uint64_t began_ns;
	struct pi_map by_pid;  /* a struct pi_map of blocks by number */
	struct pi_map checked; /* the inodes of programs */
};

static struct pi_record leak_of(const struct heaps *heaps, uint32_t pid, const struct block *block)
{
	const struct pi_recording *recording = heaps->recording;

	return (struct pi_record){
		.type = PI_RECORD_SAMPLE,
		.time_ns = PI_MAX(block->time_ns, recording->file_began_ns),
		.pid = pid,
		.tid = block->tid,
		.sample = { .event = (uint32_t)recording->settings.jvm_sources[PI_SOURCE_LEAKS]
					     .event,
			    .weight = block->weight,
			    .status = block->status,
			    .depth = block->depth,
			    .frames = block->frames },
	};
}

static void write_provisional(const struct heaps *heaps, uint32_t pid,
			      enum pi_provisional_action action, const struct block *block)
{
	struct pi_record record = leak_of(heaps, pid, block);

	record.type = PI_RECORD_PROVISIONAL;
	record.time_ns = heaps->recording->round_ns;
	record.provisional.action = (uint8_t)action;
	pi_writer_add(heaps->recording->writer, &record);
}

static void drop_our_frames(const struct pi_names *names, pi_frame_list *frames)
{
	size_t ours = 0;

	for (; ours < frames->count; ours++) {
		uint32_t function = pi_names_frame(names, frames->items[ours])->function;
		const struct pi_module *module =
			pi_names_module(names, pi_names_function(names, function)->module);

		if (!strstr(pi_names_string(names, module->path), "/libpinspect"))
			break;
	}
	if (ours > 0)
		memmove(frames->items, frames->items + ours,
			(frames->count -= ours) * sizeof(*frames->items));
}

/* Returns the block to keep, or NULL. */
static struct block *take_sample(struct pi_recording *recording, struct pi_target *target,
				 const struct pi_agent_sample *sample)
{
	struct pi_record record = {
		.time_ns = sample->time_ns,
		.pid = (uint32_t)target->pid,
		.tid = target->link->same_pids ? sample->tid
					       : pi_target_outer_tid(target, sample->tid),
		.sample = { .event = (uint32_t)recording->settings.jvm_sources[PI_SOURCE_MALLOC]
					     .event,
			    .weight = sample->weight },
	};

	pi_target_announce(recording, target, record.tid, sample->thread_name, sample->time_ns);
	record.sample.status = pi_unwind(pi_target_process(recording, target), sample->regs,
					 &sample->stack, &recording->frames)
				       .status;
	pi_link_offer_offsets(target->link, target->process);
	drop_our_frames(recording->modules.names, &recording->frames);
	pi_recording_use_frames(recording, &record);
	pi_recording_add_sample(recording, &record);
	recording->frames.count = 0;

	size_t size = record.sample.depth * sizeof(uint32_t);
	struct block *block = malloc(sizeof(*block) + size);
	if (block)
		*block = (struct block){ record.time_ns,      record.tid,	    sample->weight,
					 record.sample.depth, record.sample.status, false };
	if (block && size > 0)
		memcpy(block->frames, record.sample.frames, size);
	return block;
}

void pi_blocks_take(struct pi_recording *recording, struct pi_target *target,
		    const struct pi_agent_sample *sample)
{
	struct heaps *heaps = pi_recording_state_of(recording, &pi_malloc_source);
	struct pi_map_slot *slot = pi_map_put(&heaps->by_pid, (uint64_t)target->pid);
	struct pi_map *blocks =
		slot ? slot->pointer ?: (slot->pointer = calloc(1, sizeof(*blocks))) : NULL;

	if (!blocks || !sample->object)
		return;

	struct block *earlier = pi_map_get(blocks, sample->object);
	struct block *block = sample->source == PI_MAX_SOURCES + PI_SOURCE_MALLOC
				      ? take_sample(recording, target, sample)
			      : earlier ? NULL
					: calloc(1, sizeof(*block));
	if (!earlier && block && (slot = pi_map_put(blocks, sample->object))) {
		slot->pointer = block;
		return;
	}
	if (earlier && earlier->is_written)
		write_provisional(heaps, (uint32_t)target->pid, PI_PROVISIONAL_REMOVE, earlier);
	pi_map_remove(blocks, sample->object);
	free(earlier);
	free(block);
}

uint64_t pi_blocks_live_bytes(const struct pi_recording *recording, const struct pi_target *target)
{
	const struct heaps *heaps = pi_recording_state_of(recording, &pi_malloc_source);
	const struct pi_map *blocks =
		heaps ? pi_map_get(&heaps->by_pid, (uint64_t)target->pid) : NULL;
	uint64_t weight = 0;

	for (struct pi_map_slot *slot = NULL; blocks && (slot = pi_map_next(blocks, slot));)
		weight += slot->pointer ? ((const struct block *)slot->pointer)->weight : 0;
	return weight * recording->settings.jvm_sources[PI_SOURCE_MALLOC].interval;
}

static void free_blocks(struct pi_map *blocks)
{
	if (!blocks)
		return;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(blocks, slot));)
		free(slot->pointer);
	pi_map_clear(blocks);
	free(blocks);
}

static uint64_t old_before_ns(const struct heaps *heaps)
{
	uint64_t now = PI_MAX(heaps->recording->round_ns, heaps->began_ns);

	return now - PI_MIN((now - heaps->began_ns) / 10, OLD_NS);
}

/* Gives each block that is left the time at which it was allocated. */
static void finish(struct heaps *heaps, uint32_t pid, uint64_t before_ns)
{
	struct pi_map *blocks = pi_map_get(&heaps->by_pid, pid);

	if (!blocks)
		return;
	write_provisional(heaps, pid, PI_PROVISIONAL_DROP, &(struct block){ 0 });
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(blocks, slot));) {
		const struct block *block = slot->pointer;
		struct pi_record record = leak_of(heaps, pid, block);

		if (block->weight && block->time_ns < before_ns)
			pi_recording_add_sample(heaps->recording, &record);
	}
	free_blocks(blocks);
	pi_map_remove(&heaps->by_pid, pid);
}

/* Calls within a program do not go through the loader's tables. */
static void check_allocator(struct heaps *heaps, const struct pi_target *target)
{
	static const char *const symbols[] = { "malloc", "_rjem_malloc", "mi_malloc", "tc_malloc" };
	const struct pi_process *process = target->process;
	struct pi_symbol symbol;

	for (size_t i = 0;
	     pi_plan_wraps_malloc(&heaps->recording->plan) && i < process->mappings.count; i++) {
		const struct pi_loaded_module *module = process->mappings.items[i].module;

		if (!module || !module->elf || !pi_elf_is_program(module->elf) ||
		    strstr(module->path, "/libc") || pi_map_find(&heaps->checked, module->inode) ||
		    !pi_map_put(&heaps->checked, module->inode))
			continue;
		for (size_t each = 0; each < PI_COUNT(symbols); each++) {
			if (!pi_elf_find_symbol(module->elf, symbols[each], &symbol))
				continue;
			pi_recording_note(heaps->recording, 0,
					  "%s has an allocator of its own linked in, so malloc and "
					  "leaks have only what that takes by mmap.",
					  module->path);
			return;
		}
	}
}

static void end_process(void *state, struct pi_target *target)
{
	check_allocator(state, target);
	finish(state, (uint32_t)target->pid, UINT64_MAX);
}

static void end_file(void *state, enum pi_flush_reason reason)
{
	struct heaps *heaps = state;

	for (struct pi_map_slot *at = NULL;
	     reason == PI_LAST_TIME && (at = pi_map_next(&heaps->recording->targets, at));)
		finish(heaps, (uint32_t)at->key,
		       ((const struct pi_target *)at->pointer)->ended ? UINT64_MAX
								      : old_before_ns(heaps));
}

/* With `anew`, all are written again. */
static void write_old(struct heaps *heaps, bool anew)
{
	uint64_t before_ns = old_before_ns(heaps);

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&heaps->by_pid, at));) {
		if (anew)
			write_provisional(heaps, (uint32_t)at->key, PI_PROVISIONAL_DROP,
					  &(struct block){ 0 });
		for (struct pi_map_slot *slot = NULL;
		     at->pointer && (slot = pi_map_next(at->pointer, slot));) {
			struct block *block = slot->pointer;

			if (block->is_written ? !anew
					      : !block->weight || block->time_ns >= before_ns)
				continue;
			block->is_written = true;
			write_provisional(heaps, (uint32_t)at->key, PI_PROVISIONAL_ADD, block);
		}
	}
}

static void begin_file(void *state, bool is_first PI_UNUSED)
{
	write_old(state, true);
}

static void flush(void *state, enum pi_flush_reason reason)
{
	struct heaps *heaps = state;

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&heaps->recording->targets, at));)
		check_allocator(heaps, at->pointer);
	if (reason != PI_LAST_TIME)
		write_old(heaps, false);
}

static void switch_names(void *state, const struct pi_names *from, struct pi_names *to)
{
	struct heaps *heaps = state;
	pi_ids moved = { 0 };

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&heaps->by_pid, at));) {
		for (struct pi_map_slot *slot = NULL;
		     at->pointer && (slot = pi_map_next(at->pointer, slot));) {
			struct block *block = slot->pointer;

			if (!pi_names_copy_frames(to, from, block->frames, block->depth, &moved)) {
				block->depth = 0;
				block->status = PI_STACK_BROKEN;
			}
		}
	}
	free(moved.items);
}

static int open_heaps(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct heaps *heaps = *state = malloc(sizeof(*heaps));

	if (!heaps)
		return pi_fail(err, ENOMEM, "out of memory");
	*heaps = (struct heaps){ recording, .began_ns = pi_now() };
	return 0;
}

static void close_heaps(void *state)
{
	struct heaps *heaps = state;

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&heaps->by_pid, at));)
		free_blocks(at->pointer);
	pi_map_clear(&heaps->by_pid);
	pi_map_clear(&heaps->checked);
	free(heaps);
}

/* A new program numbers its blocks from 1, and the old one's are gone. */
static void forget_process(void *state, struct pi_target *target)
{
	finish(state, (uint32_t)target->pid, 0);
}

static const struct pi_source_ops ops = {
	.open = open_heaps,
	.close = close_heaps,
	.on_link = forget_process,
	.on_exit = end_process,
	.begin_file = begin_file,
	.flush = flush,
	.end_file = end_file,
	.switch_names = switch_names,
};

static const struct pi_event_source leaks = {
	.name = "leaks",
	.unit = PI_UNIT_BYTES,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_NATIVE_BLOCKS | PI_TRAIT_SURVIVORS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "wrappers",
	.jvm_source = PI_SOURCE_LEAKS,
};

const struct pi_event_source pi_malloc_source = {
	.name = "malloc",
	.summary = "the stacks that allocate native memory, and those whose blocks stay",
	.unit = PI_UNIT_BYTES,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_NATIVE_BLOCKS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.interval = 256 << 10,
	.engine = "wrappers",
	.companion = &leaks,
	.jvm_source = PI_SOURCE_MALLOC,
	.ops = &ops,
};
