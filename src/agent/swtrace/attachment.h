/* attachment.h: the pool that this process writes to, and who it is. Async-signal-safe. */
#ifndef PI_AGENT_SWTRACE_ATTACHMENT_H
#define PI_AGENT_SWTRACE_ATTACHMENT_H

#include "protocol/swtrace/pool.h"

/* NULL, or a pool that stays safe to write to for ever, though perhaps in vain. */
extern const struct pi_hook_pool *_Atomic pi_attached_pool __attribute__((visibility("hidden")));

/* The kernel zeroes this in the child of a fork, however that was made. */
extern union pi_process_identity {
	struct {
		_Alignas(PI_LARGEST_PAGE) _Atomic uint32_t pid; /* 0: ask the kernel */
		uint32_t parent, pid_space;
	};
	char room[PI_LARGEST_PAGE];
} pi_process_identity __attribute__((visibility("hidden")));

/* Returns the pool that the control page names, or -errno. */
PI_MUST_CHECK int pi_attach_pool(const struct pi_hook_pool **pool);

/* Fills in pi_process_identity if need be, and gives the pid. */
uint32_t pi_identify_process(const struct pi_hook_pool *pool);

#endif
