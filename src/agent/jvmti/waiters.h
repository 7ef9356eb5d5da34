/* waiters.h: who is waiting for which lock at this moment. A waiter never waits for the list. */
#ifndef PI_AGENT_JVMTI_WAITERS_H
#define PI_AGENT_JVMTI_WAITERS_H

#include "agent/jvmti/subscribers.h"

#define PI_SEAT_BITS 12
#define PI_MOST_CONTENDED 16

/* Lists the calling thread, and gives its seat. Those who get 0 are only counted. */
unsigned pi_waiters_sit(JNIEnv *jni, jthread thread, jobject lock, bool is_monitor);
void pi_waiters_leave(JNIEnv *jni, unsigned seat);
bool pi_waiters_exist(void);

struct pi_contended {
	jobject lock; /* a local reference */
	bool is_monitor;
	uint64_t monitor; /* the JVM's ObjectMonitor, or 0 */
	unsigned waiters;
};

struct pi_waiters_scan {
	struct pi_contended locks[PI_MOST_CONTENDED];
	unsigned count;
	unsigned unlisted; /* waiters without a seat, or for further locks */
};

void pi_waiters_scan(JNIEnv *jni, struct pi_waiters_scan *scan);

#endif
