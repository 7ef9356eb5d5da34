#include "sys/perf/thread_clock.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "sys/perf/event.h"

/* A hypervisor can stop CPU time without a switch. This bounds the error. */
#define ANCHOR_LIFE_NS PI_MS

int pi_thread_clock_open(struct pi_thread_clock *clock, uint64_t scale, struct pi_err *err)
{
	struct perf_event_attr attr = { .type = pi_perf_no_event.type,
					.config = pi_perf_no_event.config,
					.exclude_kernel = 1 };

	*clock = (struct pi_thread_clock){ .scale = scale };
	if (scale == 0)
		return pi_fail(err, ENOTSUP,
			       "the kernel's clock source is not " PI_TICKS_CLOCKSOURCE);

	/* The mapping keeps the event alive. */
	PI_CLEANUP(pi_close) int fd = pi_perf_open(&attr, 0, -1, 0);
	if (fd < 0)
		return pi_perf_explain(-fd, false, err);

	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return pi_fail(err, errno,
			       "cannot lock a page for this thread (%m); raise `ulimit -l`");
	clock->page = page;
	clock->anchor_life = (ANCHOR_LIFE_NS << PI_TICK_SCALE_SHIFT) / scale;
	pi_thread_clock_anchor(clock);
	return 0;
}

void pi_thread_clock_close(struct pi_thread_clock *clock)
{
	if (clock->page)
		munmap((void *)clock->page, (size_t)getpagesize());
	clock->page = NULL;
	clock->anchor_life = 0;
}

uint64_t pi_thread_clock_anchor(struct pi_thread_clock *clock)
{
	/* Read the sequence number first: after a switch in here, the next reading asks again. */
	if (clock->page)
		clock->anchor_sequence = clock->page->lock;
	clock->anchor_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	clock->anchor_ticks = pi_ticks();
	return clock->latest_ns = PI_MAX(clock->anchor_ns, clock->latest_ns);
}
