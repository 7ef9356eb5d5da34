#include "protocol/swtrace/pool.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sys/runtime_dir.h"

_Static_assert(sizeof(struct pi_block) == PI_BLOCK_SIZE, "blocks share no page");
_Static_assert(sizeof(struct pi_pool_header) <= PI_BLOCK_SIZE, "the header fits");

int pi_hook_pool_create(int dir, uint64_t generation, uint32_t blocks, struct pi_err *err)
{
	size_t size = pi_hook_pool_bytes(&(struct pi_hook_pool){ .count = blocks });
	char name[PI_NUMBERED_NAME_SIZE];

	pi_numbered_name(name, PI_SWTRACE_POOL_PREFIX, generation);
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(dir, name, O_RDWR | O_CREAT | O_EXCL, err);
	if (fd < 0)
		return fd;

	int rc = pi_runtime_file_reserve(fd, size);
	if (rc == 0)
		return 0;
	unlinkat(dir, name, 0);
	return pi_fail(err, -rc, "make a trace buffer of %zu bytes in the runtime folder: %s", size,
		       strerror(-rc));
}

int pi_hook_pool_map(struct pi_hook_pool *pool, int dir, struct pi_err *err)
{
	char name[PI_NUMBERED_NAME_SIZE];
	struct stat st;

	pi_numbered_name(name, PI_SWTRACE_POOL_PREFIX, pool->generation);
	PI_CLEANUP(pi_close) int fd = pi_runtime_file_open(dir, name, O_RDWR, err);
	if (fd < 0)
		return fd;
	if (fstat(fd, &st) < 0 || st.st_size < 2 * PI_BLOCK_SIZE ||
	    st.st_size / PI_BLOCK_SIZE > UINT32_MAX)
		return err ? pi_fail(err, EBADMSG, "the trace buffer is damaged") : -EBADMSG;

	pool->count = (uint32_t)(st.st_size / PI_BLOCK_SIZE - 1);
	void *base =
		mmap(NULL, pi_hook_pool_bytes(pool), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return err ? pi_fail(err, errno, "map the trace buffer: %m") : -errno;
	pool->header = base;
	pool->blocks = (struct pi_block *)base + 1;
	return 0;
}

void pi_hook_pool_unmap(struct pi_hook_pool *pool)
{
	if (pool->header)
		munmap(pi_take(pool->header), pi_hook_pool_bytes(pool));
}

void pi_hook_pool_discard(const struct pi_hook_pool *pool)
{
	struct pi_pool_header *header = pool->header;
	uint64_t head = header->head;

	header->floor = head;
	header->reusable = head;
	header->overwritten = 0;
	header->streamed_drops = 0;
	for (int i = 0; i < PI_DROP_COUNTERS; i++)
		header->drops[i].count = 0;
}

uint64_t pi_hook_pool_drops(const struct pi_hook_pool *pool)
{
	uint64_t sum = 0;

	for (int i = 0; i < PI_DROP_COUNTERS; i++)
		sum += pool->header->drops[i].count;
	return sum;
}

uint64_t pi_hook_pool_hooks(const struct pi_hook_pool *pool)
{
	uint64_t floor = pool->header->floor, sum = 0;

	for (uint32_t i = 0; i < pool->count; i++) {
		uint64_t state = pool->blocks[i].state;
		sum += pi_state_ticket(state) >= floor ? pi_state_hooks(state) : 0;
	}
	return sum;
}

uint32_t pi_own_pid_space(void)
{
	struct stat st;

	return stat("/proc/self/ns/pid", &st) == 0 ? (uint32_t)st.st_ino : 0;
}

/* In doubt it lives, for it could still write into the block. */
bool pi_block_owner_is_dead(const struct pi_block *block)
{
	pid_t pid = (pid_t)block->owner.pid;

	return pid > 0 && kill(pid, 0) < 0 && errno == ESRCH && block->owner.pid_space != 0 &&
	       block->owner.pid_space == pi_own_pid_space();
}
