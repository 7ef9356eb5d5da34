#include "sys/memory.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "sys/task.h"

/* A call costs as much as copying some 8 KB, and what we follow tends to lie close together. */
#define BLOCK ((size_t)2048)
#define BLOCK_BITS 8

#define MOST_PREFETCHED 96

struct tag {
	uint64_t address;
	uint32_t round;
};

struct pi_memory_cache {
	struct tag tags[1 << BLOCK_BITS];
	uint8_t blocks[1 << BLOCK_BITS][BLOCK];
};

void pi_memory_release(struct pi_memory *memory)
{
	free(pi_take(memory->cache));
}

bool pi_memory_find_other_task(struct pi_memory *memory)
{
	pid_t tid = memory->has_ended ? 0 : pi_live_thread(memory->pid);

	memory->has_ended = tid == 0;
	if (tid == 0 || tid == pi_memory_task(memory))
		return false;
	memory->tid = tid;
	if (memory->error == ESRCH)
		memory->error = 0;
	return true;
}

size_t pi_memory_gather(struct pi_memory *memory, const struct iovec *ranges, size_t count,
			void *to, size_t size)
{
	ssize_t got;
	int error;

	do {
		got = process_vm_readv(pi_memory_task(memory), &(struct iovec){ to, size }, 1,
				       ranges, count, 0);
		error = got < 0 ? errno : 0;
	} while (error == ESRCH && pi_memory_find_other_task(memory));

	/* The end of the process must not hide that it was never readable. */
	if (error && error != EFAULT && memory->error != EPERM)
		memory->error = error;
	return got < 0 ? 0 : (size_t)got;
}

static bool read_directly(struct pi_memory *memory, uint64_t address, void *to, size_t size)
{
	return pi_memory_gather(memory, &(struct iovec){ (void *)address, size }, 1, to, size) ==
	       size;
}

static size_t slot_of(uint64_t address)
{
	return address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - BLOCK_BITS);
}

static bool holds(const struct pi_memory *memory, uint64_t address)
{
	const struct tag *tag = &memory->cache->tags[slot_of(address)];

	return tag->address == address && tag->round == memory->round;
}

static bool has_cache(struct pi_memory *memory)
{
	return memory->cache || (memory->cache = calloc(1, sizeof(*memory->cache)));
}

static const uint8_t *block_at(struct pi_memory *memory, uint64_t address, bool is_code)
{
	size_t slot = slot_of(address);

	if (address == 0 || !has_cache(memory))
		return NULL;

	struct tag *tag = &memory->cache->tags[slot];
	uint8_t *block = memory->cache->blocks[slot];
	if (holds(memory, address))
		return block;
	/* A block lies within a page, so a read that fails leaves it as it was. */
	if (!read_directly(memory, address, block, BLOCK))
		return is_code && memory->error == ESRCH && tag->address == address ? block : NULL;
	*tag = (struct tag){ address, memory->round };
	return block;
}

void pi_memory_prefetch(struct pi_memory *memory, const uint64_t *addresses, size_t count)
{
	struct iovec ours[MOST_PREFETCHED], theirs[MOST_PREFETCHED];
	bool taken[1 << BLOCK_BITS] = { false };
	size_t blocks = 0;

	for (size_t i = 0; i < count && blocks < MOST_PREFETCHED && has_cache(memory); i++) {
		uint64_t address = addresses[i] - addresses[i] % BLOCK;
		size_t slot = slot_of(address);

		if (address != 0 && !taken[slot] && !holds(memory, address)) {
			memory->cache->tags[slot].address = 0;
			ours[blocks] = (struct iovec){ memory->cache->blocks[slot], BLOCK };
			theirs[blocks++] = (struct iovec){ (void *)address, BLOCK };
		}
		taken[slot] = true;
	}

	/* The call stops at the first block that cannot be read. */
	ssize_t got =
		blocks ? process_vm_readv(pi_memory_task(memory), ours, blocks, theirs, blocks, 0)
		       : 0;
	for (size_t i = 0; got > 0 && i < blocks && i < (size_t)got / BLOCK; i++) {
		uint64_t address = (uintptr_t)theirs[i].iov_base;
		memory->cache->tags[slot_of(address)] = (struct tag){ address, memory->round };
	}
}

static bool read_blocks(struct pi_memory *memory, uint64_t address, void *to, size_t size,
			bool is_code)
{
	if (size > BLOCK)
		return read_directly(memory, address, to, size);
	for (uint8_t *at = to; size > 0;) {
		size_t offset = address % BLOCK;
		size_t part = PI_MIN(size, BLOCK - offset);
		const uint8_t *block = block_at(memory, address - offset, is_code);
		if (!block)
			return false;
		at = mempcpy(at, block + offset, part);
		address += part;
		size -= part;
	}
	return true;
}

bool pi_memory_read(struct pi_memory *memory, uint64_t address, void *to, size_t size)
{
	return read_blocks(memory, address, to, size, false);
}

bool pi_memory_read_at_once(struct pi_memory *memory, uint64_t address, void *to, size_t size)
{
	return address % BLOCK + size > BLOCK ? read_directly(memory, address, to, size)
					      : pi_memory_read(memory, address, to, size);
}

bool pi_memory_read_code(struct pi_memory *memory, uint64_t address, void *to, size_t size)
{
	return read_blocks(memory, address, to, size, true);
}

uint64_t pi_memory_number(struct pi_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return pi_memory_read(memory, address, &number, size) ? number : 0;
}

void pi_memory_string(struct pi_memory *memory, uint64_t address, char *to, size_t size)
{
	size_t length = 0;

	while (length + 1 < size) {
		size_t part = PI_MIN(size - 1 - length, BLOCK - (address + length) % BLOCK);
		if (!pi_memory_read(memory, address + length, to + length, part))
			break;
		if (memchr(to + length, '\0', part))
			return;
		length += part;
	}
	to[length] = '\0';
}

bool pi_memory_write(struct pi_memory *memory, uint64_t address, const void *from, size_t size)
{
	struct iovec ours = { (void *)from, size }, theirs = { (void *)address, size };

	pi_memory_forget(memory);
	return process_vm_writev(pi_memory_task(memory), &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}
