/* merger.h: puts the records of several recordings on the clock of the first, and keeps apart the
 * processes that share a pid but not a machine. A zeroed merger is ready. */
#ifndef PI_FORMAT_MERGER_H
#define PI_FORMAT_MERGER_H

#include <stdbool.h>

#include "base/map.h"
#include "format/record.h"

/* A pid that another machine has used gets a multiple of this added, as do its tids. The kernel's
 * own stay below it, so the true one can still be read. */
#define PI_PID_STEP 10000000

struct pi_merger {
	bool anchored;
	uint64_t first_boot_ns; /* since 1970: when the first recording's clock was 0 */
	uint64_t shift_ns;	/* for the current one, modulo 2^64 */
	uint64_t machine;	/* the current one, from 1 */
	struct pi_map machines; /* numbers, by a hash of what sets each apart */
	struct pi_map hosts;	/* by a hash of the name and the machine id */
	struct pi_map pids;	/* what each machine's pids become */
	struct pi_map taken;	/* those results */
	struct pi_map parts;	/* the latest of each rotating recorder */
	bool follows_gap;	/* the file before the current one was not read */
	uint32_t spare_pids;	/* given out when all steps were taken */
};

/* False when memory is out. */
bool pi_merger_adapt(struct pi_merger *merger, struct pi_record *record);

void pi_merger_clear(struct pi_merger *merger);

#endif
