#include "agent/swtrace/attachment.h"

#include <sys/mman.h>

#include "base/cancellation.h"
#include "base/clock.h"
#include "base/ticks.h"

/* For this long, ticks stay within a microsecond of the clock even while NTP slews it. */
#define ANCHOR_LIFE_NS PI_MS

/* More would hold up a process's first hook for too long. */
#define MOST_PREFAULTED ((size_t)64 << 20)

const struct pi_hook_pool *_Atomic pi_attached_pool;
union pi_process_identity pi_process_identity;

/* A fault for each block would cost more than the hooks in it. Before Linux 5.14 it has to. */
static void prefault(const struct pi_hook_pool *pool)
{
	madvise(pool->header, PI_MIN(pi_hook_pool_bytes(pool), MOST_PREFAULTED),
		MADV_POPULATE_WRITE);
}

uint32_t pi_identify_process(const struct pi_hook_pool *pool)
{
	union pi_process_identity *identity = &pi_process_identity;
	uint32_t pid = identity->pid;

	if (pid != 0)
		return pid;
	pid = (uint32_t)getpid();
	identity->parent = (uint32_t)getppid();
	identity->pid_space = pi_own_pid_space();
	if (madvise(identity, sizeof(*identity), MADV_WIPEONFORK) == 0) {
		identity->pid = pid;
		prefault(pool); /* a fork does not copy the page tables of a shared file */
	}
	return pid;
}

/* A thread may be in mid-hook there, so the file goes but the addresses are never used again. */
static void retire(const struct pi_hook_pool *pool)
{
	if (pool)
		(void)mmap(pool->header, pi_hook_pool_bytes(pool), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

static int map_pool(uint64_t generation, struct pi_hook_pool **out)
{
	const struct pi_swtrace_page *page = &pi_swtrace_window.page;
	struct pi_hook_pool pool = { .generation = generation,
				     .wraps = page->wraps,
				     .tick_scale = page->tick_scale };
	PI_NO_CANCELLATION;
	PI_CLEANUP(pi_close) int dir = pi_swtrace_open_dir(NULL);
	int rc = dir < 0 ? dir : pi_hook_pool_map(&pool, dir, NULL);

	if (rc < 0)
		return rc == -ENOENT ? -PI_NOT_INITIALIZED : rc;
	if (pool.tick_scale)
		pool.anchor_life = (ANCHOR_LIFE_NS << PI_TICK_SCALE_SHIFT) / pool.tick_scale;
	*out = mmap(NULL, sizeof(pool), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (*out == MAP_FAILED) {
		pi_hook_pool_unmap(&pool);
		return -ENOMEM;
	}
	**out = pool;
	return 0;
}

int pi_attach_pool(const struct pi_hook_pool **pool)
{
	int rc = pi_swtrace_find_page();

	while (rc == 0) {
		const struct pi_hook_pool *old = pi_attached_pool;
		uint64_t generation = pi_swtrace_window.page.generation;
		struct pi_hook_pool *fresh = NULL;

		*pool = old;
		if (generation == (old ? old->generation : 0))
			return old ? 0 : -PI_NOT_INITIALIZED;
		rc = generation ? map_pool(generation, &fresh) : 0;
		if (rc < 0)
			break;
		if (atomic_compare_exchange_strong(&pi_attached_pool, &old, fresh)) {
			retire(old);
			if (fresh && pi_process_identity.pid != 0)
				prefault(fresh);
		} else if (fresh) {
			pi_hook_pool_unmap(fresh);
			munmap(fresh, sizeof(*fresh));
		}
	}
	return rc;
}
