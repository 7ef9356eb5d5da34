/* waiters.h: who is waiting for which lock at this moment. A waiter never waits for the list. */
#ifndef PI_AGENT_JVMTI_WAITERS_H
#define PI_AGENT_JVMTI_WAITERS_H

#include "agent/jvmti/subscribers.h"

#define PI_SEAT_BITS 12
#define PI_MOST_CONTENDED 32
#define PI_MOST_LONG_WAITS 128

/* Lists the calling thread, and gives its seat. Those who get 0 are only counted. */
unsigned pi_waiters_sit(JNIEnv *jni, jthread thread, jobject lock, bool is_monitor);

/* Returns the time up to which pi_waiters_take_time() has given the wait, or 0. */
uint64_t pi_waiters_leave(JNIEnv *jni, unsigned seat);
bool pi_waiters_exist(void);

/* Lists a platform thread whose wait began before we came, until a scan finds that over. */
void pi_waiters_adopt(JNIEnv *jni, jthread thread, jobject lock, uint64_t monitor);
void pi_waiters_disown(JNIEnv *jni);

struct pi_contended {
	jobject lock; /* a local reference */
	bool is_monitor;
	uint64_t monitor; /* the JVM's ObjectMonitor, or 0 */
	unsigned waiters;
};

struct pi_long_wait {
	const struct pi_contended *lock;
	uint64_t number;      /* of the thread */
	uint64_t java_thread; /* 0 for a virtual one */
	uint64_t since_ns;
	unsigned seat;
};

struct pi_waiters_scan {
	struct pi_contended locks[PI_MOST_CONTENDED];
	unsigned count;
	unsigned unlisted; /* waiters without a seat, or for further locks */
	struct pi_long_wait long_waits[PI_MOST_LONG_WAITS];
	unsigned long_count;
};

/* Long waits are those that began before `long_before_ns`. */
void pi_waiters_scan(JNIEnv *jni, uint64_t long_before_ns, struct pi_waiters_scan *scan);

/* The part of the wait that nobody has told yet, which is now the caller's to tell. It is 0 if the
 * wait has ended since the scan. */
uint64_t pi_waiters_take_time(JNIEnv *jni, const struct pi_long_wait *wait);

#endif
