#include "record/sources/cpu/live_stack.h"

#include "record/core/targets.h"
#include "sys/procfs.h"

#define FIRST_SNAPSHOT ((size_t)128 << 10)
#define LARGEST_SNAPSHOT ((size_t)8 << 20)
#define ALL_SNAPSHOTS ((size_t)24 << 20)
#define SNAPSHOTS_A_ROUND 6

/* This much of the end of the kernel's copy must be unchanged, if frames are smaller than that. */
#define OVERLAP ((size_t)8 << 10)

/* A callee keeps its return address below its caller's frame; interpreted locals lie between. */
#define BELOW_FRAME ((size_t)4 << 10)

/* How far a handler's stack pointer may move on its signal stack. */
#define SIGNAL_STACK ((uint64_t)256 << 10)

/* After two snapshots have disagreed, this many rounds must agree again. */
#define PROBATION 32

/* Two snapshots may agree by chance, and on a busy machine a thread's first rounds come slowly. */
#define TENTATIVE_ROUNDS 16

#define IDLE_NS (2 * PI_SECOND)

struct snapshot {
	uint64_t time_ns, address;
	PI_VECTOR(uint8_t) bytes;
};

/* Where the stack pointer was at a sample, or while the thread was blocked. */
struct seen_sp {
	uint64_t time_ns, sp;
};

struct thread {
	uint32_t pid, tid;
	const struct pi_process *process; /* changes with exec */
	struct snapshot before, after;
	PI_VECTOR(struct seen_sp) seen_sps; /* since the earlier snapshot */
	size_t size;			    /* to read */
	uint64_t round_ns;		    /* of the later snapshot */
	unsigned snapshots;		    /* taken in that round */
	uint64_t first_ns, rounds;
	bool is_trusted; /* its callers are no longer tentative */
	bool agreed;	 /* in this round */
	bool is_blind;	 /* a stack pointer could not be kept */
};

/* A sample, and where its walk ended. */
struct cut {
	const struct pi_perf_record *sample;
	const struct pi_unwound *unwound;
	uint64_t sp;
	bool on_other_stack; /* the kernel copied a signal stack */
};

static void free_thread(struct pi_live_stacks *stacks, struct thread *thread)
{
	stacks->bytes -= thread->before.bytes.capacity + thread->after.bytes.capacity;
	free(thread->before.bytes.items);
	free(thread->after.bytes.items);
	free(thread->seen_sps.items);
	free(thread);
}

void pi_live_stacks_release(struct pi_live_stacks *stacks)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stacks->threads, slot));)
		free_thread(stacks, slot->pointer);
	pi_map_clear(&stacks->threads);
	pi_map_clear(&stacks->probations);
	pi_tentative_release(&stacks->tentative);
	free(stacks->callers[0].items);
	free(stacks->callers[1].items);
}

static struct thread *thread_of(struct pi_live_stacks *stacks, const struct pi_target *target,
				uint32_t tid)
{
	const struct pi_process *process = target->process;
	struct pi_map_slot *slot = pi_map_put(&stacks->threads, tid);
	struct thread *thread = slot ? slot->pointer : NULL;

	if (!slot || (thread && thread->process == process))
		return thread;
	if (thread)
		free_thread(stacks, thread);
	slot->pointer = thread = malloc(sizeof(*thread));
	if (thread)
		*thread = (struct thread){ .pid = (uint32_t)target->pid,
					   .tid = tid,
					   .process = process,
					   .size = FIRST_SNAPSHOT,
					   .first_ns = pi_now() };
	else
		pi_map_remove(&stacks->threads, tid);
	return thread;
}

static void note_sp(struct thread *thread, uint64_t time_ns, uint64_t sp)
{
	thread->is_blind |= !pi_vector_push(&thread->seen_sps, (struct seen_sp){ time_ns, sp });
}

static void note_sp_of(void *context, const struct pi_perf_record *record)
{
	struct thread *thread = context;

	if (record->type == PI_PERF_SAMPLE && record->tid == thread->tid &&
	    record->sample.regs.known)
		note_sp(thread, record->time_ns, record->sample.regs.r[PI_SP]);
}

static void begin_round(struct pi_live_stacks *stacks, struct thread *thread)
{
	size_t kept = 0;

	PI_SWAP(thread->before, thread->after);
	thread->after.bytes.count = 0;
	thread->round_ns = stacks->recording->round_ns;
	thread->rounds++;
	thread->snapshots = 0;
	for (size_t i = 0; i < thread->seen_sps.count; i++)
		if (thread->seen_sps.items[i].time_ns >= thread->before.time_ns)
			thread->seen_sps.items[kept++] = thread->seen_sps.items[i];
	thread->seen_sps.count = kept;
	pi_recorder_visit_round(stacks->recording->recorder, note_sp_of, thread);
}

/* Reading a page that was never touched maps zeros there, which lets the kernel's copies pass. */
static bool read_stack(struct pi_live_stacks *stacks, struct pi_target *target,
		       struct thread *thread, uint64_t address)
{
	struct snapshot *snapshot = &thread->after;
	size_t had = snapshot->bytes.capacity;
	struct pi_regs regs;

	if (thread->snapshots == SNAPSHOTS_A_ROUND ||
	    (thread->size > had && stacks->bytes + thread->size > ALL_SNAPSHOTS) ||
	    !pi_vector_reserve(&snapshot->bytes, thread->size))
		return false;
	stacks->bytes += snapshot->bytes.capacity - had;
	thread->snapshots++;
	snapshot->address = address;
	snapshot->bytes.count = pi_memory_gather(&target->process->memory,
						 &(struct iovec){ (void *)address, thread->size },
						 1, snapshot->bytes.items, thread->size);
	bool is_blocked = pi_task_blocked_regs(target->pid, (pid_t)thread->tid, &regs) == 0;
	snapshot->time_ns = pi_now();
	if (is_blocked)
		note_sp(thread, snapshot->time_ns, regs.r[PI_SP]);
	pi_perf_pump_look_ahead(stacks->recording->perf.pump, note_sp_of, thread);
	return snapshot->bytes.count > 0;
}

static bool stayed_below(const struct thread *thread, const struct cut *cut,
			 const struct snapshot *snapshot)
{
	uint64_t from = PI_MIN(snapshot->time_ns, cut->sample->time_ns);
	uint64_t until = PI_MAX(snapshot->time_ns, cut->sample->time_ns);
	uint64_t copied = cut->sample->sample.stack.pieces[0].address;

	for (size_t i = 0; i < thread->seen_sps.count; i++) {
		const struct seen_sp *seen = &thread->seen_sps.items[i];
		bool left = cut->on_other_stack
				    ? seen->sp - (copied - SIGNAL_STACK) > 2 * SIGNAL_STACK
				    : cut->sp - seen->sp > LARGEST_SNAPSHOT;
		if (left && seen->time_ns >= from && seen->time_ns <= until)
			return false;
	}
	return !thread->is_blind;
}

/* Returns NULL unless the snapshot has all of that range. */
static const uint8_t *bytes_at(const struct snapshot *snapshot, uint64_t address, size_t size)
{
	uint64_t offset = address - snapshot->address;

	return offset < snapshot->bytes.count && size <= snapshot->bytes.count - offset
		       ? snapshot->bytes.items + offset
		       : NULL;
}

/* The part of the kernel's copy that a snapshot must repeat: none if it ends in a large buffer. */
static size_t overlap_of(const struct cut *cut)
{
	const struct pi_stack_piece *copy = cut->sample->sample.stack.pieces;

	return copy->size > 2 * OVERLAP && copy->address + copy->size - cut->sp < OVERLAP / 2
		       ? OVERLAP
		       : 0;
}

static uint64_t lowest_needed(const struct cut *cut)
{
	const struct pi_stack_piece *copy = cut->sample->sample.stack.pieces;

	if (cut->on_other_stack)
		return cut->sp;
	return PI_MAX(PI_MIN(cut->sp - BELOW_FRAME, copy->address + copy->size - overlap_of(cut)),
		      copy->address);
}

static bool counts_for(const struct thread *thread, const struct cut *cut,
		       const struct snapshot *snapshot)
{
	const struct pi_stack_piece *copy = cut->sample->sample.stack.pieces;
	size_t overlap = overlap_of(cut);
	const uint8_t *end = bytes_at(snapshot, copy->address + copy->size - overlap, overlap);

	return bytes_at(snapshot, lowest_needed(cut), 1) && stayed_below(thread, cut, snapshot) &&
	       (overlap == 0 ||
		(end && memcmp(end, copy->bytes + copy->size - overlap, overlap) == 0));
}

static struct pi_unwound walk_in(struct pi_process *process, const struct cut *cut,
				 const struct snapshot *snapshot, pi_frame_list *callers)
{
	struct pi_stack stack = { .pieces = { { snapshot->address, snapshot->bytes.count,
						snapshot->bytes.items } } };

	callers->count = 0;
	return pi_unwind_further(process, cut->unwound, &stack, callers);
}

/* We do not know where the stack ends, so we read more only if the walk needs it. */
static bool walk_after(struct pi_live_stacks *stacks, struct pi_target *target,
		       struct thread *thread, const struct cut *cut, uint64_t *top)
{
	const struct snapshot *snapshot = &thread->after;
	uint64_t from = cut->on_other_stack ? cut->sp : cut->sample->sample.stack.pieces[0].address;

	if (!bytes_at(snapshot, lowest_needed(cut), 1) && !read_stack(stacks, target, thread, from))
		return false;
	while (counts_for(thread, cut, snapshot)) {
		struct pi_unwound walked = walk_in(target->process, cut, snapshot, stacks->callers);
		*top = walked.last.r[PI_SP];
		if (walked.status != PI_STACK_TRUNCATED)
			return walked.status == PI_STACK_WHOLE;
		/* Java's frames are small, so a walk that ends far inside lacks those in the
		 * heap. */
		if (snapshot->bytes.count < thread->size || thread->size == LARGEST_SNAPSHOT ||
		    (snapshot->address + snapshot->bytes.count - *top > FIRST_SNAPSHOT / 2 &&
		     pi_process_is_runtime_code(target->process, walked.last.r[PI_PC])))
			return false;
		thread->size = PI_MIN(4 * thread->size, LARGEST_SNAPSHOT);
		if (!read_stack(stacks, target, thread, snapshot->address))
			return false;
	}
	return false;
}

static bool same_bytes(const struct thread *thread, uint64_t from, uint64_t to)
{
	const uint8_t *before = bytes_at(&thread->before, from, to - from);
	const uint8_t *after = bytes_at(&thread->after, from, to - from);

	return before && after && memcmp(before, after, to - from) == 0;
}

void pi_live_stacks_distrust(struct pi_live_stacks *stacks, uint32_t pid)
{
	struct pi_map_slot *slot = pi_map_put(&stacks->probations, pid);

	if (slot)
		slot->number = PROBATION;
	pi_tentative_refute(&stacks->tentative, pid);
}

/* Returns the callers beyond the cut, or NULL. */
static const pi_frame_list *find_callers(struct pi_live_stacks *stacks, struct pi_target *target,
					 struct thread *thread, const struct cut *cut)
{
	pi_frame_list *after = &stacks->callers[0], *before = after + 1;
	uint64_t top = 0;
	bool has_after = walk_after(stacks, target, thread, cut, &top);

	if (!counts_for(thread, cut, &thread->before))
		return has_after ? after : NULL;
	if (!has_after || !same_bytes(thread, cut->sp, top)) {
		if (walk_in(target->process, cut, &thread->before, before).status != PI_STACK_WHOLE)
			return has_after ? after : NULL;
		if (!has_after)
			return before;
		if (before->count != after->count ||
		    memcmp(before->items, after->items, after->count * sizeof(*after->items)) !=
			    0) {
			pi_live_stacks_distrust(stacks, thread->pid);
			return NULL;
		}
	}
	thread->agreed = true;
	return after;
}

/* Go's runtime switches stacks in ways that no snapshot follows. */
static bool is_in_go(struct pi_process *process, uint64_t pc)
{
	const struct pi_mapping *mapping = pi_process_mapping_at(process, pc);

	return mapping && mapping->module && mapping->module->elf &&
	       pi_elf_is_go(mapping->module->elf);
}

enum pi_callers pi_live_stack_finish(struct pi_live_stacks *stacks, struct pi_target *target,
				     const struct pi_perf_record *sample,
				     const struct pi_unwound *unwound)
{
	const struct pi_stack_piece *copy = sample->sample.stack.pieces;
	pi_frame_list *frames = &stacks->recording->frames;
	struct cut cut = { sample, unwound, unwound->last.r[PI_SP], false };

	cut.on_other_stack = cut.sp - copy->address > copy->size;
	if (is_in_go(target->process, unwound->last.r[PI_PC]))
		return PI_CALLERS_UNKNOWN;

	struct thread *thread = thread_of(stacks, target, sample->tid);
	if (!thread)
		return PI_CALLERS_UNKNOWN;
	if (thread->round_ns != stacks->recording->round_ns)
		begin_round(stacks, thread);

	const pi_frame_list *callers = find_callers(stacks, target, thread, &cut);
	size_t depth = unwound->depth + (callers ? callers->count : 0);
	if (!callers || pi_map_find(&stacks->probations, sample->pid) || depth > PI_MAX_DEPTH ||
	    !pi_vector_reserve(frames, depth))
		return PI_CALLERS_UNKNOWN;
	memcpy(frames->items + unwound->depth, callers->items,
	       callers->count * sizeof(*frames->items));
	frames->count = depth;
	return thread->is_trusted ? PI_CALLERS_FOUND : PI_CALLERS_TENTATIVE;
}

/* Returns false once the thread is to be forgotten. */
static bool end_round(struct pi_live_stacks *stacks, struct thread *thread)
{
	struct pi_map *probations = &stacks->probations;
	struct pi_map_slot *probation =
		thread->agreed ? pi_map_find(probations, thread->pid) : NULL;

	if (probation && --probation->number == 0)
		pi_map_remove(probations, thread->pid);
	thread->agreed = false;
	/* A later change of callers, as at the thread's end, says nothing against those held. */
	if (!thread->is_trusted && thread->rounds >= TENTATIVE_ROUNDS &&
	    stacks->recording->round_ns > thread->first_ns + PI_TENTATIVE_NS) {
		thread->is_trusted = true;
		pi_tentative_settle(&stacks->tentative, thread->tid);
	}
	if (thread->round_ns != stacks->recording->round_ns)
		pi_recorder_visit_round(stacks->recording->recorder, note_sp_of, thread);
	return stacks->recording->round_ns - thread->round_ns < IDLE_NS;
}

void pi_live_stacks_end_round(struct pi_live_stacks *stacks)
{
	pi_pid_list idle = { 0 };

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&stacks->threads, slot));)
		if (!end_round(stacks, slot->pointer) && pi_vector_push(&idle, (pid_t)slot->key))
			free_thread(stacks, slot->pointer);
	for (size_t i = 0; i < idle.count; i++)
		pi_map_remove(&stacks->threads, (uint64_t)idle.items[i]);
	free(idle.items);
	if (stacks->threads.count == 0)
		pi_map_clear(&stacks->probations);
}
