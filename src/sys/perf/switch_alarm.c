#include "sys/perf/switch_alarm.h"

#include <sys/mman.h>

#include "sys/perf/event.h"

static size_t ring_size(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

bool pi_switch_alarm_open(struct pi_switch_alarm *alarm, pid_t tid)
{
	struct perf_event_attr attr = {
		.type = pi_perf_no_event.type,
		.config = pi_perf_no_event.config,
		.exclude_kernel = 1,
		.context_switch = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	alarm->fd = pi_perf_open(&attr, tid, -1, 0);
	if (alarm->fd < 0)
		return false;
	/* The kernel overwrites a ring that is mapped read-only, so nobody has to empty it. */
	alarm->ring = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, alarm->fd, 0);
	if (alarm->ring == MAP_FAILED)
		close(alarm->fd);
	return alarm->ring != MAP_FAILED;
}

void pi_switch_alarm_close(struct pi_switch_alarm *alarm)
{
	munmap(alarm->ring, ring_size());
	close(alarm->fd);
}
