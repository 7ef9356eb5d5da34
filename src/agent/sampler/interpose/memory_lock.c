/* Keeps our pool from making mlockall() fail: it alone is larger than the usual limit. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/interpose/stack_pool.h"
#include "agent/sampler/libc.h"
#include "sys/maps.h"

/* mlock() also fails for a guard page, so a call that brings no page in tests the limit. */
static bool lock_range(uintptr_t start, uintptr_t end, int flags)
{
	bool in_pool = start - (uintptr_t)pi_agent.pool < PI_POOL_SIZE ||
		       (pi_agent.journal && start == (uintptr_t)pi_agent.journal);

	if (in_pool || (intptr_t)start < 0)
		return true;
	if (pi_syscall(SYS_mlock2, start, end - start, MLOCK_ONFAULT) < 0)
		return false;
	if (!(flags & MCL_ONFAULT))
		pi_syscall(SYS_mlock, start, end - start);
	return true;
}

static bool lock_mappings(long fd, int flags)
{
	struct pi_maps maps = { .fd = (int)fd, .read = pi_raw_read };

	for (struct pi_mapping_info mapping; pi_maps_next(&maps, &mapping);)
		if (!lock_range(mapping.start, mapping.end, flags))
			return false;
	return !maps.failed;
}

PI_EXPORT int mlockall(int flags)
{
	int saved_errno = errno;

	if (flags & MCL_FUTURE)
		pi_stack_pool_stay_unlocked();
	if (pi_libc()->mlockall(flags) == 0)
		return 0;
	if (errno != ENOMEM || !pi_agent.pool || pi_agent.sandboxed)
		return -1;

	long maps = pi_syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	if (maps < 0)
		return -1;
	bool locked = lock_mappings(maps, flags) &&
		      (!(flags & MCL_FUTURE) || pi_libc()->mlockall(flags & ~MCL_CURRENT) == 0);
	pi_syscall(SYS_close, maps);
	if (!locked)
		pi_syscall(SYS_munlockall);
	errno = locked ? saved_errno : ENOMEM;
	return locked ? 0 : -1;
}
