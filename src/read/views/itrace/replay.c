#include "read/views/itrace/replay.h"

#include <stdio.h>
#include <strings.h>

#include "base/cursor.h"
#include "read/views/annotate/binary.h"

static void *keep(struct pi_replay *replay, const void *bytes, size_t size)
{
	void *copy = pi_arena_alloc(&replay->arena, size + 1);

	return copy && size ? memcpy(copy, bytes, size) : copy;
}

static uint32_t add_string(struct pi_replay *replay, const char *text)
{
	return pi_names_add_string(replay->names, text, strlen(text));
}

static bool is_well_formed(const struct pi_block_record *record)
{
	size_t size = 0;

	for (uint32_t i = 0; i < record->lengths.size; i++) {
		if (record->lengths.bytes[i] == 0)
			return false;
		size += record->lengths.bytes[i];
	}
	return size > 0 && size == record->data.size && record->kind < PI_FUNCTION_KINDS;
}

static bool add_block(struct pi_replay *replay, const struct pi_block_record *record)
{
	uint8_t end = record->end < PI_BLOCK_ENDS ? record->end : PI_END_OTHER;

	/* Flow that names a block which is left out counts as unreadable. */
	if (record->number == PI_FIRST_BLOCK)
		replay->codec.blocks.count = 0;
	if (!is_well_formed(record) || !pi_branch_define(&replay->codec, record->number, end))
		return true;

	struct pi_module module = { add_string(replay, record->module),
				    add_string(replay, record->build_id) };
	struct pi_function function = {
		.address = record->start,
		.module = record->module[0] ? pi_names_add_module(replay->names, module) : 0,
		.name = record->function[0] ? add_string(replay, record->function) : 0,
		.kind = record->kind,
	};
	struct pi_replayed_block block = {
		{ record->address, record->number, pi_names_add_function(replay->names, function),
		  record->offset, (uint8_t)record->data.size, (uint8_t)record->lengths.size, end,
		  record->kind, keep(replay, record->data.bytes, record->data.size),
		  keep(replay, record->lengths.bytes, record->lengths.size) },
		replay->block_count++,
		record->machine,
		.lines = { keep(replay, record->lines.bytes, record->lines.size),
			   record->lines.size },
	};
	return block.block.function && block.block.bytes && block.block.lengths &&
	       block.lines.bytes &&
	       pi_vector_extend(&replay->numbered, (size_t)record->number + 1) &&
	       (replay->numbered.items[record->number] = keep(replay, &block, sizeof(block)));
}

static struct pi_replayed_thread *thread_of(struct pi_replay *replay,
					    const struct pi_record *record)
{
	struct pi_map_slot *slot =
		pi_map_put(&replay->threads, pi_thread_key(record->pid, record->tid));
	struct pi_replayed_thread *thread = slot ? slot->pointer : NULL;

	if (slot && !thread && (slot->pointer = thread = calloc(1, sizeof(*thread)))) {
		thread->pid = record->pid;
		thread->tid = record->tid;
	}
	return thread;
}

static bool take_step(struct pi_replay *replay, struct pi_replayed_thread *thread, uint32_t step)
{
	struct pi_open_calls *calls = &thread->calls;
	size_t depth = calls->open.count;

	if (step < PI_FIRST_BLOCK) {
		if (step == PI_FLOW_SIGNAL)
			pi_open_calls_signal(calls, 0);
		else
			pi_open_calls_resume(calls);
		return replay->visitor.mark(replay, thread, step, depth);
	}

	struct pi_replayed_block *block = replay->numbered.items[step];
	pi_open_calls_arrive(calls, &block->block);
	if (!replay->visitor.block(replay, thread, block, depth))
		return false;
	thread->instructions += block->block.count;
	replay->instructions += block->block.count;
	pi_open_calls_pass(calls, &block->block, 0);
	return true;
}

static bool is_selected(const struct pi_scan *scan, const struct pi_record *record)
{
	const struct pi_summary *summary = &scan->summary;

	return pi_query_takes_thread(&scan->query, record->tid,
				     pi_thread_name(summary, record->pid, record->tid)) &&
	       pi_patterns_match(&scan->query.processes, record->pid,
				 pi_process_name(summary, record->pid)) &&
	       pi_query_has_time(&scan->query, pi_since_start(summary, record->time_ns));
}

static bool add_flow(struct pi_replay *replay, const struct pi_record *record)
{
	replay->has_flow = true;
	if (replay->stopped || !is_selected(replay->scan, record))
		return true;
	if (!pi_branch_decode(&replay->codec, &record->flow, &replay->steps)) {
		replay->unreadable += record->flow.instructions;
		return true;
	}

	struct pi_replayed_thread *thread = thread_of(replay, record);
	for (size_t i = 0; thread && i < replay->steps.count && !replay->stopped; i++)
		if (!take_step(replay, thread, replay->steps.items[i]))
			return false;
	return thread != NULL;
}

static bool observe(void *context, const struct pi_record *record)
{
	if (record->type == PI_RECORD_BLOCK)
		return add_block(context, &record->block);
	return record->type != PI_RECORD_FLOW || add_flow(context, record);
}

int pi_replay_run(struct pi_replay *replay, struct pi_err *err)
{
	const struct pi_query *query = &replay->scan->query;

	if ((query->event && strcasecmp(query->event, PI_ITRACE_EVENT) != 0) || query->states ||
	    query->grouping || query->detail.tiers || pi_query_reshapes_stacks(query) ||
	    (query->metric != PI_METRIC_SAMPLES && query->metric != PI_METRIC_INSTRUCTIONS))
		return pi_fail(err, EINVAL,
			       "this output is of " PI_ITRACE_EVENT
			       " and its instructions, with no states, groups, tiers or filters of "
			       "frames");
	if (!(replay->labels.names = replay->names = pi_names_new()))
		return pi_fail(err, ENOMEM, "out of memory");
	replay->scan->observer = (struct pi_observer){ observe, replay };

	int rc = pi_scan_summarize(replay->scan, err);
	replay->scan->observer = (struct pi_observer){ 0 };
	if (rc == 0 && !replay->has_flow)
		return pi_fail(err, ENODATA,
			       "has no instruction trace; 'pinspect record -e itrace' makes one");
	return rc;
}

const char *pi_replay_function(struct pi_replay *replay, const struct pi_code_block *block)
{
	return pi_function_name(&replay->labels, block->function) ?: "[unknown]";
}

const char *pi_replay_module(const struct pi_replay *replay, const struct pi_code_block *block)
{
	const struct pi_function *function = pi_names_function(replay->names, block->function);

	return pi_names_string(replay->names,
			       pi_names_module(replay->names, function->module)->path);
}

static struct pi_source_lines *source_of(struct pi_replay *replay, uint32_t id)
{
	const struct pi_summary *summary = &replay->scan->summary;
	const struct pi_module *module = pi_names_module(replay->names, id);
	struct pi_map_slot *slot = pi_map_put(&replay->binaries, id);

	/* A file with no build id counts as the same if it is older than the trace. */
	if (slot && !slot->pointer)
		slot->pointer = pi_binary_open(&(struct pi_binary_identity){
			pi_names_string(replay->names, module->path),
			pi_names_string(replay->names, module->build_id),
			summary->session.realtime_ns + pi_since_start(summary, summary->last_ns) });
	return slot && slot->pointer ? ((struct pi_binary *)slot->pointer)->source : NULL;
}

static const char *joined_path(struct pi_replay *replay, const struct pi_source_line *line)
{
	char path[8192];
	bool whole = line->file[0] == '/' || !line->folder[0];

	snprintf(path, sizeof(path), "%s%s%s", whole ? "" : line->folder, whole ? "" : "/",
		 line->file);
	return pi_names_string(replay->names, add_string(replay, path));
}

/* pkg.Outer$Inner.method is taken to be in pkg/Outer.java. */
static const char *java_path(struct pi_replay *replay, const char *method)
{
	const char *dot = strrchr(method, '.');
	size_t length = PI_MIN(dot ? (size_t)(dot - method) : 0, strcspn(method, "$"));
	char path[2048];

	length = PI_MIN(length, sizeof(path) - sizeof(".java"));
	for (size_t i = 0; i < length; i++)
		path[i] = (char)(method[i] == '.' ? '/' : method[i]);
	memcpy(path + length, ".java", sizeof(".java"));
	return pi_names_string(replay->names, add_string(replay, path));
}

static void find_places(struct pi_replay *replay, struct pi_replayed_block *replayed)
{
	const struct pi_code_block *block = &replayed->block;
	struct pi_function function = *pi_names_function(replay->names, block->function);
	struct pi_source_lines *source =
		block->kind == PI_FUNCTION_NATIVE ? source_of(replay, function.module) : NULL;
	struct pi_cursor lines = pi_cursor(replayed->lines.bytes, replayed->lines.size);
	const char *java = lines.left ? java_path(replay, pi_replay_function(replay, block)) : NULL;
	uint64_t address = function.address + block->offset;

	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		struct pi_source_line own[PI_MOST_INLINED];
		uint32_t line = (uint32_t)pi_cursor_varint(&lines);
		replayed->places[i] = (struct pi_replayed_line){ line ? java : NULL, line };
		if (source && pi_source_find(source, address, own) && own->line)
			replayed->places[i] =
				(struct pi_replayed_line){ joined_path(replay, own), own->line };
	}
}

struct pi_replayed_line pi_replay_line(struct pi_replay *replay, struct pi_replayed_block *block,
				       unsigned index)
{
	if (!block->places &&
	    (block->places =
		     pi_arena_alloc(&replay->arena, block->block.count * sizeof(*block->places))))
		find_places(replay, block);
	return block->places ? block->places[index] : (struct pi_replayed_line){ 0 };
}

void pi_replay_clear(struct pi_replay *replay)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&replay->threads, slot));) {
		struct pi_replayed_thread *thread = slot->pointer;
		if (thread) {
			free(thread->calls.open.items);
			free(thread->user);
			free(thread);
		}
	}
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&replay->binaries, slot));)
		pi_binary_free(slot->pointer);
	pi_map_clear(&replay->threads);
	pi_map_clear(&replay->binaries);
	pi_labels_clear(&replay->labels);
	pi_names_free(replay->names);
	pi_arena_clear(&replay->arena);
	pi_branch_codec_clear(&replay->codec);
	free(replay->numbered.items);
	free(replay->steps.items);
}
