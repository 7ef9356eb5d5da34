/* Brings PinspectProbe and Natives into the JVM. */
#include "agent/jprof/probes/probes.h"
#include "agent/jvmti/java.h"
#include "classfile/rewrite.h"

PI_EMBED_CLASS(probe_bytes, PI_PROBE_CLASS);
PI_EMBED_CLASS(natives_bytes, PI_NATIVES_CLASS);

/* Where JDK 8 keeps what the probes use. */
static const char *const older_names[][2] = { { "jdk/internal/misc/", "sun/misc/" },
					      { "jdk/internal/vm/annotation/",
						"java/lang/invoke/" } };

static jvmtiEnv *jvmti;
static jclass probe;
static jmethodID exercise, current_state, clear_idle;
static jfieldID is_off;

static bool rename_for_jdk8(struct pi_buffer *bytes)
{
	for (size_t i = 0; i < PI_COUNT(older_names); i++) {
		struct pi_buffer renamed = { 0 };
		struct pi_class class;
		struct pi_err err;
		bool parsed = pi_class_parse(&class, bytes->items, bytes->count, &err) == 0;
		if (parsed)
			pi_class_rename(&class, older_names[i][0], older_names[i][1], &renamed);
		pi_class_clear(&class);
		free(bytes->items);
		*bytes = renamed;
		if (!parsed || renamed.failed)
			return false;
	}
	return true;
}

static jclass define_probe(JNIEnv *jni, jclass natives)
{
	bool has_modules = (*jni)->GetVersion(jni) >= JNI_VERSION_9;
	struct pi_buffer bytes = { 0 };
	jclass class = NULL;

	pi_buffer_put(&bytes, probe_bytes, (size_t)(probe_bytes_end - probe_bytes));
	if (!bytes.failed && (has_modules || rename_for_jdk8(&bytes)))
		class = (*jni)->DefineClass(jni, PI_PROBE_CLASS, NULL, (const jbyte *)bytes.items,
					    (jsize)bytes.count);
	free(bytes.items);
	if (class && has_modules &&
	    (*jvmti)->AddModuleReads(jvmti, (*jni)->GetModule(jni, class),
				     (*jni)->GetModule(jni, natives)) != JVMTI_ERROR_NONE)
		return NULL;
	return class;
}

int pi_probes_define(JNIEnv *jni, struct pi_err *err)
{
	if (probe)
		return 0;

	int rc = pi_jprof_environment(&jvmti, &(jvmtiCapabilities){ .can_tag_objects = 1 },
				      &(jvmtiEventCallbacks){ 0 }, err);
	if (rc < 0)
		return rc;

	jclass class = NULL;
	jclass natives =
		(*jni)->DefineClass(jni, PI_NATIVES_CLASS, NULL, (const jbyte *)natives_bytes,
				    (jsize)(natives_bytes_end - natives_bytes));
	if (natives && (*jni)->RegisterNatives(jni, natives, pi_probe_natives,
					       (jint)pi_probe_native_count) == 0)
		class = define_probe(jni, natives);
	/* The lookup initialises the class, before anything that its initialiser calls has
	 * probes. */
	if (class && (exercise = (*jni)->GetStaticMethodID(jni, class, "exercise", "(II)V")) &&
	    (clear_idle = (*jni)->GetStaticMethodID(jni, class, "clearIdle", "()V")) &&
	    (is_off = (*jni)->GetStaticFieldID(jni, class, "isOff", "Z")) &&
	    (current_state = (*jni)->GetStaticMethodID(jni, class, "state", "()I")))
		probe = (*jni)->NewGlobalRef(jni, class);
	(*jni)->ExceptionClear(jni);
	return probe ? 0
		     : pi_fail(err, EBUSY,
			       "cannot define the probes; is another copy of the agent loaded?");
}

bool pi_probes_are_visible(JNIEnv *jni, jobject loader)
{
	return pi_java_loader_gives(jvmti, jni, loader, probe);
}

bool pi_probes_exercise(JNIEnv *jni, uint32_t method, int calls)
{
	(*jni)->CallStaticVoidMethod(jni, probe, exercise, (jint)method, calls);

	bool threw = (*jni)->ExceptionCheck(jni);
	(*jni)->ExceptionClear(jni);
	return !threw;
}

void pi_probes_set_off(JNIEnv *jni, bool off)
{
	(*jni)->SetStaticBooleanField(jni, probe, is_off, off);
}

void pi_probes_clear_idle(JNIEnv *jni)
{
	(*jni)->CallStaticVoidMethod(jni, probe, clear_idle);
	/* In a full heap, idle probes only stay slower. */
	(*jni)->ExceptionClear(jni);
}

static bool is_carrier(JNIEnv *jni)
{
	char *signature = NULL;
	jthread thread;

	if ((*jvmti)->GetCurrentThread(jvmti, &thread) != JVMTI_ERROR_NONE || !thread)
		return true;

	jclass class = (*jni)->GetObjectClass(jni, thread);
	bool carries = (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) ||
		       strcmp(signature, "Ljdk/internal/misc/CarrierThread;") == 0;
	pi_jprof_release(jvmti, signature);
	(*jni)->DeleteLocalRef(jni, class);
	(*jni)->DeleteLocalRef(jni, thread);
	return carries;
}

uint32_t pi_probes_current_state(JNIEnv *jni)
{
	struct pi_host *host = pi_host_get();

	if (!host || host->is_ours || host->gauge)
		return 0;
	if (host->own && host->own->thread_id == host->own_id)
		return pi_call_state_offset(host->own);

	uint32_t offset = (uint32_t)(*jni)->CallStaticIntMethod(jni, probe, current_state);
	if ((*jni)->ExceptionCheck(jni)) {
		(*jni)->ExceptionClear(jni);
		return 0;
	}

	struct pi_call_state *state = pi_call_state_at(offset);
	int64_t id = state->thread_id;
	if (id != PI_NO_THREAD && !host->carries &&
	    !(host->carries = state->is_virtual || is_carrier(jni))) {
		host->own = state;
		host->own_id = id;
	}
	return offset;
}
