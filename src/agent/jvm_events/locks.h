/* locks.h: what the files of the events lock and holders share. */
#ifndef PI_AGENT_JVM_EVENTS_LOCKS_H
#define PI_AGENT_JVM_EVENTS_LOCKS_H

#include "agent/jvm_events/events.h"
#include "agent/jvmti/waiters.h"

/* It gives line numbers, bytecodes and the owners of monitors, and its tags number the locks. */
extern jvmtiEnv *pi_locks_jvmti;

/* A thread as it was seen: with a doubt, a copy of its stack, or its frames. */
struct pi_sighting {
	jthread thread;
	const char *doubt;
	struct pi_regs regs;
	struct pi_stack_piece copy;
	struct pi_java_frames frames;
};

void pi_sighting_forget(JNIEnv *jni, struct pi_sighting *seen);

/* False unless it is a platform thread that stays blocked throughout. */
bool pi_sighting_copy_blocked(uint64_t java_thread, struct pi_sighting *seen);

/* Sends a sample of that stack, which ends in the lock. */
void pi_sighting_tell(JNIEnv *jni, enum pi_jvm_source source, uint32_t tid, jobject lock,
		      const struct pi_sighting *seen, uint32_t weight);

/* Tells instances of a class apart. 0 once there have been too many. */
uint32_t pi_lock_number(jobject lock);

/* A stack counts only if the lock had the same owner before and after it was taken. */
void pi_sight_owner(JNIEnv *jni, const struct pi_contended *contended, struct pi_sighting *seen);

/* Tells which of an owner's methods take a lock, for when none of them is seen to wait. */
void pi_tell_lockers(JNIEnv *jni, const struct pi_sighting *seen);

/* Lists those who were waiting before we came. */
void pi_adopt_waiters(JNIEnv *jni);

/* Sends the waits so far, and the threads that are in a deadlock. `owners` is by lock. */
void pi_tell_long_waits(JNIEnv *jni, const struct pi_waiters_scan *scan, const jthread *owners);

#endif
