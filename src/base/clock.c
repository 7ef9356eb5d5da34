#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/util.h"

#define FIRST_NAMESPACE "time:[4026531834]"

uint64_t pi_clock_offset_ns;

static void read_offset(void)
{
	char own[32] = "", childrens[32] = "", text[128] = "", *rest;

	/* The file of offsets is that of the children's namespace, which unshare() sets apart. */
	if (readlink("/proc/self/ns/time", own, sizeof(own) - 1) < 0 ||
	    strcmp(own, FIRST_NAMESPACE) == 0 ||
	    readlink("/proc/self/ns/time_for_children", childrens, sizeof(childrens) - 1) < 0 ||
	    strcmp(own, childrens) != 0)
		return;

	PI_CLEANUP(pi_close)
	int fd = openat(AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
	if (pread(fd, text, sizeof(text) - 1, 0) < 0 || !(rest = strstr(text, "monotonic")))
		return;

	/* A negative number of seconds wraps around, as the subtraction will. */
	uint64_t seconds = strtoull(rest + strlen("monotonic"), &rest, 10);
	pi_clock_offset_ns = seconds * PI_SECOND + strtoull(rest, NULL, 10);
}

/* Before any other constructor takes the time. */
__attribute__((constructor(101))) void pi_clock_find_offset(void)
{
	int saved_errno = errno;

	read_offset();
	errno = saved_errno;
}
