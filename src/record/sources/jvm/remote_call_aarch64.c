/* Only a JVM's helper is loaded in this way, and it serves Java frames, which this CPU lacks. */
#include <errno.h>

#include "record/sources/jvm/remote_call.h"

uint64_t pi_remote_find_restorer(const struct pi_mapping *libc PI_UNUSED)
{
	return 0;
}

int pi_remote_call(struct pi_memory *memory PI_UNUSED, const struct pi_remote_call *call PI_UNUSED)
{
	return -ENOTSUP;
}
