/* windows.h: stretches of time, by thread. A zeroed set is empty. */
#ifndef PI_READ_QUERY_WINDOWS_H
#define PI_READ_QUERY_WINDOWS_H

#include "base/map.h"
#include "base/vector.h"

struct pi_window {
	uint64_t start_ns, end_ns; /* the end is excluded */
};

struct pi_windows {
	struct pi_map by_thread;
	size_t count;
};

/* False when memory is out, or there are 67 million. */
bool pi_windows_add(struct pi_windows *windows, uint32_t pid, uint32_t tid,
		    struct pi_window window);

/* Comes between the additions and the rest. */
void pi_windows_merge(struct pi_windows *windows);

/* The thread's first that ends after the time, or NULL. */
const struct pi_window *pi_windows_after(const struct pi_windows *windows, uint32_t pid,
					 uint32_t tid, uint64_t time_ns);

static inline bool pi_windows_cover(const struct pi_windows *windows, uint32_t pid, uint32_t tid,
				    uint64_t time_ns)
{
	const struct pi_window *window = pi_windows_after(windows, pid, tid, time_ns);

	return window && window->start_ns <= time_ns;
}

void pi_windows_clear(struct pi_windows *windows);

#endif
