/* mapping.h: a range of a process's addresses, as /proc and perf_event describe it. */
#ifndef PI_MAPPING_H
#define PI_MAPPING_H

#include <stdint.h>

struct pi_mapping_info {
	uint64_t start, end;
	uint64_t offset;
	uint64_t device, inode; /* 0 if there is no file */
	const char *path;	/* as the process would open it */
};

#endif
