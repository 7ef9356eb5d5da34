/* Samples the time that threads wait for monitors, and for the locks of java.util.concurrent. */
#include "base/clock.h"
#include "capture/agent/snapshot.h"
#include "jprof/agent/sampled/events.h"

#define LOCKS "java/util/concurrent/locks/"
#define SEAT_MASK ((UINT64_C(1) << PI_SEAT_BITS) - 1)

typedef void(JNICALL *park_function)(JNIEnv *, jobject, jboolean, jlong);

/* A thread that parks on anything else waits for work or for a result, not for a lock. */
static const char *const lock_names[] = { LOCKS "ReentrantLock$Sync",
					  LOCKS "ReentrantReadWriteLock$Sync",
					  LOCKS "StampedLock" };

static jvmtiEnv *environment;
static jclass lock_classes[PI_COUNT(lock_names)], unsafe;
static jfieldID blocker_field;
static jmethodID park_method, register_method;
static _Atomic park_function real_park;
static _Atomic bool is_on;

/* The waiter has the lock by now, so a wait that draws no sample must cost next to nothing. */
static void record_wait(JNIEnv *jni, jthread blocked, jobject lock, uint64_t waited_ns)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_LOCK].interval;
	uint32_t weight =
		is_on && interval ? pi_sampled_weight((double)waited_ns / (double)interval) : 0;
	char name[PI_CLASS_NAME_SIZE];

	if (weight == 0)
		return;
	/* A virtual thread has the monitor before its frames are back on the carrier's stack. */
	if (blocked && !pi_java_address_of(jni, blocked)) {
		pi_holders_tell_waiter(environment, jni, lock, weight);
		return;
	}
	pi_java_type_of(environment, jni, lock, PI_AS_IN_SOURCE, name);
	pi_snapshot_here(PI_SOURCE_LOCK, weight, (struct pi_remark){ name, strlen(name) + 1, 0 });
}

/* The JVM keeps the start and the seat, since a virtual thread may go on with another carrier. */
void JNICALL pi_waits_on_block(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	uint64_t start = pi_now() << PI_SEAT_BITS;
	unsigned seat = pi_holders_sit(jni, monitor, thread);

	if ((*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)(start | seat)) != 0)
		pi_holders_leave(jni, seat);
}

void JNICALL pi_waits_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	uint64_t end = pi_now() << PI_SEAT_BITS;
	void *stored = NULL;

	if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, &stored) != 0 || !stored)
		return;
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
	pi_holders_leave(jni, (uintptr_t)stored & SEAT_MASK);
	record_wait(jni, thread, monitor, (end - ((uintptr_t)stored & ~SEAT_MASK)) >> PI_SEAT_BITS);
}

static jobject awaited_lock(JNIEnv *jni)
{
	jthread thread = NULL;

	if (!is_on || (*environment)->GetCurrentThread(environment, &thread) != 0 || !thread)
		return NULL;

	jobject blocker = (*jni)->GetObjectField(jni, thread, blocker_field);
	for (size_t i = 0; blocker && i < PI_COUNT(lock_classes); i++)
		if (lock_classes[i] && (*jni)->IsInstanceOf(jni, blocker, lock_classes[i]))
			return blocker;
	return NULL;
}

static void JNICALL park(JNIEnv *jni, jobject self, jboolean absolute, jlong time)
{
	/* We are about to learn where it is, and park() may return for no reason. */
	if (!real_park)
		return;

	jobject lock = awaited_lock(jni);

	if (!lock) {
		real_park(jni, self, absolute, time);
		return;
	}

	uint64_t start = pi_now();
	unsigned seat = pi_holders_sit(jni, lock, NULL);
	real_park(jni, self, absolute, time);
	pi_holders_leave(jni, seat);
	if (!(*jni)->ExceptionCheck(jni))
		record_wait(jni, NULL, lock, pi_now() - start);
}

void JNICALL pi_waits_on_bind(jvmtiEnv *jvmti PI_UNUSED, JNIEnv *jni PI_UNUSED,
			      jthread thread PI_UNUSED, jmethodID method, void *address,
			      void **replacement)
{
	if (method == park_method && is_on && address != park) {
		real_park = address;
		*replacement = park;
	}
}

static void register_natives(JNIEnv *jni)
{
	(*jni)->CallStaticVoidMethod(jni, unsafe, register_method);
	(*jni)->ExceptionCheck(jni);
}

/* The JVM tells where a native is only when that changes: as Unsafe puts its own back. */
static void take_park(JNIEnv *jni)
{
	static const JNINativeMethod native = { "park", "(ZJ)V", park };

	if ((*jni)->RegisterNatives(jni, unsafe, &native, 1) != 0)
		return;
	pi_jprof_enable(environment, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
	register_natives(jni);
	pi_jprof_enable(environment, JVMTI_EVENT_NATIVE_METHOD_BIND, false);
}

static void look_up(JNIEnv *jni)
{
	for (size_t i = 0; i < PI_COUNT(lock_names); i++)
		lock_classes[i] = pi_java_class(jni, lock_names[i]);
	blocker_field = pi_java_field(jni, "java/lang/Thread", "parkBlocker", "Ljava/lang/Object;");
	unsafe = pi_java_class(jni, "jdk/internal/misc/Unsafe")
			 ?: pi_java_class(jni, "sun/misc/Unsafe");
	if (unsafe && blocker_field &&
	    (park_method = (*jni)->GetMethodID(jni, unsafe, "park", "(ZJ)V")))
		register_method = (*jni)->GetStaticMethodID(jni, unsafe, "registerNatives", "()V");
	(*jni)->ExceptionClear(jni);
}

bool pi_waits_start(jvmtiEnv *jvmti, JNIEnv *jni)
{
	if (!environment)
		look_up(jni);
	environment = jvmti;
	is_on = true;
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, true);
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, true);
	return register_method && pi_java_as_boot_code(jni, take_park) && real_park;
}

void pi_waits_stop(jvmtiEnv *jvmti, JNIEnv *jni)
{
	if (!atomic_exchange(&is_on, false))
		return;
	pi_jprof_enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, false);
	if (register_method)
		pi_java_as_boot_code(jni, register_natives);
}
