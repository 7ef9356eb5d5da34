/* Only a JVM's helper is loaded in this way, and it serves Java frames, which this CPU lacks. */
#include <errno.h>

#include "record/sources/jvm/remote_call.h"

uint64_t pi_remote_find_restorer(const struct pi_mapping *libc __attribute__((unused)))
{
	return 0;
}

int pi_remote_call(struct pi_memory *memory __attribute__((unused)),
		   const struct pi_remote_call *call __attribute__((unused)))
{
	return -ENOTSUP;
}
