/* jvm.h: the little that is done inside a HotSpot JVM; the recorder reads the rest from outside. */
#ifndef PI_AGENT_JVM_H
#define PI_AGENT_JVM_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Call with the start routine of each new thread. A JVM starts threads after it has read its
 * options and before it compiles, which is the moment to turn DebugNonSafepoints on.
 */
void pi_jvm_notice(const void *routine);

/* What that does once it has found libjvm. Takes a dlopen() handle, which must stay open. */
void pi_jvm_prepare(void *jvm);

/* For a JVM that has compiled code already: changes no flag. Takes any address in libjvm. */
void pi_jvm_watch(const void *address);

/* The system's id for a JavaThread, which may have ended; 0 if unknown. */
uint32_t pi_jvm_system_id(uint64_t java_thread);

/*
 * The owner of the monitor that a JavaThread is blocked on, as the JVM notes it: a JavaThread, an
 * address in its stack, or from JDK 24 on a thread's number. 0 for none, or if unknown.
 */
uint64_t pi_jvm_blocker_of(uint64_t java_thread);

/* True once for each garbage collection. Async-signal-safe. */
bool pi_jvm_began_collecting(void);

#endif
