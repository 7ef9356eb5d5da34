#include "sys/perf/tracepoint.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "sys/procfs.h"

/* A mount that is attached nowhere, and ends with its descriptor. */
static int mount_for_ourselves(void)
{
	PI_CLEANUP(pi_close) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

int pi_tracefs_open(struct pi_err *err)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < PI_COUNT(places); i++) {
		int fd = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0 && faccessat(fd, "events", X_OK, 0) == 0)
			return fd;
		pi_close(fd);
	}
	int fd = mount_for_ourselves();
	return fd >= 0 ? fd
		       : pi_fail(err, EACCES,
				 "tracepoints need root, or a readable /sys/kernel/tracing");
}

bool pi_tracepoint_find(int tracefs, const char *name, struct pi_perf_event *event)
{
	char id[32];

	if (pi_procfs_read(id, sizeof(id), "/proc/self/fd/%d/events/%s/id", tracefs, name) <= 0)
		return false;
	*event = (struct pi_perf_event){ .name = name,
					 .config = strtoull(id, NULL, 10),
					 .interval = 1,
					 .type = PERF_TYPE_TRACEPOINT,
					 .kernel_only = true };
	return true;
}

bool pi_tracepoint_offset(int tracefs, const char *name, const char *field, uint32_t *offset)
{
	char format[4096], wanted[64];
	int length = snprintf(wanted, sizeof(wanted), " %s;\toffset:", field);

	if (pi_procfs_read(format, sizeof(format), "/proc/self/fd/%d/events/%s/format", tracefs,
			   name) <= 0)
		return false;

	const char *found = strstr(format, wanted);
	if (found)
		*offset = (uint32_t)strtoul(found + length, NULL, 10);
	return found != NULL;
}
