/* events.h: the JVM's share of `record -e alloc`, `lock` and `exceptions`. Stacks go into the pool
 * as those of a signal do. One thread of ours finds what is still live and who holds the locks, and
 * takes everything out again when the recorder has gone. */
#ifndef PI_AGENT_JVM_EVENTS_EVENTS_H
#define PI_AGENT_JVM_EVENTS_EVENTS_H

#include <stdio.h>

#include "agent/jvmti/java.h"
#include "agent/jvmti/subscribers.h"
#include "agent/sampler/agent.h"

/* Do what pi_agent.settings ask for: in a JVM that is starting, and in one that runs. */
void pi_sampled_load(JavaVM *vm);
void pi_sampled_attach(JavaVM *vm);

/* The rest is for this folder. */

/* Rounds up or down by lot, so that no sum is biased. */
uint32_t pi_sampled_weight(double intervals);

/* These write frames for a payload, innermost first. */
void pi_spell_marker(const char *name, FILE *out);
void pi_spell_frames(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_java_frames *frames, FILE *out);

bool pi_live_start(JavaVM *vm);
void pi_live_stop(JNIEnv *jni);

/* At the end of each pause, while all threads stand still. */
void pi_live_after_pause(void);

/* Tells the recorder which sampled objects have died, and which have survived a collection. */
void pi_live_review(JNIEnv *jni);

bool pi_locks_start(jvmtiEnv *jvmti, JNIEnv *jni);

/* Charges each waiter's share of that time to what the owner of its lock is doing. */
void pi_locks_sample_holders(JNIEnv *jni, uint64_t elapsed_ns);

#endif
