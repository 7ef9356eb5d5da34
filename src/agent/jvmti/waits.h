/* waits.h: the one tracker of threads that wait for locks. */
#ifndef PI_AGENT_JVMTI_WAITS_H
#define PI_AGENT_JVMTI_WAITS_H

#include "agent/jvmti/subscribers.h"

enum pi_wait_step {
	PI_WAIT_BLOCKS,	 /* on a monitor that another thread has */
	PI_WAIT_IS_OVER, /* it has the monitor, or wakes to try for another lock */
	PI_WAIT_CALLED,	 /* Object.wait() */
	PI_WAIT_RETURNS,
	PI_WAIT_STEPS
};

struct pi_wait {
	jvmtiEnv *jvmti;
	JNIEnv *jni;
	jthread thread; /* the calling one */
	jobject lock;
	bool is_monitor;
	uint64_t ns; /* when it is over and was timed; else 0 */
};

struct pi_wait_listener {
	void (*hooks[PI_WAIT_STEPS])(const struct pi_wait *wait);
	/* Waits are timed and listed as in waiters.h, those of java.util.concurrent too. */
	bool in_full;
};

/* Replaces the subscriber's listener, which lasts for ever or is NULL. False if waits will be
 * missed. */
bool pi_waits_listen(JNIEnv *jni, enum pi_subscriber subscriber,
		     const struct pi_wait_listener *listener);

/* Those who were waiting when the listener in full left give their seats back in their last event.
 * True once all have, and nothing of that listener is left in the JVM. */
bool pi_waits_wind_up(JNIEnv *jni);

#endif
