/* allocations.h: the one allocation sampler. Each subscriber gets samples at an interval of its
 * own. */
#ifndef PI_AGENT_JVMTI_ALLOCATIONS_H
#define PI_AGENT_JVMTI_ALLOCATIONS_H

#include "agent/jvmti/subscribers.h"

#define PI_EVERY_OBJECT 0

struct pi_allocation {
	jvmtiEnv *jvmti;
	JNIEnv *jni;
	jthread thread;
	jobject object;
	jclass class;
	uint64_t size;
	double bytes; /* that it stands for, without bias by size */
};

/* The hook's own allocations are not reported. It may still run just after unsubscribing. */
typedef void pi_allocation_hook(const struct pi_allocation *allocation);

/* A thread draws its first interval when it starts, so a subscriber that will listen later says so
 * now, with a NULL hook. False before JDK 11, and if another agent samples allocations. */
PI_MUST_CHECK bool pi_allocations_listen(JavaVM *vm, enum pi_subscriber subscriber,
					 uint64_t interval, pi_allocation_hook *hook);
void pi_allocations_leave(enum pi_subscriber subscriber);

#endif
