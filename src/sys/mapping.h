/* mapping.h: a range of a process's addresses, as /proc and perf_event describe it. */
#ifndef PI_SYS_MAPPING_H
#define PI_SYS_MAPPING_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct pi_mapping_info {
	uint64_t start, end;
	uint64_t offset;
	uint64_t device, inode;			     /* 0 if there is no file */
	bool readable, writable, executable, shared; /* only from /proc */
	const char *path;			     /* as the process would open it */
};

/* How the kernel ends the path of a file that has no name any more. */
#define PI_DELETED " (deleted)"

static inline bool pi_mapping_is_deleted(const struct pi_mapping_info *mapping)
{
	size_t length = strlen(mapping->path);

	return length > strlen(PI_DELETED) &&
	       strcmp(mapping->path + length - strlen(PI_DELETED), PI_DELETED) == 0;
}

#endif
