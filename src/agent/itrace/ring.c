#include "agent/itrace/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/drain_wait.h"

/* The pause between checks that the recorder is still alive. */
static const struct timespec nap = { .tv_nsec = 20000000 };

static struct pi_itrace_slot *claim_slot(struct pi_itrace_pool *pool)
{
	for (uint32_t i = 0; i < pool->slot_count && i < PI_ITRACE_SLOTS; i++) {
		uint32_t expected = PI_SLOT_FREE;
		if (!atomic_compare_exchange_strong(&pool->slots[i].state, &expected,
						    PI_SLOT_CLAIMED))
			continue;
		for (uint32_t used = pool->slots_used; used <= i;)
			if (atomic_compare_exchange_weak(&pool->slots_used, &used, i + 1))
				break;
		return &pool->slots[i];
	}
	return NULL;
}

bool pi_ring_open(struct pi_translated_thread *thread, struct pi_itrace_pool *pool, uint64_t image)
{
	struct pi_itrace_slot *slot = claim_slot(pool);

	if (!slot)
		return false;
	/* With an old size of 0 this maps the same page a second time. */
	if (pi_syscall(SYS_mremap, slot, 0, sizeof(*slot), MREMAP_MAYMOVE | MREMAP_FIXED,
		       thread->slot) < 0) {
		slot->state = PI_SLOT_FREE;
		return false;
	}
	thread->ring = pool->rings[slot - pool->slots];
	slot->cursor = slot->ring = (uintptr_t)thread->ring;
	slot->tail = 0;
	slot->image = image;
	slot->pid = (int32_t)pi_syscall(SYS_getpid);
	slot->tid = (int32_t)pi_syscall(SYS_gettid);
	slot->state = PI_SLOT_LIVE;
	return true;
}

static void ring_bell(struct pi_itrace_pool *pool)
{
	pool->bell++;
	if (pool->recorder_sleeps)
		pi_syscall(SYS_futex, &pool->bell, FUTEX_WAKE, 1);
}

void pi_ring_close(struct pi_translated_thread *thread)
{
	pi_ring_wait_for_recorder(thread);
	thread->slot->state = PI_SLOT_ENDED;
	/* The view would keep the whole pool in memory. */
	pi_syscall(SYS_mmap, thread->slot, sizeof(*thread->slot), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void advance(struct pi_translated_thread *thread, uint64_t cursor)
{
	/* Release: the recorder reads the words up to the cursor. */
	atomic_store_explicit(&thread->slot->cursor, cursor, memory_order_release);
}

void pi_ring_prepare(struct pi_translated_thread *thread)
{
	struct pi_itrace_pool *pool = thread->trace->pool;
	struct pi_itrace_slot *slot = thread->slot;

	if (slot->cursor % PI_RING_CHUNK != 0)
		return;

	size_t head = (slot->cursor - (uintptr_t)thread->ring) % PI_RING_BYTES;
	while (!pi_itrace_is_stopped(pool)) {
		uint32_t tail = slot->tail;
		size_t used = (head - tail) % PI_RING_BYTES;
		if (used >= PI_RING_BYTES / 4)
			ring_bell(pool);
		/* A full ring would look empty. */
		if (used < PI_RING_BYTES - PI_RING_CHUNK)
			break;
		pi_syscall(SYS_futex, &slot->tail, FUTEX_WAIT, tail, &nap);
	}
	*(uint32_t *)(thread->ring + head) = PI_WORD_FILLER;
	advance(thread, (uintptr_t)thread->ring + head + sizeof(uint32_t));
}

/* Keeps the words within one chunk. */
static void put_words(struct pi_translated_thread *thread, const uint32_t *words, size_t count)
{
	size_t size = count * sizeof(*words);
	uint64_t cursor = thread->slot->cursor;
	size_t left = -cursor % PI_RING_CHUNK;

	if (left < size) {
		memset(pi_pointer(cursor), PI_WORD_FILLER, left);
		advance(thread, cursor + left);
		pi_ring_prepare(thread);
		cursor = thread->slot->cursor;
	}
	memcpy(pi_pointer(cursor), words, size);
	advance(thread, cursor + size);
}

void pi_ring_put(struct pi_translated_thread *thread, uint32_t word)
{
	put_words(thread, &word, 1);
}

void pi_ring_define(struct pi_translated_thread *thread, uint32_t number, uint64_t address,
		    const uint8_t *bytes, uint32_t size)
{
	uint32_t words[4 + PI_MAX_BLOCK_BYTES / 4 + 1] = { PI_WORD_DEFINE + size, number,
							   (uint32_t)address,
							   (uint32_t)(address >> 32) };

	memcpy(words + 4, bytes, size);
	put_words(thread, words, 4 + (size + 3) / 4);
}

static bool wake_recorder(void *pool)
{
	ring_bell(pool);
	return !pi_itrace_is_stopped(pool);
}

void pi_ring_wait_for_recorder(struct pi_translated_thread *thread)
{
	pi_drain_and_wait(&thread->trace->pool->drains, wake_recorder, thread->trace->pool);
}
