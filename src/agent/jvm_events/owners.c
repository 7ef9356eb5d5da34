/* Finds a lock's owner, and takes its stack. */
#include "agent/jvm_events/locks.h"
#include "agent/jvmti/parking.h"
#include "agent/jvmti/virtual_threads.h"
#include "agent/sampler/jvm.h"
#include "format/vitals.h"

#define MOST_LOOKS 3
#define FIRST_THREAD_NUMBER 3 /* lower marks are the JVM's own */

static void release_threads(JNIEnv *jni, jthread *threads, jint count)
{
	for (jint i = 0; i < count; i++)
		(*jni)->DeleteLocalRef(jni, threads[i]);
	pi_jprof_release(pi_locks_jvmti, threads);
}

/* A number that stands for the lock's owner, or 0. It stops no thread. */
static uint64_t mark_of_owner(JNIEnv *jni, const struct pi_contended *contended)
{
	if (contended->is_monitor)
		return pi_jvm_monitor_owner(contended->monitor);

	jthread owner = pi_parking_owner_of(jni, contended->lock);
	uint64_t mark = owner ? pi_java_number_of(jni, owner) : 0;
	(*jni)->DeleteLocalRef(jni, owner);
	return mark;
}

static bool is_owner(JNIEnv *jni, jthread thread, uint64_t mark, uint64_t object)
{
	uint64_t address = pi_java_address_of(jni, thread), locks[PI_FAST_LOCKS];

	if (mark != PI_ANONYMOUS_OWNER)
		return address == mark ||
		       (mark >= FIRST_THREAD_NUMBER && pi_java_number_of(jni, thread) == mark);
	for (size_t i = pi_jvm_fast_locks(address, false, locks); i-- > 0;)
		if (locks[i] == object)
			return true;
	return false;
}

static jthread thread_marked(JNIEnv *jni, uint64_t mark, jobject lock)
{
	/* Where it is now. If a collection moves it, we miss its owner. */
	uint64_t object = *(const volatile uintptr_t *)lock;
	jthread found = mark == PI_ANONYMOUS_OWNER ? pi_virtual_thread_holding(jni, object)
						   : pi_virtual_thread_numbered(jni, mark);
	jthread *threads = NULL;
	jint count = 0;

	if (found)
		return found;
	(*pi_locks_jvmti)->GetAllThreads(pi_locks_jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, count + 2 * PI_MOST_CONTENDED);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count && !found; i++)
		if (is_owner(jni, threads[i], mark, object))
			found = (*jni)->NewLocalRef(jni, threads[i]);
	release_threads(jni, threads, count);
	return found;
}

/* In older JVMs only this finds one who came first to a monitor. It stops all threads. */
static jthread ask_for_owner(JNIEnv *jni, jobject monitor)
{
	jvmtiMonitorUsage usage;

	if ((*pi_locks_jvmti)->GetObjectMonitorUsage(pi_locks_jvmti, monitor, &usage) != 0)
		return NULL;
	release_threads(jni, usage.waiters, usage.waiter_count);
	release_threads(jni, usage.notify_waiters, usage.notify_waiter_count);
	return usage.owner;
}

static jthread owner_of(JNIEnv *jni, const struct pi_contended *contended, uint64_t mark)
{
	if (!contended->is_monitor)
		return pi_parking_owner_of(jni, contended->lock);

	jthread owner =
		thread_marked(jni, mark, contended->lock) ?: ask_for_owner(jni, contended->lock);
	/* A carrier holds the fast locks of its virtual thread, and before JDK 24 all its
	 * monitors. */
	jthread mounted =
		owner && pi_java_address_of(jni, owner) ? pi_virtual_thread_on(owner) : NULL;
	if (mounted)
		(*jni)->DeleteLocalRef(jni, owner);
	return mounted ?: owner;
}

/* To copy the stack of one that runs would take a signal, which could cut a system call short. */
static bool take_stack(JNIEnv *jni, struct pi_sighting *seen)
{
	if (pi_sighting_copy_blocked(pi_java_address_of(jni, seen->thread), seen))
		return true;
	seen->frames = pi_java_frames_of(pi_locks_jvmti, seen->thread);
	return seen->frames.depth > 0;
}

void pi_sight_owner(JNIEnv *jni, const struct pi_contended *contended, struct pi_sighting *seen)
{
	uint64_t mark = mark_of_owner(jni, contended);

	*seen = (struct pi_sighting){ .doubt = PI_NO_OWNER };
	for (int i = 0; i < MOST_LOOKS && mark; i++) {
		uint64_t before = mark;
		pi_sighting_forget(jni, seen);
		seen->thread = owner_of(jni, contended, mark);

		bool taken = seen->thread && take_stack(jni, seen);
		if ((mark = mark_of_owner(jni, contended)) == before) {
			seen->doubt = taken ? NULL : PI_NO_OWNER;
			return;
		}
		seen->doubt = PI_CHANGING_HANDS;
	}
}
