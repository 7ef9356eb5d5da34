/* memory.h: reads a live process through calls that fail instead of faulting. */
#ifndef PI_SYS_MEMORY_H
#define PI_SYS_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* A process's memory. Set the pid in a zeroed struct. */
struct pi_memory {
	pid_t pid;
	pid_t tid; /* the thread through which it is read, once the first thread has ended */
	int error; /* ESRCH or EPERM once the whole process was unreadable */
	bool has_ended;
	uint32_t round;
	struct pi_memory_cache *cache;
};

/* The id under which /proc shows the process's mappings and files. */
static inline pid_t pi_memory_task(const struct pi_memory *memory)
{
	return memory->tid ?: memory->pid;
}

/* Switches to another thread after that one has ended. Returns false if the whole process has. */
bool pi_memory_find_other_task(struct pi_memory *memory);

void pi_memory_release(struct pi_memory *memory);

/* Empties the cache, from whose blocks small reads are served. */
static inline void pi_memory_forget(struct pi_memory *memory)
{
	memory->round++;
}

bool pi_memory_read(struct pi_memory *memory, uint64_t address, void *to, size_t size);

/* Never joins cached parts, which may be from different moments. */
bool pi_memory_read_at_once(struct pi_memory *memory, uint64_t address, void *to, size_t size);

/* Samples are unwound some time after they were taken. Code seldom changes, so once the process has
 * ended this gives it as it was last read. */
bool pi_memory_read_code(struct pi_memory *memory, uint64_t address, void *to, size_t size);

/* Brings what lies around these addresses into the cache, in one call. It skips any that are 0. */
void pi_memory_prefetch(struct pi_memory *memory, const uint64_t *addresses, size_t count);

/* A number of 1 to 8 bytes, or 0 if it cannot be read. */
uint64_t pi_memory_number(struct pi_memory *memory, uint64_t address, size_t size);

static inline uint64_t pi_memory_word(struct pi_memory *memory, uint64_t address)
{
	return pi_memory_number(memory, address, sizeof(uint64_t));
}

/* A C string, cut to fit; "" if it cannot be read. */
void pi_memory_string(struct pi_memory *memory, uint64_t address, char *to, size_t size);

/* Reads several ranges into one buffer, in one call and past the cache. Returns the bytes read. */
size_t pi_memory_gather(struct pi_memory *memory, const struct iovec *ranges, size_t count,
			void *to, size_t size);

/* Writes only to memory that the process itself may write. */
bool pi_memory_write(struct pi_memory *memory, uint64_t address, const void *from, size_t size);

#endif
