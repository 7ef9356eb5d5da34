/* Waits for locks that began before we came or do not end, and the deadlocks among them. */
#include "agent/jvm_events/locks.h"
#include "agent/jvmti/parking.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/snapshot.h"
#include "format/vitals.h"

#define FIRST_WITH_WEAK_OBJECTS 16
#define WEAK_REFERENCE_BIT 1

/* One of a monitor's waiters wakes now and then to look at it. The naps are for a whole scan. */
#define MOST_NAPS 10
#define NAP_US 2000

/* JVMTI names a thread's monitor only for an agent that came at the start. But the monitor's own
 * reference does for its functions, and a tag leads back to a proper one. */
static jobject object_of(uint64_t java_thread, uint64_t monitor)
{
	uint64_t field = pi_jvm_monitor_object(monitor);
	jobject *objects = NULL;
	jint count = 0;

	/* A monitor is not freed while a thread waits for it. */
	if (!field || pi_jvm_awaited_monitor(java_thread, false) != monitor)
		return NULL;

	uint64_t reference = pi_java_version(pi_locks_jvmti) < FIRST_WITH_WEAK_OBJECTS
				     ? field
				     : *(const volatile uint64_t *)field | WEAK_REFERENCE_BIT;
	jlong tag = reference > WEAK_REFERENCE_BIT ? pi_lock_number((jobject)reference) : 0;
	if (tag)
		(*pi_locks_jvmti)
			->GetObjectsWithTags(pi_locks_jvmti, 1, &tag, &count, &objects, NULL);

	jobject object = count > 0 ? objects[0] : NULL;
	pi_jprof_release(pi_locks_jvmti, objects);
	return object;
}

static void adopt(JNIEnv *jni, jthread thread)
{
	uint64_t java_thread = pi_java_address_of(jni, thread), monitor = 0;
	jobject lock = NULL;
	jint state = 0;

	(*pi_locks_jvmti)->GetThreadState(pi_locks_jvmti, thread, &state);
	if (state & JVMTI_THREAD_STATE_PARKED)
		lock = pi_parking_lock_of(pi_locks_jvmti, jni, thread);
	else if (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER)
		lock = object_of(java_thread, monitor = pi_jvm_awaited_monitor(java_thread, false));
	if (lock)
		pi_waiters_adopt(jni, thread, lock, monitor);
}

void pi_adopt_waiters(JNIEnv *jni)
{
	jthread *threads = NULL;
	jint count = 0;

	(*pi_locks_jvmti)->GetAllThreads(pi_locks_jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, 4 * (count + PI_MOST_CONTENDED));
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count; i++)
		adopt(jni, threads[i]);
	pi_jprof_release(pi_locks_jvmti, threads);
}

/* The long wait of the owner of this one's lock, or NULL. */
static const struct pi_long_wait *wait_behind(JNIEnv *jni, const struct pi_waiters_scan *scan,
					      const jthread *owners,
					      const struct pi_long_wait *wait)
{
	jthread owner = owners[wait->lock - scan->locks];
	uint64_t number = owner ? pi_java_number_of(jni, owner) : 0;

	for (unsigned i = 0; number && i < scan->long_count; i++)
		if (scan->long_waits[i].number == number)
			return &scan->long_waits[i];
	return NULL;
}

static bool is_in_cycle(JNIEnv *jni, const struct pi_waiters_scan *scan, const jthread *owners,
			const struct pi_long_wait *wait)
{
	const struct pi_long_wait *next = wait_behind(jni, scan, owners, wait);

	/* One that has just got its lock seems to wait for itself. */
	if (next == wait)
		return false;
	for (unsigned i = 0; next && next != wait && i < scan->count; i++)
		next = wait_behind(jni, scan, owners, next);
	return next == wait;
}

static void tell_part(JNIEnv *jni, const struct pi_long_wait *wait, uint64_t interval,
		      unsigned *naps)
{
	struct pi_sighting seen = { 0 };
	uint32_t tid = pi_jvm_system_id(wait->java_thread);

	while (!seen.doubt && !pi_sighting_copy_blocked(wait->java_thread, &seen)) {
		if (++*naps > MOST_NAPS)
			seen.doubt = "[truncated]";
		else
			usleep(NAP_US);
	}

	/* Only now: a thread that has got its lock may be blocked somewhere else. */
	uint64_t ns = pi_waiters_take_time(jni, wait);
	if (ns > 0)
		pi_sighting_tell(jni, PI_SOURCE_LOCK, tid, wait->lock->lock, &seen,
				 pi_sampled_weight((double)ns / (double)interval));
	pi_sighting_forget(jni, &seen);
}

void pi_tell_long_waits(JNIEnv *jni, const struct pi_waiters_scan *scan, const jthread *owners)
{
	static const char deadlock[] = "\0" PI_DEADLOCK;
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_LOCK].interval;
	unsigned naps = 0;

	for (unsigned i = 0; interval && i < scan->long_count; i++) {
		const struct pi_long_wait *wait = &scan->long_waits[i];

		if (wait->java_thread)
			tell_part(jni, wait, interval, &naps);
		if (is_in_cycle(jni, scan, owners, wait))
			pi_snapshot_tell(PI_SOURCE_HOLDERS,
					 pi_java_thread_id(jni, owners[wait->lock - scan->locks]),
					 1, (struct pi_payload){ deadlock, sizeof(deadlock), 0 });
	}
}
