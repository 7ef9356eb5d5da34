#include "agent/sampler/frozen.h"

#include <pthread.h>

#include "agent/sampler/agent.h"
#include "base/util.h"

/* The return address and the frame pointer of a chunk's top frame lie below its `sp`. */
#define WORDS_BELOW_SP 2

/* The JVM's object for this thread, as it was last read. */
static PI_THREAD_LOCAL struct {
	const char *object;
	bool runs_java;
	uint32_t tid;
} self;

/* The start of a ContinuationEntry, whose fields are in none of the JVM's tables. */
struct entry {
	uint64_t for_cpu, parent, continuation, chunk;
	int32_t flags, argument_words;
};

struct reference {
	uint64_t address;
	bool current; /* the collector vouches that the object has not moved */
};

static bool gather(const struct iovec *ranges, size_t count, void *to, size_t size)
{
	struct iovec local = { to, size };

	return pi_syscall(SYS_process_vm_readv, self.tid, &local, 1, ranges, count, 0) ==
	       (long)size;
}

static bool fetch(uint64_t address, void *to, size_t size)
{
	return gather(&(struct iovec){ (void *)address, size }, 1, to, size);
}

/* The JVM clears the key before it frees the object, so one that was checked can be read. */
static uint64_t mounted_entry(const struct pi_continuation_offsets *offsets, uint32_t tid)
{
	const char *object = pthread_getspecific(offsets->thread_key);

	self.tid = tid;
	if (object != self.object) {
		uint64_t vtable = 0;
		self.object = object;
		self.runs_java = fetch((uintptr_t)object, &vtable, sizeof(vtable)) &&
				 vtable == offsets->thread_vtable;
	}
	return self.runs_java ? *(const volatile uint64_t *)(object + offsets->thread_entry) : 0;
}

static size_t reference_size(const struct pi_continuation_offsets *offsets)
{
	return offsets->form == PI_REFERENCE_NARROW ? sizeof(uint32_t) : sizeof(uint64_t);
}

static struct reference decode(const struct pi_continuation_offsets *offsets, uint64_t raw,
			       uint64_t stale_colours)
{
	struct reference reference = { raw, stale_colours && !(raw & stale_colours) };

	if (offsets->form == PI_REFERENCE_NARROW && raw)
		reference.address = offsets->narrow_base + (raw << offsets->narrow_shift);
	else if (offsets->form == PI_REFERENCE_SHIFTED)
		reference.address = pi_unshift_reference(raw);
	return reference;
}

static uint64_t field(const uint8_t *header, uint32_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset <= PI_LARGEST_CHUNK_HEADER - size)
		pi_cpu_copy(&value, header + offset, size);
	return value;
}

/* False if the chunk makes no sense, or is one too many. */
static bool add_chunk(const struct pi_continuation_offsets *offsets, uint64_t chunk,
		      const uint8_t *header, size_t room, struct pi_frozen_plan *plan)
{
	uint64_t sp = field(header, offsets->chunk_sp, 4);
	uint64_t bottom = field(header, offsets->chunk_bottom, 4);

	if (sp == bottom)
		return true;
	if (sp < WORDS_BELOW_SP || sp > bottom || bottom > field(header, offsets->chunk_size, 4))
		return false;

	uint64_t first = sp - WORDS_BELOW_SP;
	size_t size = 8 * (bottom - first);
	if (plan->size + sizeof(uint64_t) + size > room)
		return false;
	plan->frames[plan->chunks++] =
		(struct iovec){ (void *)(chunk + offsets->chunk_frames + 8 * first), size };
	plan->size += sizeof(uint64_t) + size;
	return true;
}

static bool same_object(const struct pi_continuation_offsets *offsets, uint64_t a, uint64_t b)
{
	return ((a ^ b) & offsets->identity_mask) == 0;
}

/* True if it got to the last one. */
static bool find_chunks(const struct pi_continuation_offsets *offsets, uint64_t continuation,
			size_t room, struct pi_frozen_plan *plan)
{
	size_t width = reference_size(offsets);
	uint64_t raw = 0, stale = 0, last_owner = continuation;
	uint8_t header[PI_LARGEST_CHUNK_HEADER] = { 0 };

	if (!fetch(continuation + offsets->tail, &raw, width) ||
	    (offsets->stale_colours && !fetch(offsets->stale_colours, &stale, sizeof(stale))))
		return false;

	struct reference chunk = decode(offsets, raw, stale);
	for (int i = 0; chunk.address && i < PI_MAX_CHUNKS; i++) {
		if (!fetch(chunk.address, header, PI_MIN(offsets->chunk_frames, sizeof(header))))
			return false;
		/* What a move left behind still serves, but not what has taken its place. The owner
		 * tells them apart, which the chunks may know by its own address before a move. */
		uint64_t owner =
			decode(offsets, field(header, offsets->chunk_owner, width), 0).address;
		if (!chunk.current && !same_object(offsets, owner, continuation) &&
		    !same_object(offsets, owner, last_owner))
			return false;
		if (!add_chunk(offsets, chunk.address, header, room, plan))
			return false;
		last_owner = owner;
		chunk = decode(offsets, field(header, offsets->chunk_parent, width), stale);
	}
	return !chunk.address;
}

void pi_frozen_find(struct pi_frozen_plan *plan, uint32_t tid, size_t room)
{
	const struct pi_continuation_offsets *offsets = &pi_agent.pool->offsets;

	plan->size = plan->chunks = 0;
	plan->whole = false;
	plan->entry = 0;
	/* Acquire: the recorder writes the offsets first, and only once. */
	if (!atomic_load_explicit(&pi_agent.pool->has_offsets, memory_order_acquire))
		return;

	uint64_t entry_pc = *(const volatile uint64_t *)offsets->entry_pc_variable;
	if (entry_pc)
		plan->entry = mounted_entry(offsets, tid);
	if (!plan->entry)
		return;

	/* The entry is in a frame of this thread. Mostly, all frames are thawed and return to
	 * it. */
	const struct entry *entry = (const struct entry *)plan->entry;
	if (entry->argument_words != 0 || ((const uint64_t *)entry)[-1] != entry_pc)
		plan->whole = find_chunks(offsets, entry->continuation, room, plan);
}

void pi_frozen_copy(const struct pi_frozen_plan *plan, struct pi_pool_sample *sample, uint8_t *to)
{
	size_t sizes = plan->chunks * sizeof(uint64_t);

	sample->frozen = (struct pi_pool_frozen){ .entry = plan->entry };
	if (plan->chunks == 0 ||
	    !gather(plan->frames, plan->chunks, to + sizes, plan->size - sizes))
		return;
	for (uint32_t i = 0; i < plan->chunks; i++)
		pi_cpu_copy(to + i * sizeof(uint64_t), &plan->frames[i].iov_len, sizeof(uint64_t));
	sample->frozen = (struct pi_pool_frozen){ plan->entry, (uint32_t)plan->size, plan->chunks,
						  plan->whole };
}
