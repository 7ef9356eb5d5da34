/* maps.h: reads /proc/PID/maps. pi_maps_next() uses neither libc nor the heap, so that it also runs
 * in signal handlers and in the instruction translator. */
#ifndef PI_SYS_MAPS_H
#define PI_SYS_MAPS_H

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "sys/mapping.h"

/* Set the first two fields in a zeroed struct. */
struct pi_maps {
	int fd; /* if it is negative, there are no mappings */
	ssize_t (*read)(int fd, void *to, size_t size);
	bool failed; /* a read did */
	size_t at, end;
	char text[1024], path[PATH_MAX];
};

/* Returns false after the last mapping. The path is valid until the next call. */
bool pi_maps_next(struct pi_maps *maps, struct pi_mapping_info *mapping);

/* On failure `fd` is -1, and errno is set. */
static inline struct pi_maps pi_maps_at(int folder, const char *path)
{
	return (struct pi_maps){ .fd = openat(folder, path, O_RDONLY | O_CLOEXEC), .read = read };
}

static inline struct pi_maps pi_maps_of(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	return pi_maps_at(AT_FDCWD, path);
}

/* For PI_CLEANUP(pi_maps). */
static inline void pi_maps_cleanup(const struct pi_maps *maps)
{
	if (maps->fd >= 0)
		close(maps->fd);
}

#endif
