#include "measure/rmss/knee.h"

/* Pages that are fetched twice may make up one part in so many of the size. */
#define TOLERATED_PART 20

static uint64_t excess(uint64_t value, uint64_t usual)
{
	return value - PI_MIN(value, usual);
}

bool pi_rmss_fits(const struct pi_rmss_row *row, const struct pi_rmss_row *unlimited)
{
	const struct pi_rmss_result *run = &row->result, *usual = &unlimited->result;
	/* Read-ahead hides most faults, but not from these. */
	uint64_t again = run->cgroup.refaults == PI_NOT_KNOWN
				 ? excess(run->read_bytes, usual->read_bytes)
				 : excess(run->cgroup.refaults, usual->cgroup.refaults) *
					   (uint64_t)getpagesize();

	return run->wait_status == usual->wait_status &&
	       run->cgroup.oom_kills <= usual->cgroup.oom_kills &&
	       again <= row->size / TOLERATED_PART;
}

size_t pi_rmss_knee(const struct pi_rmss_row *rows, size_t count)
{
	size_t knee = 0;

	while (knee + 1 < count && pi_rmss_fits(&rows[knee + 1], &rows[0]))
		knee++;
	return knee;
}
