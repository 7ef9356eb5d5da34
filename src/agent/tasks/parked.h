/* parked.h: wall's samples of a virtual thread that has been off its carrier. */
#ifndef PI_AGENT_TASKS_PARKED_H
#define PI_AGENT_TASKS_PARKED_H

#include "agent/jvmti/java.h"

/* Called as the thread is mounted again. Waits with the same `place` are likely in the same code.
 */
void pi_sample_parked(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t fiber, uint64_t since_ns,
		      uint32_t place);

#endif
