/* The native methods of com.ibm.perfutil.Itt, and the JVM's events that go with them. */
#include <jvmti.h>

#include "agent/itt/calls.h"
#include "agent/jvmti/jdk21.h"
#include "agent/jvmti/mounts.h"
#include "base/util.h"

#define METHOD(type, name, ...)                                  \
	JNIEXPORT type JNICALL Java_com_ibm_perfutil_Itt_##name( \
		PI_UNUSED JNIEnv *env, PI_UNUSED jclass class, ##__VA_ARGS__)

#define MAX_DEPTH ((1 << PI_DEPTH_BITS) - 1)

static jvmtiEnv *jvmti; /* or NULL */
static uint64_t gc_names;

/* The virtual thread that this thread carries, if that has an open task. */
static PI_THREAD_LOCAL uint64_t carried;

static void JNICALL on_gc_start(PI_UNUSED jvmtiEnv *own)
{
	if (!pi_itt_is_quiet())
		pi_itt_write(PI_OP_BEGIN,
			     &(struct pi_journal_call){ .step.what = gc_names, .kind = PI_TASK_GC },
			     NULL);
}

static void JNICALL on_gc_finish(PI_UNUSED jvmtiEnv *own)
{
	pi_itt_write(PI_OP_END,
		     &(struct pi_journal_call){ .step.what = gc_names, .kind = PI_TASK_GC }, NULL);
}

static void carry(uint64_t fiber)
{
	if (fiber != carried)
		pi_itt_write(PI_OP_MOUNT, &(struct pi_journal_call){ .value = fiber }, NULL);
	carried = fiber;
}

static void JNICALL on_mount(jvmtiEnv *own, PI_UNUSED JNIEnv *env, jthread thread)
{
	void *fiber;

	if ((*own)->GetThreadLocalStorage(own, thread, &fiber) == JVMTI_ERROR_NONE)
		carry((uintptr_t)fiber);
}

static void JNICALL on_unmount(PI_UNUSED jvmtiEnv *own, PI_UNUSED JNIEnv *env,
			       PI_UNUSED jthread thread)
{
	carry(0);
}

static bool hear_mounts(void)
{
	return jvmti && pi_java_admit_virtual_threads(jvmti) &&
	       pi_java_follow_mounts(jvmti, on_mount, on_unmount);
}

/* These events slow every switch, so they wait for a task that samples are to be tied to. */
static bool follows_mounts(void)
{
	static atomic_flag asked;
	static _Atomic bool failed;

	if (!pi_itt_stream.has_stacks)
		return false;
	if (!atomic_flag_test_and_set(&asked))
		failed = !hear_mounts();
	return jvmti && !failed;
}

METHOD(void, startCollector)
{
	jvmtiCapabilities wanted = { .can_generate_garbage_collection_events = 1 };
	jvmtiEventCallbacks callbacks = { .GarbageCollectionStart = on_gc_start,
					  .GarbageCollectionFinish = on_gc_finish };
	JavaVM *vm;

	pi_itt_start();
	gc_names = pi_step_what(0, pi_itt_number_of("JVM", PI_ITT_WHOLE),
				pi_itt_number_of("GC pause", PI_ITT_WHOLE));
	if (jvmti || (*env)->GetJavaVM(env, &vm) != JNI_OK ||
	    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK ||
	    (*jvmti)->AddCapabilities(jvmti, &wanted) != JVMTI_ERROR_NONE)
		return;
	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					   JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, NULL);
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					   JVMTI_EVENT_GARBAGE_COLLECTION_START, NULL);
}

/* The array ends in a NUL. */
static const struct pi_itt_name *name_in(JNIEnv *env, jbyteArray array)
{
	jbyte *bytes = (*env)->GetByteArrayElements(env, array, NULL);
	const struct pi_itt_name *name = pi_itt_name((const char *)bytes, PI_ITT_WHOLE);

	if (bytes)
		(*env)->ReleaseByteArrayElements(env, array, bytes, JNI_ABORT);
	return name;
}

METHOD(jint, numberOf, jbyteArray text)
{
	const struct pi_itt_name *name = name_in(env, text);

	return name ? name->string.extra1 : 0;
}

METHOD(jlong, counterNamed, jbyteArray domain_text, jbyteArray text)
{
	const struct pi_itt_name *domain = name_in(env, domain_text);
	const struct pi_itt_name *name = domain ? name_in(env, text) : NULL;

	return name ? (jlong)pi_itt_counter_create_typed(name->text, domain->text,
							 __itt_metadata_s64)
		    : 0;
}

METHOD(void, push, jint domain, jint name)
{
	pi_itt_push((uint32_t)domain, (uint32_t)name);
}

METHOD(void, pop)
{
	pi_itt_task_end(NULL);
}

METHOD(void, pushVirtual, jint domain, jint name, jlong fiber, jint depth)
{
	if (depth == 1 && follows_mounts()) {
		(*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)fiber);
		carry((uint64_t)fiber);
	}
	if (depth > MAX_DEPTH)
		pi_itt_lose();
	else if (!pi_itt_is_quiet())
		pi_itt_write(PI_OP_BEGIN,
			     &(struct pi_journal_call){ .step.what = pi_step_what((uint32_t)depth,
										  (uint32_t)domain,
										  (uint32_t)name),
							.value = (uint64_t)fiber },
			     NULL);
}

METHOD(void, popVirtual, jlong fiber, jint depth)
{
	if (depth <= MAX_DEPTH)
		pi_itt_write(
			PI_OP_END,
			&(struct pi_journal_call){ .step.what = pi_step_what((uint32_t)depth, 0, 0),
						   .value = (uint64_t)fiber },
			NULL);
	if (depth == 1 && follows_mounts()) {
		(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
		carry(0);
	}
}

METHOD(void, mark, jint domain, jint name, jlong fiber)
{
	if (!pi_itt_is_quiet())
		pi_itt_write(PI_OP_MARKER,
			     &(struct pi_journal_call){
				     .step.what = pi_step_what(0, (uint32_t)domain, (uint32_t)name),
				     .value = (uint64_t)fiber,
				     .kind = PI_SCOPE_THREAD },
			     NULL);
}

METHOD(void, setCounter, jlong counter, jlong value)
{
	pi_itt_counter_set_value((__itt_counter)counter, &value);
}

METHOD(void, addToCounter, jlong counter, jlong delta)
{
	pi_itt_counter_inc_delta((__itt_counter)counter, (unsigned long long)delta);
}
