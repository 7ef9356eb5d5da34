/* What a running JVM calls when it is told to load this library. */
#include "capture/agent/agent.h"
#include "capture/agent/attached.h"
#include "capture/agent/jvm.h"

/* `vm` is a JavaVM, which starts with the address of a table in libjvm. */
PI_EXPORT int Agent_OnAttach(void *const *vm, const char *options,
			     void *reserved __attribute__((unused)))
{
	size_t length = strlen(PI_SAMPLER_OPTION);

	if (!options || strncmp(options, PI_SAMPLER_OPTION, length) != 0)
		return PI_ATTACH_UNKNOWN_OPTIONS;
	pi_jvm_watch(*vm);
	return pi_attached_start(options + length);
}
