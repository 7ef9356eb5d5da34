/* A round takes the calls that were stamped before it began: whatever such a call follows from is
 * then in the journal too. A thread's bare steps concern no other thread, and are copied in runs.
 * The other calls of all threads are merged by their stamps. */
#include "record/sources/itt/journals.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "record/launch/preload.h"
#include "record/sources/itt/journal_reader.h"

/* A baseline this long gives the rate of stamps, and still follows the clock's adjustments. */
#define BASELINE_NS (50 * PI_MS)

#define PREFETCH_BYTES 1024

/* A block as the round found it. */
struct visit {
	uint64_t claim;
	uint32_t tid, index, used;
	bool closed;
};

/* A cursor over one thread's blocks. */
struct cursor {
	const struct visit *at, *end;
	int64_t age; /* of its next call, in stamps */
	struct pi_record base;
};

typedef PI_VECTOR(struct visit) visit_list;
typedef PI_VECTOR(struct cursor) cursor_heap;

static void let_go(struct pi_journal *journal, enum pi_journal_origin origin)
{
	journal->stopped = 1;
	pi_drains_serve(&journal->drains, journal->drains.wanted);
	if (origin != PI_JOURNAL_OWN)
		munmap(journal, sizeof(*journal));
}

bool pi_journals_add(struct pi_target *target, struct pi_journal *journal,
		     enum pi_journal_origin origin)
{
	struct pi_journal_reader *reader = target ? calloc(1, sizeof(*reader)) : NULL;

	if (!reader) {
		let_go(journal, origin);
		return false;
	}
	reader->journal = journal;
	reader->origin = origin;
	reader->target = target;
	reader->next = target->journals;
	target->journals = reader;
	journal->recorder_pid = origin == PI_JOURNAL_SAME_PIDS ? getpid() : 0;
	return true;
}

static void free_depths(pi_depths *open)
{
	if (open)
		free(open->items);
	free(open);
}

void pi_journals_free(struct pi_target *target)
{
	for (struct pi_journal_reader *reader; (reader = target->journals); free(reader)) {
		target->journals = reader->next;
		let_go(reader->journal, reader->origin);
		for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&reader->depths, slot));)
			free_depths(slot->pointer);
		pi_map_clear(&reader->depths);
		pi_map_clear(&reader->strings);
	}
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->given_names, slot));)
		free(slot->pointer);
	pi_map_clear(&target->given_names);
}

static void read_clocks(struct pi_journal_reader *reader)
{
	if (reader->older.ns == 0)
		reader->older = reader->newer = reader->journal->opened;
	reader->now = pi_journal_moment(reader->journal->stamps_are_ticks);
	reader->ns_a_stamp = (uint64_t)(((unsigned __int128)(reader->now.ns - reader->older.ns)
					 << PI_TICK_SCALE_SHIFT) /
					PI_MAX(reader->now.stamp - reader->older.stamp, 1));
	if (reader->now.ns - reader->newer.ns > BASELINE_NS) {
		reader->older = reader->newer;
		reader->newer = reader->now;
	}
}

/* How long before the round a step was stamped. */
static inline int64_t age_of(const struct pi_journal_reader *reader, uint64_t when)
{
	return (int64_t)((reader->now.stamp - (when >> PI_OP_BITS)) << PI_OP_BITS) >> PI_OP_BITS;
}

static inline uint64_t time_of(const struct pi_journal_reader *reader, int64_t age)
{
	return reader->now.ns - (uint64_t)((unsigned __int128)(uint64_t)age * reader->ns_a_stamp >>
					   PI_TICK_SCALE_SHIFT);
}

static int by_thread_and_claim(const void *left, const void *right)
{
	const struct visit *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return a->claim < b->claim ? -1 : a->claim > b->claim;
}

static bool find_blocks(struct pi_journal *journal, visit_list *visits)
{
	/* A later claim is left for the next round: we may have passed its thread's earlier
	 * block. */
	uint64_t claims = journal->claims;

	for (uint32_t word = 0; word < PI_COUNT(journal->taken); word++) {
		for (uint64_t bits = journal->taken[word]; bits; bits &= bits - 1) {
			struct visit visit = { .index = word * 64 +
							(uint32_t)__builtin_ctzll(bits) };
			const struct pi_journal_block *block = &journal->blocks[visit.index];
			visit.claim = journal->claim_of[visit.index];
			if (visit.claim == 0 || visit.claim > claims)
				continue;
			visit.tid = (uint32_t)block->tid;
			visit.closed = block->closed;
			visit.used = block->used;
			visit.used = PI_MIN(visit.used, PI_BLOCK_ROOM) & ~7u;
			if (!pi_vector_push(visits, visit))
				return false;
		}
	}
	if (visits->count > 1)
		qsort(visits->items, visits->count, sizeof(struct visit), by_thread_and_claim);
	return true;
}

static void enter_thread(struct pi_journal_reader *reader, struct cursor *cursor, uint64_t time_ns)
{
	uint32_t tid = cursor->at->tid;

	cursor->base.time_ns = time_ns;
	if (cursor->base.tid)
		return;
	cursor->base.pid = (uint32_t)reader->target->pid;
	cursor->base.tid =
		(reader->origin == PI_JOURNAL_OTHER_PIDS ? pi_target_outer_tid(reader->target, tid)
							 : tid)
			?: cursor->base.pid;
	pi_target_announce(reader->recording, reader->target, cursor->base.tid, NULL, time_ns);
}

static void add_steps(struct pi_journal_reader *reader, const struct cursor *cursor,
		      struct pi_task_step *steps, size_t *count)
{
	reader->recording->totals.traced += *count;
	pi_writer_add_steps(reader->recording->writer, cursor->base.pid, cursor->base.tid, steps,
			    *count);
	*count = 0;
}

/* Adds the block's bare steps from `at` on, and returns the offset of what ends them. */
static uint32_t take_steps(struct pi_journal_reader *reader, struct cursor *cursor, uint32_t at)
{
	const uint8_t *bytes = reader->journal->blocks[cursor->at->index].bytes;
	struct pi_task_step steps[PI_MAX_STEPS];
	pi_depths *open = NULL;
	size_t count = 0;
	uint64_t named = 0;
	uint32_t name = 0, domain = 0;

	for (struct pi_journal_step step; at + sizeof(step) <= cursor->at->used;
	     at += sizeof(step)) {
		/* Another CPU wrote these cache lines. */
		__builtin_prefetch(bytes + at + PREFETCH_BYTES);
		memcpy(&step, bytes + at, sizeof(step));
		int64_t age = age_of(reader, step.when);
		bool begins = (uint8_t)step.when == PI_OP_PUSH;
		if (age <= 0 || (!begins && (uint8_t)step.when != PI_OP_POP))
			break;

		uint64_t time_ns = time_of(reader, age);
		if (!open) {
			enter_thread(reader, cursor, time_ns);
			if (!(open = pi_journal_depths(reader, cursor->base.tid, 0)))
				continue;
		}

		uint32_t depth = pi_step_depth(step.what);
		uint32_t top = open->count > 0 ? open->items[open->count - 1] : 0;
		if (begins && depth > top && open->count < open->capacity) {
			open->items[open->count++] = depth;
		} else if (!begins && depth == top && open->count > 0) {
			open->count--;
		} else {
			add_steps(reader, cursor, steps, &count);
			cursor->base.time_ns = time_ns;
			if (!pi_journal_nest(reader, open, depth, begins, &cursor->base, 0))
				continue;
		}
		struct pi_task_step *added = &steps[count++];
		*added = (struct pi_task_step){ .time_ns = time_ns, .begins = begins };
		if (!begins)
			continue;
		/* A thread mostly begins what it began last. */
		if ((step.what ^ named) & pi_step_what(0, PI_NAME_MASK, PI_NAME_MASK)) {
			named = step.what;
			name = pi_journal_string(reader, named);
			domain = pi_journal_string(reader, named >> PI_NAME_BITS);
		}
		added->name = name;
		added->domain = domain;
	}
	add_steps(reader, cursor, steps, &count);
	return at;
}

static void release_block(struct pi_journal_reader *reader, uint32_t index)
{
	reader->read[index] = 0;
	reader->journal->claim_of[index] = 0;
	reader->journal->taken[index / 64] &= ~(UINT64_C(1) << index % 64);
}

/* Moves to the thread's next call that is not a bare step. Returns false if this round has none. */
static bool next_call(struct pi_journal_reader *reader, struct cursor *cursor)
{
	for (; cursor->at < cursor->end; cursor->at++) {
		uint32_t index = cursor->at->index,
			 at = take_steps(reader, cursor, reader->read[index]);
		uint64_t when;
		reader->read[index] = (uint16_t)at;
		if (at + sizeof(struct pi_journal_step) <= cursor->at->used) {
			memcpy(&when, reader->journal->blocks[index].bytes + at, sizeof(when));
			cursor->age = age_of(reader, when);
			/* Only an overwritten stamp can be far in the future, and it must not stop
			 * us. */
			if (cursor->age > -(int64_t)UINT32_MAX * 64)
				return cursor->age > 0;
			reader->read[index] = (uint16_t)cursor->at->used;
		}
		if (cursor->at->closed)
			release_block(reader, index);
	}
	return false;
}

static void take_call(struct pi_journal_reader *reader, struct cursor *cursor)
{
	uint32_t index = cursor->at->index, left = cursor->at->used - reader->read[index];
	const uint8_t *bytes = reader->journal->blocks[index].bytes + reader->read[index];
	struct pi_journal_call call = { 0 };
	char text[PI_JOURNAL_MAX_TEXT + 1];

	memcpy(&call, bytes, PI_MIN(sizeof(call), left));
	uint32_t size = sizeof(call) + PI_ALIGN_UP((uint32_t)call.text_size, 8);
	reader->read[index] += PI_MIN(size, left);
	if (size > left || call.text_size > PI_JOURNAL_MAX_TEXT)
		return;
	memcpy(text, bytes + sizeof(call), call.text_size);
	text[call.text_size] = '\0';
	enter_thread(reader, cursor, time_of(reader, cursor->age));

	struct pi_record record = cursor->base;
	reader->recording->totals.traced++;
	pi_journal_take_call(reader, &call, text, &record);
}

/* Restores the heap, which has the oldest call at the top. */
static void sift_down(cursor_heap *cursors, size_t place)
{
	struct cursor *items = cursors->items;

	for (size_t child; (child = 2 * place + 1) < cursors->count; place = child) {
		child += child + 1 < cursors->count && items[child + 1].age > items[child].age;
		if (items[child].age <= items[place].age)
			break;
		struct cursor above = items[place];
		items[place] = items[child];
		items[child] = above;
	}
}

static void merge(struct pi_journal_reader *reader, const visit_list *visits)
{
	cursor_heap cursors = { 0 };

	if (visits->count == 0 || !pi_vector_reserve(&cursors, visits->count))
		return;
	for (const struct visit *next = visits->items, *end = next + visits->count; next < end;) {
		struct cursor cursor = { .at = next };
		while (next < end && next->tid == cursor.at->tid)
			next++;
		cursor.end = next;
		if (next_call(reader, &cursor))
			cursors.items[cursors.count++] = cursor;
	}
	for (size_t place = cursors.count / 2; place-- > 0;)
		sift_down(&cursors, place);
	while (cursors.count > 0) {
		take_call(reader, cursors.items);
		if (!next_call(reader, cursors.items))
			cursors.items[0] = cursors.items[--cursors.count];
		sift_down(&cursors, 0);
	}
	free(cursors.items);
}

static void forget_idle_threads(struct pi_map *depths)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(depths, slot));) {
		/* Removing moves a later entry into this slot, so the slot is checked again. */
		while (slot->key && (!slot->pointer || ((pi_depths *)slot->pointer)->count == 0)) {
			free_depths(slot->pointer);
			pi_map_remove(depths, slot->key);
		}
	}
}

static void report_losses(struct pi_journal_reader *reader)
{
	struct pi_recording *recording = reader->recording;
	const struct pi_target *target = reader->target;
	uint64_t lost = reader->journal->lost;

	if (lost > reader->lost) {
		pi_recording_lose(recording, target->pid,
				  (uint32_t)pi_plan_find(&recording->plan, &pi_itt_source),
				  lost - reader->lost);
		reader->lost = lost;
	}
	if (reader->journal->out_of_names && !reader->told_out_of_names) {
		reader->told_out_of_names = true;
		pi_recording_note(recording, target->pid,
				  "Process %d (%s) made more than 32 MB of ITT names; the later "
				  "ones show as [too many names].",
				  target->pid, target->name);
	}
}

static void drain_journal(struct pi_recording *recording, struct pi_journal_reader *reader)
{
	uint32_t wanted = reader->journal->drains.wanted;
	visit_list visits = { 0 };

	reader->recording = recording;
	reader->read_maps = false;
	if (reader->names != recording->modules.names)
		pi_map_clear(&reader->strings);
	reader->names = recording->modules.names;
	/* Before its first claim, the collector may still be filling in the journal's header. */
	if (reader->journal->claims > 0) {
		read_clocks(reader);
		if (find_blocks(reader->journal, &visits))
			merge(reader, &visits);
	}
	free(visits.items);
	forget_idle_threads(&reader->depths);
	report_losses(reader);
	pi_drains_serve(&reader->journal->drains, wanted);
}

static int by_load_time(const void *left, const void *right)
{
	const struct pi_code_load *a = left, *b = right;

	return a->time_ns < b->time_ns ? -1 : a->time_ns > b->time_ns;
}

/* Journals are drained after the samples are read, so that we know the name of all code that they
 * are in. */
static void drain(void *state)
{
	struct pi_itt *itt = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&itt->recording->targets, slot));)
		for (struct pi_journal_reader *reader =
			     ((struct pi_target *)slot->pointer)->journals;
		     reader; reader = reader->next)
			drain_journal(itt->recording, reader);
	if (itt->loads.count > 1)
		qsort(itt->loads.items, itt->loads.count, sizeof(struct pi_code_load),
		      by_load_time);
}

void pi_journals_drain(struct pi_recording *recording)
{
	struct pi_itt *itt = pi_recording_state_of(recording, &pi_itt_source);

	if (itt)
		drain(itt);
}

/* Gives generated code the names that it had at this time. */
static void advance(void *state, uint64_t time_ns)
{
	struct pi_itt *itt = state;

	while (itt->applied < itt->loads.count &&
	       itt->loads.items[itt->applied].time_ns <= time_ns) {
		struct pi_code_load *load = &itt->loads.items[itt->applied++];
		struct pi_target *target =
			pi_map_get(&itt->recording->targets, (uint64_t)load->pid);
		if (target)
			pi_process_name_code(target->process, load->address, load->size,
					     load->name);
		free(load->name);
	}
}

static void end_round(void *state)
{
	struct pi_itt *itt = state;

	advance(itt, UINT64_MAX);
	itt->loads.count = itt->applied = 0;
	itt->recording->renames_code = false;
}

/* Makes the command use our collector. */
static int set_environment(void *state, struct pi_err *err)
{
	const struct pi_recording *recording = ((struct pi_itt *)state)->recording;
	const struct pi_plan *plan = &recording->plan;
	char library[PATH_MAX], text[80];
	int rc = pi_preload_find_library(PI_LIBRARY_NAME, library, err);

	if (rc < 0)
		return rc;
	snprintf(text, sizeof(text), "%x,%" PRIx64 ",%" PRIx64 ",%x", PI_JOURNAL_PROTOCOL,
		 recording->settings.socket, recording->settings.token,
		 pi_plan_users_of(plan, NULL) < plan->count);
	if (setenv(PI_JOURNAL_VARIABLE, text, 1) < 0 ||
	    setenv("INTEL_LIBITTNOTIFY64", library, 1) < 0 ||
	    setenv("INTEL_JIT_PROFILER64", library, 1) < 0 ||
	    (plan->itt_sync && setenv("INTEL_ITTNOTIFY_GROUPS", "all", 1) < 0))
		return pi_fail(err, ENOMEM, "out of memory");
	return 0;
}

static int open_itt(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct pi_itt *itt = *state = calloc(1, sizeof(*itt));

	if (!itt)
		return pi_fail(err, ENOMEM, "out of memory");
	itt->recording = recording;
	return 0;
}

static void close_itt(void *state)
{
	end_round(state);
	free(((struct pi_itt *)state)->loads.items);
	free(state);
}

static const struct pi_source_ops ops = {
	.open = open_itt,
	.close = close_itt,
	.set_environment = set_environment,
	.drain = drain,
	.advance = advance,
	.end_round = end_round,
};

const struct pi_event_source pi_itt_source = {
	.name = PI_ITT_EVENT,
	.summary = "the tasks and counters that a program describes",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_TASKS,
	.needs = PI_NEEDS_COMMAND,
	.ops = &ops,
};
