#include "agent/jvmti/waits.h"

#include <pthread.h>

#include "agent/jvmti/parking.h"
#include "agent/jvmti/virtual_threads.h"
#include "agent/jvmti/waiters.h"
#include "base/clock.h"

/* A wait under way is one word: its start, whether it is for a monitor, and its seat. The JVM keeps
 * it, since a virtual thread may go on with another carrier. */
#define FOR_MONITOR (UINT64_C(1) << PI_SEAT_BITS)
#define SEAT_MASK (FOR_MONITOR - 1)
#define TIME_SHIFT (PI_SEAT_BITS + 1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static const struct pi_wait_listener *_Atomic listeners[PI_SUBSCRIBERS];
static _Atomic bool in_full, has_seats_out;
static _Atomic unsigned unmounted_waiters;

static void tell(enum pi_wait_step step, struct pi_wait wait)
{
	wait.jvmti = jvmti;
	for (enum pi_subscriber subscriber = 0; subscriber < PI_SUBSCRIBERS; subscriber++) {
		const struct pi_wait_listener *listener = listeners[subscriber];
		if (listener && listener->hooks[step] && (wait.is_monitor || listener->in_full))
			listener->hooks[step](&wait);
	}
}

static uint64_t begin(JNIEnv *jni, jthread thread, jobject awaited, bool is_monitor)
{
	uint64_t start = pi_now() << TIME_SHIFT;

	return start | (is_monitor ? FOR_MONITOR : 0) |
	       pi_waiters_sit(jni, thread, awaited, is_monitor);
}

/* Returns the part of its length that no scan has given. */
static uint64_t end(JNIEnv *jni, uint64_t wait)
{
	uint64_t ns = ((pi_now() << TIME_SHIFT) - (wait >> TIME_SHIFT << TIME_SHIFT)) >> TIME_SHIFT;
	uint64_t given_ns = pi_waiters_leave(jni, wait & SEAT_MASK);

	return given_ns ? PI_MIN(pi_now() - given_ns, ns) : ns;
}

static bool keep(JNIEnv *jni, uint64_t wait)
{
	if ((*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)wait) == 0)
		return true;
	end(jni, wait);
	return false;
}

/* The calling thread's wait if it is of that kind, or 0. */
static uint64_t take_back(bool is_monitor)
{
	void *wait = NULL;

	if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, &wait) != 0 || !wait ||
	    (((uintptr_t)wait & FOR_MONITOR) != 0) != is_monitor)
		return 0;
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
	return (uintptr_t)wait;
}

static void JNICALL on_block(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject monitor)
{
	if (in_full) {
		keep(jni, begin(jni, thread, monitor, true));
		pi_virtual_threads_note_locks(jni, thread);
	}
	tell(PI_WAIT_BLOCKS, (struct pi_wait){ NULL, jni, thread, monitor, true, 0 });
}

static void JNICALL on_entry(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject monitor)
{
	uint64_t wait = has_seats_out ? take_back(true) : 0;

	/* It may have got the monitor without an unmount. */
	if (in_full && !pi_java_address_of(jni, thread))
		pi_virtual_threads_note(jni, thread);
	tell(PI_WAIT_IS_OVER,
	     (struct pi_wait){ NULL, jni, thread, monitor, true, wait ? end(jni, wait) : 0 });
}

static void JNICALL on_wait(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject monitor,
			    jlong timeout PI_UNUSED)
{
	tell(PI_WAIT_CALLED, (struct pi_wait){ NULL, jni, thread, monitor, true, 0 });
}

static void JNICALL on_waited(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread, jobject monitor,
			      jboolean timed_out PI_UNUSED)
{
	tell(PI_WAIT_RETURNS, (struct pi_wait){ NULL, jni, thread, monitor, true, 0 });
}

static void JNICALL park(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time)
{
	jthread thread = NULL;
	jobject awaited = in_full && (*jvmti)->GetCurrentThread(jvmti, &thread) == 0 && thread
				  ? pi_parking_lock_of(jvmti, jni, thread)
				  : NULL;
	uint64_t wait = awaited ? begin(jni, thread, awaited, false) : 0;

	pi_parking_go_on(jni, unsafe, absolute, time);
	if (!awaited)
		return;

	uint64_t ns = end(jni, wait);
	if (!(*jni)->ExceptionCheck(jni))
		tell(PI_WAIT_IS_OVER, (struct pi_wait){ NULL, jni, thread, awaited, false, ns });
}

/* A virtual thread parks by unmounting, unless it is pinned. */
static void JNICALL on_unmount(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread)
{
	jobject awaited = in_full ? pi_parking_lock_of(jvmti, jni, thread) : NULL;

	pi_virtual_threads_note_locks(jni, thread);
	if (awaited && keep(jni, begin(jni, thread, awaited, false)))
		unmounted_waiters++;
}

static void JNICALL on_mount(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread)
{
	uint64_t wait = unmounted_waiters ? take_back(false) : 0;

	if (in_full)
		pi_virtual_threads_note(jni, thread);
	if (!wait)
		return;
	unmounted_waiters--;

	uint64_t ns = end(jni, wait);
	jobject awaited = pi_parking_lock_of(jvmti, jni, thread);
	if (awaited)
		tell(PI_WAIT_IS_OVER, (struct pi_wait){ NULL, jni, thread, awaited, false, ns });
}

static bool is_wanted(enum pi_wait_step step)
{
	for (enum pi_subscriber subscriber = 0; subscriber < PI_SUBSCRIBERS; subscriber++)
		if (listeners[subscriber] && listeners[subscriber]->hooks[step])
			return true;
	return false;
}

/* The event that ends a wait goes on first. */
static void enable_events(JNIEnv *jni)
{
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
			has_seats_out || is_wanted(PI_WAIT_IS_OVER));
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
			in_full || is_wanted(PI_WAIT_BLOCKS));
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_WAITED, is_wanted(PI_WAIT_RETURNS));
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_WAIT, is_wanted(PI_WAIT_CALLED));
	pi_virtual_threads_follow(jvmti, jni, has_seats_out ? on_mount : NULL,
				  in_full ? on_unmount : NULL);
}

static bool open_environment(JNIEnv *jni)
{
	static const jvmtiCapabilities capabilities = {
		.can_generate_monitor_events = 1,
		.can_generate_native_method_bind_events = 1,
	};
	static const jvmtiEventCallbacks callbacks = {
		.MonitorContendedEnter = on_block,
		.MonitorContendedEntered = on_entry,
		.MonitorWait = on_wait,
		.MonitorWaited = on_waited,
		.NativeMethodBind = pi_parking_on_bind,
	};
	JavaVM *vm;

	return (*jni)->GetJavaVM(jni, &vm) == 0 &&
	       pi_java_environment(vm, &jvmti, &capabilities, &callbacks) == 0;
}

static bool listen_locked(JNIEnv *jni, enum pi_subscriber subscriber,
			  const struct pi_wait_listener *listener)
{
	bool wants_all = false, hears_parks = true;

	if (!open_environment(jni))
		return false;
	listeners[subscriber] = listener;
	for (enum pi_subscriber each = 0; each < PI_SUBSCRIBERS; each++)
		wants_all |= listeners[each] && listeners[each]->in_full;
	if (wants_all && !in_full) {
		pi_java_learn_own_address(jvmti, jni);
		hears_parks = pi_parking_divert(jvmti, jni, park);
		has_seats_out = true;
	} else if (!wants_all && in_full) {
		pi_parking_restore(jni);
		pi_waiters_disown(jni);
	}
	in_full = wants_all;
	enable_events(jni);
	return hears_parks;
}

bool pi_waits_listen(JNIEnv *jni, enum pi_subscriber subscriber,
		     const struct pi_wait_listener *listener)
{
	pthread_mutex_lock(&lock);
	bool works = listener == listeners[subscriber] || listen_locked(jni, subscriber, listener);
	pthread_mutex_unlock(&lock);
	return works;
}

bool pi_waits_wind_up(JNIEnv *jni)
{
	pthread_mutex_lock(&lock);
	if (has_seats_out && !in_full && !pi_waiters_exist()) {
		has_seats_out = false;
		enable_events(jni);
		pi_virtual_threads_forget(jni);
	}

	bool is_done = !has_seats_out;
	pthread_mutex_unlock(&lock);
	return is_done;
}
