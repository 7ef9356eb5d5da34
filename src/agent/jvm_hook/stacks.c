/* Gives Java threads larger stacks while their calls are counted, since probes make frames larger.
 * The JVM takes a thread's limits from its real stack, so no option changes, and an endless
 * recursion still ends in StackOverflowError. Only the pages that are used take memory. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/jvm_hook/hook.h"
#include "base/util.h"
#include "protocol/attach_options.h"
#include "protocol/stack_room.h"

static _Atomic bool enlarges;

void pi_hook_expect_jvm(void)
{
	const char *agent = secure_getenv(PI_JVM_AGENT_VARIABLE);

	enlarges = agent && strstr(agent, PI_RECORDER_OPTION);
}

/* The launcher makes the main thread. HotSpot guards its Java threads by itself, and no others. */
static bool is_java_thread(const pthread_attr_t *attributes, void *routine)
{
	size_t guard;

	return pi_hook_is_in(routine, "/libjli.so") ||
	       (pthread_attr_getguardsize(attributes, &guard) == 0 && guard == 0 &&
		pi_hook_is_in(routine, "/libjvm.so"));
}

PI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*routine)(void *), void *argument)
{
	static __typeof__(pthread_create) *_Atomic next;
	size_t size;

	if (!next)
		next = dlsym(RTLD_NEXT, "pthread_create");
	if (!enlarges || !attributes || !is_java_thread(attributes, routine) ||
	    pthread_attr_getstacksize(attributes, &size) != 0)
		return next(thread, attributes, routine, argument);

	/* Attributes cannot be copied. Both callers have theirs on the stack, for this one call. */
	pthread_attr_t *changed = (pthread_attr_t *)attributes;
	pthread_attr_setstacksize(changed, pi_stack_enlarged(size));
	int code = next(thread, changed, routine, argument);
	pthread_attr_setstacksize(changed, size);
	return code == EAGAIN ? next(thread, attributes, routine, argument) : code;
}
