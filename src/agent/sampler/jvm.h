/* jvm.h: the little that is done inside a HotSpot JVM; the recorder reads the rest from outside. */
#ifndef PI_AGENT_SAMPLER_JVM_H
#define PI_AGENT_SAMPLER_JVM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call with the start routine of each new thread. A JVM starts threads after it has read its
 * options and before it compiles, which is the moment to turn DebugNonSafepoints on. */
void pi_jvm_notice(const void *routine);

/* What pi_jvm_notice() does once it has found libjvm. The dlopen() handle must stay open. */
void pi_jvm_prepare(void *jvm);

/* For a JVM that has compiled code already: changes no flag. Takes any address in libjvm. */
void pi_jvm_watch(const void *address);

/* After either: takes options that hold this text off the list that the JVM gives of its own. */
void pi_jvm_hide_options(const char *text);

/* The system's id for a JavaThread, which may have ended; 0 if unknown. */
uint32_t pi_jvm_system_id(uint64_t java_thread);

/* The address just above its stack, or 0. */
uint64_t pi_jvm_stack_top(uint64_t java_thread);

/* The ObjectMonitor that a JavaThread blocks on or is about to, or 0. */
uint64_t pi_jvm_awaited_monitor(uint64_t java_thread, bool is_own);

/* Where it keeps its object, or from JDK 16 on a weak reference to that. 0 if unknown. */
uint64_t pi_jvm_monitor_object(uint64_t monitor);

/* A monitor's owner as the JVM notes it: a JavaThread, an address in its stack, or from JDK 24 on a
 * thread's number. 0 for none, or if unknown. */
uint64_t pi_jvm_monitor_owner(uint64_t monitor);

/* That owner has taken the monitor before anybody else came, and lists it among its fast locks. */
#define PI_ANONYMOUS_OWNER 1
#define PI_FAST_LOCKS 8

/* The addresses of those objects, as of now. Returns their number, which before JDK 21 is 0. */
size_t pi_jvm_fast_locks(uint64_t java_thread, bool is_own, uint64_t objects[PI_FAST_LOCKS]);

/* For an object that starts one of G1's regions and has it to itself: that region's type, which
 * changes in the pause that frees the object. NULL for any other object or collector. */
const volatile uint32_t *pi_jvm_own_region(uint64_t object, uint64_t size);

/* True once for each garbage collection. Async-signal-safe. */
bool pi_jvm_began_collecting(void);

#endif
