/* The calls of jitprofiling.h. */
#include <dlfcn.h>
#include <errno.h>
#include <jitprofiling.h>
#include <stdbool.h>
#include <stdlib.h>

static unsigned (*_Atomic notify)(unsigned type, void *data);

/* Threads that come at once each do the same. */
static void load(void)
{
	static _Atomic bool loaded;

	if (loaded)
		return;

	int saved_errno = errno;
	const char *path = secure_getenv("INTEL_JIT_PROFILER64");
	void *library = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
	unsigned (*initialize)(void) = library ? dlsym(library, "Initialize") : NULL;
	if (initialize && initialize() == iJIT_SAMPLING_ON)
		notify = dlsym(library, "NotifyEvent");
	loaded = true;
	errno = saved_errno;
}

unsigned int iJIT_GetNewMethodID(void)
{
	static _Atomic unsigned last;

	return ++last;
}

iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive(void)
{
	load();
	return notify ? iJIT_SAMPLING_ON : iJIT_NOTHING_RUNNING;
}

int iJIT_NotifyEvent(iJIT_JVM_EVENT type, void *data)
{
	load();
	return notify ? (int)notify(type, data) : 0;
}
