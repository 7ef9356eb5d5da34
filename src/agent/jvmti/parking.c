#include "agent/jvmti/parking.h"

#define CONCURRENT "java/util/concurrent/"
#define LOCKS CONCURRENT "locks/"
#define OWNABLE LOCKS "AbstractOwnableSynchronizer"

static const char *const lock_names[] = { LOCKS "ReentrantLock$Sync",
					  LOCKS "ReentrantReadWriteLock$Sync", LOCKS "StampedLock",
					  CONCURRENT "Semaphore$Sync" };

/* A subclass of these is a lock if it has an exclusive mode. Latches and futures have none. */
static struct framework {
	const char *name, *descriptor;
	jclass class;
	jmethodID try_acquire;
} frameworks[] = { { .name = LOCKS "AbstractQueuedSynchronizer", .descriptor = "(I)Z" },
		   { .name = LOCKS "AbstractQueuedLongSynchronizer", .descriptor = "(J)Z" } };

static jvmtiEnv *environment;
static jclass lock_classes[PI_COUNT(lock_names)], ownable, unsafe;
static jfieldID blocker_field, owner_field;
static jmethodID park_method, register_method;
static pi_park_function *_Atomic real_park, *_Atomic diversion;

static bool is_a(JNIEnv *jni, jobject object, jclass class)
{
	return class && (*jni)->IsInstanceOf(jni, object, class);
}

static bool has_exclusive_mode(jvmtiEnv *jvmti, JNIEnv *jni, jobject blocker,
			       const struct framework *framework)
{
	jclass class = (*jni)->GetObjectClass(jni, blocker);
	jint status = 0;

	/* The look-up would wait for an initialisation that is under way. */
	(*jvmti)->GetClassStatus(jvmti, class, &status);
	return status & JVMTI_CLASS_STATUS_INITIALIZED &&
	       (*jni)->GetMethodID(jni, class, "tryAcquire", framework->descriptor) !=
		       framework->try_acquire;
}

jobject pi_parking_lock_of(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	jobject blocker = blocker_field ? (*jni)->GetObjectField(jni, thread, blocker_field) : NULL;

	for (size_t i = 0; blocker && i < PI_COUNT(lock_classes); i++)
		if (is_a(jni, blocker, lock_classes[i]))
			return blocker;
	for (size_t i = 0; blocker && i < PI_COUNT(frameworks); i++)
		if (frameworks[i].try_acquire && is_a(jni, blocker, frameworks[i].class))
			return has_exclusive_mode(jvmti, jni, blocker, &frameworks[i]) ? blocker
										       : NULL;
	return NULL;
}

jthread pi_parking_owner_of(JNIEnv *jni, jobject lock)
{
	return owner_field && is_a(jni, lock, ownable)
		       ? (*jni)->GetObjectField(jni, lock, owner_field)
		       : NULL;
}

void JNICALL pi_parking_go_on(JNIEnv *jni, jobject self, jboolean absolute, jlong time)
{
	/* Otherwise we are about to learn where it is, and park() may return for no reason. */
	if (real_park)
		real_park(jni, self, absolute, time);
}

void JNICALL pi_parking_on_bind(jvmtiEnv *jvmti PI_UNUSED, JNIEnv *jni PI_UNUSED,
				jthread thread PI_UNUSED, jmethodID method, void *address,
				void **replacement)
{
	if (method == park_method && address != diversion) {
		real_park = address;
		*replacement = diversion;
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
	JNINativeMethod native = { "park", "(ZJ)V", diversion };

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
	for (struct framework *each = frameworks; each < frameworks + PI_COUNT(frameworks); each++)
		if ((each->class = pi_java_class(jni, each->name)))
			each->try_acquire = (*jni)->GetMethodID(jni, each->class, "tryAcquire",
								each->descriptor);
	ownable = pi_java_class(jni, OWNABLE);
	owner_field = pi_java_field(jni, OWNABLE, "exclusiveOwnerThread", "Ljava/lang/Thread;");
	blocker_field = pi_java_field(jni, "java/lang/Thread", "parkBlocker", "Ljava/lang/Object;");
	unsafe = pi_java_class(jni, "jdk/internal/misc/Unsafe")
			 ?: pi_java_class(jni, "sun/misc/Unsafe");
	if (unsafe && blocker_field &&
	    (park_method = (*jni)->GetMethodID(jni, unsafe, "park", "(ZJ)V")))
		register_method = (*jni)->GetStaticMethodID(jni, unsafe, "registerNatives", "()V");
	(*jni)->ExceptionClear(jni);
}

bool pi_parking_divert(jvmtiEnv *jvmti, JNIEnv *jni, pi_park_function *to)
{
	if (!environment)
		look_up(jni);
	environment = jvmti;
	diversion = to;
	return register_method && pi_java_as_boot_code(jni, take_park) && real_park;
}

void pi_parking_restore(JNIEnv *jni)
{
	if (register_method)
		pi_java_as_boot_code(jni, register_natives);
}
