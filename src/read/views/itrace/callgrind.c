/* The format is in Valgrind's manual, chapter "Callgrind Format Specification". */
#include <inttypes.h>

#include "base/text.h"
#include "read/views/itrace/replay.h"
#include "read/views/itrace/reports.h"

struct use {
	struct pi_replayed_block *block;
	uint64_t runs;
};

/* The calls from one block to one function. A tail call is a further call of the first caller. */
struct edge {
	struct pi_replayed_block *site, *callee;
	uint64_t calls, instructions;
};

struct profile {
	FILE *out;
	PI_VECTOR(struct use) uses; /* by the block's index */
	PI_VECTOR(struct edge) edges;
	struct pi_map edge_places; /* from 1 */
	struct pi_map numbers;	   /* of names that have been written */
};

/* For each open call, the edge that it is on now, from 1, and the thread's count since when. */
struct charge {
	uint32_t edge;
	uint64_t since;
};

struct charges {
	size_t capacity;
	struct charge items[];
};

static struct charge *charge_at(struct pi_replayed_thread *thread, size_t depth)
{
	struct charges *charges = thread->user;
	size_t had = charges ? charges->capacity : 0, capacity = 2 * depth + 16;

	if (depth < had)
		return &charges->items[depth];
	if (!(charges = realloc(charges, sizeof(*charges) + capacity * sizeof(struct charge))))
		return NULL;
	memset(charges->items + had, 0, (capacity - had) * sizeof(struct charge));
	charges->capacity = capacity;
	thread->user = charges;
	return &charges->items[depth];
}

static void settle(struct profile *profile, struct pi_replayed_thread *thread, size_t from,
		   size_t to)
{
	for (struct charge *charge; from < to && (charge = charge_at(thread, from)); from++) {
		if (charge->edge)
			profile->edges.items[charge->edge - 1].instructions +=
				thread->instructions - charge->since;
		charge->edge = 0;
	}
}

static bool follow_call(struct profile *profile, struct pi_replayed_thread *thread,
			struct pi_replayed_block *block)
{
	size_t depth = thread->calls.open.count;
	struct charge *charge = charge_at(thread, depth - 1);

	if (!charge ||
	    (charge->edge && profile->edges.items[charge->edge - 1].callee->block.function ==
				     block->block.function))
		return charge != NULL;
	settle(profile, thread, depth - 1, depth);

	struct pi_replayed_block *site =
		(struct pi_replayed_block *)thread->calls.open.items[depth - 1].site;
	struct pi_map_slot *slot = pi_map_put(&profile->edge_places,
					      (uint64_t)site->index << 32 | block->block.function);
	if (!slot ||
	    (!slot->number &&
	     !(slot->number = pi_vector_push(&profile->edges, (struct edge){ site, block, 0, 0 })
				      ? profile->edges.count
				      : 0)))
		return false;
	*charge = (struct charge){ (uint32_t)slot->number, thread->instructions };

	/* Coming back from a function's cold part is no call. */
	struct edge *edge = &profile->edges.items[charge->edge - 1];
	edge->calls +=
		edge->calls == 0 || block->block.offset == 0 || thread->calls.last == &site->block;
	return true;
}

static bool count_block(struct pi_replay *replay, struct pi_replayed_thread *thread,
			struct pi_replayed_block *block, size_t depth_before)
{
	struct profile *profile = replay->context;

	if (!pi_vector_extend(&profile->uses, (size_t)block->index + 1))
		return false;
	profile->uses.items[block->index].block = block;
	profile->uses.items[block->index].runs++;
	settle(profile, thread, thread->calls.open.count, depth_before);
	return thread->calls.open.count == 0 || follow_call(profile, thread, block);
}

static bool count_mark(struct pi_replay *replay, struct pi_replayed_thread *thread,
		       uint32_t step PI_UNUSED, size_t depth_before)
{
	settle(replay->context, thread, thread->calls.open.count, depth_before);
	return true;
}

enum name_kind {
	OBJECT,
	SOURCE,
	FUNCTION
};

/* The number also keeps a name that starts with a bracket from being read as one. */
static void write_name(struct profile *profile, const char *key, enum name_kind kind,
		       const char *name)
{
	struct pi_map_slot *slot = pi_map_put(&profile->numbers, (uintptr_t)name << 2 | kind);
	bool is_new = !slot || !slot->number;

	if (slot && is_new)
		slot->number = profile->numbers.count;
	fprintf(profile->out, "%s=", key);
	if (slot)
		fprintf(profile->out, "(%" PRIu64 ")%s", slot->number, is_new ? " " : "");
	if (is_new)
		pi_print_safe(profile->out, name);
	fputc('\n', profile->out);
}

/* The file of a function is that of the first line that it has in the block. */
static const char *file_of(struct pi_replay *replay, struct pi_replayed_block *block)
{
	static const char unknown[] = "???";

	for (unsigned i = 0; i < block->block.count; i++)
		if (pi_replay_line(replay, block, i).file)
			return pi_replay_line(replay, block, i).file;
	return unknown;
}

static void write_function(struct pi_replay *replay, struct pi_replayed_block *block,
			   const char *const keys[3])
{
	const char *module = pi_replay_module(replay, &block->block);

	write_name(replay->context, keys[OBJECT], OBJECT, module[0] ? module : "???");
	write_name(replay->context, keys[SOURCE], SOURCE, file_of(replay, block));
	write_name(replay->context, keys[FUNCTION], FUNCTION,
		   pi_replay_function(replay, &block->block));
}

/* A native address is the file's, so that a viewer can disassemble it. */
static void write_position(struct pi_replay *replay, struct pi_replayed_block *replayed,
			   unsigned index)
{
	const struct pi_code_block *block = &replayed->block;
	const struct pi_function *function = pi_names_function(replay->names, block->function);
	uint64_t address = function->module ? function->address + block->offset : block->address;

	for (unsigned i = 0; i < index; i++)
		address += block->lengths[i];
	fprintf(((struct profile *)replay->context)->out, "0x%" PRIx64 " %" PRIu32, address,
		pi_replay_line(replay, replayed, index).line);
}

static void write_profile(struct pi_replay *replay, struct profile *profile)
{
	static const char *const own[] = { "ob", "fl", "fn" }, *const called[] = { "cob", "cfi",
										   "cfn" };
	FILE *out = profile->out;

	fputs("# callgrind format\nversion: 1\ncreator: pinspect " PI_VERSION "\ncmd: ", out);
	pi_print_safe(out, replay->scan->summary.session.command ?: "");
	fprintf(out, "\npositions: instr line\nevents: Ir\nsummary: %" PRIu64 "\n\n",
		replay->instructions);
	for (size_t i = 0; i < profile->uses.count; i++) {
		const struct use *use = &profile->uses.items[i];
		if (use->runs > 0)
			write_function(replay, use->block, own);
		for (unsigned j = 0; use->runs > 0 && j < use->block->block.count; j++) {
			write_position(replay, use->block, j);
			fprintf(out, " %" PRIu64 "\n", use->runs);
		}
	}
	for (size_t i = 0; i < profile->edges.count; i++) {
		const struct edge *edge = &profile->edges.items[i];
		write_function(replay, edge->site, own);
		write_function(replay, edge->callee, called);
		fprintf(out, "calls=%" PRIu64 " ", edge->calls);
		write_position(replay, edge->callee, 0);
		fputc('\n', out);
		write_position(replay, edge->site, edge->site->block.count - 1u);
		fprintf(out, " %" PRIu64 "\n", edge->instructions);
	}
	fprintf(out, "\ntotals: %" PRIu64 "\n", replay->instructions);
}

int pi_write_callgrind(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct profile profile = { .out = out };
	struct pi_replay replay = { scan, { count_block, count_mark }, &profile, .stopped = false };
	int rc = pi_replay_run(&replay, err);

	if (rc == 0 && replay.unreadable)
		rc = pi_fail(err, EIO, "the order of %" PRIu64 " instructions is lost to damage",
			     replay.unreadable);
	for (struct pi_map_slot *slot = NULL;
	     rc == 0 && (slot = pi_map_next(&replay.threads, slot));) {
		struct pi_replayed_thread *thread = slot->pointer;
		settle(&profile, thread, 0, thread->calls.open.count);
	}
	scan->samples = scan->total = replay.instructions;
	if (rc == 0)
		write_profile(&replay, &profile);
	pi_replay_clear(&replay);
	free(profile.uses.items);
	free(profile.edges.items);
	pi_map_clear(&profile.edge_places);
	pi_map_clear(&profile.numbers);
	return rc;
}
