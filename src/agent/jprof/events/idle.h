/* idle.h: the clock and the rounds of SCS=IDLE. */
#ifndef PI_AGENT_JPROF_EVENTS_IDLE_H
#define PI_AGENT_JPROF_EVENTS_IDLE_H

#include "agent/jprof/events/stacks.h"

struct pi_idle_watch {
	const _Atomic uintptr_t *current_run;
	uintptr_t run;
	/* Sets *node from the stack. Without a stack, the thread is still at that node. */
	void (*add)(JNIEnv *jni, uintptr_t run, jthread thread, const pi_java_stack *stack,
		    uint32_t *node, uint64_t ticks);
};

/* Samples the other threads until the run is over. */
void pi_idle_watch(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_idle_watch *watch);

#endif
