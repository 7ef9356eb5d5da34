#include "agent/jvmti/virtual_threads.h"

#include "agent/sampler/jvm.h"

#define JNI_OF_JDK(release) ((release) << 16)

/* Numbers count up, so a thread keeps its place until this many younger ones have run. */
#define PLACES 16384
#define NOTED_LOCKS 4

static struct place {
	atomic_flag is_busy;
	_Atomic uint64_t number;
	jweak thread;
	_Atomic uint8_t lock_count;
	_Atomic uint64_t locks[NOTED_LOCKS]; /* their addresses at that time */
} places[PLACES];

static jvmtiEnv *environment;
static _Atomic jvmtiExtensionFunction get_mounted;
static _Atomic bool owners_are_numbers;

static void find_function(jvmtiEnv *jvmti)
{
	jvmtiExtensionFunctionInfo *all = NULL;
	jint count = 0;

	(*jvmti)->GetExtensionFunctions(jvmti, &count, &all);
	for (jint i = 0; i < count; i++) {
		if (strcmp(all[i].id, "com.sun.hotspot.functions.GetVirtualThread") == 0)
			get_mounted = all[i].func;
		pi_jprof_release(jvmti, all[i].id);
		pi_jprof_release(jvmti, all[i].short_description);
		pi_jprof_release(jvmti, all[i].errors);
		pi_java_release_parameters(jvmti, all[i].params, all[i].param_count);
	}
	pi_jprof_release(jvmti, all);
}

void pi_virtual_threads_follow(jvmtiEnv *jvmti, JNIEnv *jni, pi_mount_hook *on_mount,
			       pi_mount_hook *on_unmount)
{
	if (!environment && on_mount && pi_java_admit_virtual_threads(jvmti)) {
		environment = jvmti;
		owners_are_numbers = (*jni)->GetVersion(jni) >= JNI_OF_JDK(24);
		find_function(jvmti);
	}
	if (environment)
		pi_java_follow_mounts(environment, on_mount, on_unmount);
}

jthread pi_virtual_thread_on(jthread carrier)
{
	jthread mounted = NULL;

	return get_mounted && get_mounted(environment, carrier, &mounted) == 0 ? mounted : NULL;
}

/* Nobody waits for a place: a thread that finds it busy tries again at its next mount. */
static void fill(JNIEnv *jni, struct place *place, uint64_t number, jthread thread)
{
	if (place->number == number || atomic_flag_test_and_set(&place->is_busy))
		return;
	if (place->thread)
		(*jni)->DeleteWeakGlobalRef(jni, place->thread);
	place->thread = thread ? (*jni)->NewWeakGlobalRef(jni, thread) : NULL;
	place->number = number;
	atomic_flag_clear(&place->is_busy);
}

void pi_virtual_threads_note(JNIEnv *jni, jthread self)
{
	uint64_t number = owners_are_numbers ? pi_java_number_of(jni, self) : 0;

	if (!number)
		return;
	places[number % PLACES].lock_count = 0;
	fill(jni, &places[number % PLACES], number, self);
}

/* When it is blocked on a monitor, the JVM has taken its locks away by the time of the unmount. */
void pi_virtual_threads_note_locks(JNIEnv *jni, jthread self)
{
	uint64_t locks[PI_FAST_LOCKS];
	size_t count =
		owners_are_numbers ? pi_jvm_fast_locks(pi_java_own_address(jni), true, locks) : 0;
	uint64_t number = count ? pi_java_number_of(jni, self) : 0;
	struct place *place = &places[number % PLACES];

	if (!number || place->number != number)
		return;
	count = PI_MIN(count, NOTED_LOCKS);
	for (size_t i = 0; i < count; i++)
		place->locks[i] = locks[i];
	place->lock_count = (uint8_t)count;
}

jthread pi_virtual_thread_numbered(JNIEnv *jni, uint64_t number)
{
	struct place *place = &places[number % PLACES];

	if (place->number != number || atomic_flag_test_and_set(&place->is_busy))
		return NULL;

	jthread thread = place->number == number ? (*jni)->NewLocalRef(jni, place->thread) : NULL;
	atomic_flag_clear(&place->is_busy);
	return thread;
}

jthread pi_virtual_thread_holding(JNIEnv *jni, uint64_t object)
{
	for (size_t i = 0; owners_are_numbers && i < PLACES; i++)
		for (size_t lock = places[i].lock_count; lock-- > 0;)
			if (places[i].locks[lock] == object)
				return pi_virtual_thread_numbered(jni, places[i].number);
	return NULL;
}

void pi_virtual_threads_forget(JNIEnv *jni)
{
	for (size_t i = 0; owners_are_numbers && i < PLACES; i++)
		fill(jni, &places[i], 0, NULL);
}
