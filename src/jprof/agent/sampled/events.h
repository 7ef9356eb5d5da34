/*
 * events.h: the JVM's share of `record -e alloc` and `-e lock`. Stacks go into the pool as those of
 * a signal do. One thread of ours finds what is still live and who holds the locks, and takes
 * everything out again when the recorder has gone.
 */
#ifndef PI_SAMPLED_EVENTS_H
#define PI_SAMPLED_EVENTS_H

#include "capture/agent/agent.h"
#include "jprof/agent/agent.h"
#include "jprof/agent/java.h"

/* Do what pi_agent.settings ask for: in a JVM that is starting, and in one that runs. */
void pi_sampled_load(JavaVM *vm);
void pi_sampled_attach(JavaVM *vm);

/* The rest is for this folder. */

/* Rounds up or down by lot, so that no sum is biased. */
uint32_t pi_sampled_weight(double intervals);

bool pi_allocations_start(jvmtiEnv *jvmti);
void pi_allocations_stop(jvmtiEnv *jvmti, JNIEnv *jni);
void JNICALL pi_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
				      jclass class, jlong size);

/* Tells the recorder which sampled objects have died, and which have survived a collection. */
void pi_allocations_review(JNIEnv *jni);

bool pi_waits_start(jvmtiEnv *jvmti, JNIEnv *jni);
void pi_waits_stop(jvmtiEnv *jvmti, JNIEnv *jni);
void JNICALL pi_waits_on_block(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void JNICALL pi_waits_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void JNICALL pi_waits_on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
			      void *address, void **replacement);

#define PI_SEAT_BITS 12

/* Lists a waiter, and gives its seat or 0. `blocked` is that thread if the lock is a monitor. */
unsigned pi_holders_sit(JNIEnv *jni, jobject lock, jthread blocked);
void pi_holders_leave(JNIEnv *jni, unsigned seat);
bool pi_holders_anyone_waits(void);

/* A sample of `lock` with the calling thread's stack as the JVM gives it. */
void pi_holders_tell_waiter(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, uint32_t weight);

/* Charges each waiter's share of that time to what the owner of its lock is doing. */
void pi_holders_sample(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t elapsed_ns);

#endif
