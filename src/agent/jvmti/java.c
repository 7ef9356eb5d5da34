#include "agent/jvmti/java.h"

#include <ctype.h>
#include <pthread.h>

#include "agent/jprof/agent.h"
#include "agent/sampler/jvm.h"

#define BOOT_CLASS "pinspect/Boot"
#define FIRST_DEPTH 256

PI_EMBED_CLASS(boot_bytes, BOOT_CLASS);

static jfieldID _Atomic native_field, id_field;
static _Atomic uintptr_t jni_offset; /* a JNIEnv is part of its JavaThread */

static const char *primitive_name(char letter)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const names[] = { "byte", "char", "double", "float",
					     "int",  "long", "short",  "boolean" };
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : "void";
}

/* Before JDK 15, JVMTI adds a number to these names, which the unwinder does not see. */
static const char *end_of_name(const char *name)
{
	const char *end = strchrnul(name, ';'), *slash = strrchr(name, '/');

	return slash && isdigit((unsigned char)slash[1]) &&
			       (strstr(name, "$$Lambda$") || strstr(name, "/LambdaForm$"))
		       ? slash
		       : end;
}

static void spell(const char *signature, enum pi_spelling spelling, char *name)
{
	size_t dimensions = strspn(signature, "["), length = 0;
	bool is_class = signature[dimensions] == 'L';
	const char *base =
		is_class ? signature + dimensions + 1 : primitive_name(signature[dimensions]);

	for (const char *end = end_of_name(base); base < end && length < PI_CLASS_NAME_SIZE - 1;
	     base++) {
		if (spelling == PI_AS_IN_SOURCE)
			name[length++] = (char)(*base == '/' ? '.' : *base == '.' ? '/' : *base);
		else
			name[length++] = is_class ? *base : (char)toupper(*base);
	}
	name[length] = '\0';
	for (; dimensions > 0 && length < PI_CLASS_NAME_SIZE - 2; dimensions--, length += 2)
		memcpy(name + length, "[]", sizeof("[]"));
}

void pi_java_class_name(jvmtiEnv *jvmti, jclass class, enum pi_spelling spelling,
			char name[PI_CLASS_NAME_SIZE])
{
	char *signature = NULL;

	(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
	spell(signature ?: "L[unknown];", spelling, name);
	pi_jprof_release(jvmti, signature);
}

void pi_java_type_of(jvmtiEnv *jvmti, JNIEnv *jni, jobject object, enum pi_spelling spelling,
		     char name[PI_CLASS_NAME_SIZE])
{
	jclass class = (*jni)->GetObjectClass(jni, object);

	pi_java_class_name(jvmti, class, spelling, name);
	(*jni)->DeleteLocalRef(jni, class);
}

jvmtiError pi_java_environment(JavaVM *vm, jvmtiEnv **jvmti, const jvmtiCapabilities *capabilities,
			       const jvmtiEventCallbacks *callbacks)
{
	if (!*jvmti && (*vm)->GetEnv(vm, (void **)jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return JVMTI_ERROR_NOT_AVAILABLE;
	return (**jvmti)->AddCapabilities(*jvmti, capabilities)
		       ?: (**jvmti)->SetEventCallbacks(*jvmti, callbacks, sizeof(*callbacks));
}

struct pi_java_frames pi_java_frames_of(jvmtiEnv *jvmti, jthread thread)
{
	struct pi_java_frames frames = { 0 };

	for (jint room = FIRST_DEPTH;; room *= 8) {
		jvmtiFrameInfo *items = reallocarray(frames.items, (size_t)room, sizeof(*items));
		if (!items)
			return frames;
		frames.items = items;
		if ((*jvmti)->GetStackTrace(jvmti, thread, 0, room, items, &frames.depth) != 0)
			frames.depth = 0;
		if (frames.depth < room)
			return frames;
	}
}

struct pi_stack_bounds pi_java_stack_bounds(void)
{
	static _Thread_local struct pi_stack_bounds bounds;
	pthread_attr_t attributes;
	void *low;
	size_t size;

	if (!bounds.high && pthread_getattr_np(pthread_self(), &attributes) == 0) {
		if (pthread_attr_getstack(&attributes, &low, &size) == 0)
			bounds = (struct pi_stack_bounds){ (uintptr_t)low, (uintptr_t)low + size };
		pthread_attr_destroy(&attributes);
	}
	return bounds;
}

jclass pi_java_class(JNIEnv *jni, const char *name)
{
	jclass local = (*jni)->FindClass(jni, name);

	(*jni)->ExceptionClear(jni);

	jclass global = local ? (*jni)->NewGlobalRef(jni, local) : NULL;
	(*jni)->DeleteLocalRef(jni, local);
	return global;
}

jfieldID pi_java_field(JNIEnv *jni, const char *class, const char *name, const char *type)
{
	jclass local = (*jni)->FindClass(jni, class);
	jfieldID field = local ? (*jni)->GetFieldID(jni, local, name, type) : NULL;

	(*jni)->ExceptionClear(jni);
	(*jni)->DeleteLocalRef(jni, local);
	return field;
}

static bool ask_loader(jvmtiEnv *jvmti, JNIEnv *jni, jobject loader, jclass probe)
{
	char text[PI_CLASS_NAME_SIZE];

	pi_java_class_name(jvmti, probe, PI_AS_IN_SOURCE, text);

	jclass class = (*jni)->GetObjectClass(jni, probe);
	jmethodID for_name = (*jni)->GetStaticMethodID(
		jni, class, "forName",
		"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
	jstring name = for_name ? (*jni)->NewStringUTF(jni, text) : NULL;
	jobject found =
		name ? (*jni)->CallStaticObjectMethod(jni, class, for_name, name, JNI_FALSE, loader)
		     : NULL;

	(*jni)->ExceptionClear(jni);
	return (*jni)->IsSameObject(jni, found, probe);
}

/* The JVM remembers a loader's answer, so the first probe does not ask it again. */
bool pi_java_loader_gives(jvmtiEnv *jvmti, JNIEnv *jni, jobject loader, jclass probe)
{
	static _Thread_local bool is_asking;
	jlong has_agreed = 0;

	(*jvmti)->GetTag(jvmti, loader, &has_agreed);
	if (has_agreed || is_asking)
		return true;
	is_asking = true;
	has_agreed = ask_loader(jvmti, jni, loader, probe);
	is_asking = false;
	(*jvmti)->SetTag(jvmti, loader, has_agreed);
	return has_agreed;
}

bool pi_java_replace_class(jvmtiEnv *jvmti, const struct pi_buffer *class, jint *size,
			   unsigned char **bytes)
{
	if (!class->items || (*jvmti)->Allocate(jvmti, (jlong) class->count, bytes) != 0)
		return false;
	memcpy(*bytes, class->items, class->count);
	*size = (jint) class->count;
	return true;
}

static void JNICALL call(JNIEnv *jni, jclass class PI_UNUSED, jlong function)
{
	((void (*)(JNIEnv *))function)(jni);
}

bool pi_java_as_boot_code(JNIEnv *jni, void (*function)(JNIEnv *))
{
	static const JNINativeMethod native = { "call", "(J)V", call };
	jclass class = (*jni)->FindClass(jni, BOOT_CLASS);
	jmethodID run = NULL;

	(*jni)->ExceptionClear(jni);
	if (!class)
		class = (*jni)->DefineClass(jni, BOOT_CLASS, NULL, (const jbyte *)boot_bytes,
					    (jsize)(boot_bytes_end - boot_bytes));
	if (class && (*jni)->RegisterNatives(jni, class, &native, 1) == 0)
		run = (*jni)->GetStaticMethodID(jni, class, "run", "(J)V");
	if (run)
		(*jni)->CallStaticVoidMethod(jni, class, run, (jlong)function);

	bool done = run && !(*jni)->ExceptionCheck(jni);
	(*jni)->ExceptionClear(jni);
	(*jni)->DeleteLocalRef(jni, class);
	return done;
}

bool pi_java_start_thread(jvmtiEnv *jvmti, JNIEnv *jni, jvmtiStartFunction function, void *argument)
{
	jthreadGroup *groups = NULL;
	jthread thread = NULL;
	jint count = 0;

	if ((*jni)->PushLocalFrame(jni, 8) < 0) {
		(*jni)->ExceptionClear(jni);
		return false;
	}
	(*jvmti)->GetTopThreadGroups(jvmti, &count, &groups);

	jclass class = count > 0 ? (*jni)->FindClass(jni, "java/lang/Thread") : NULL;
	jmethodID make = class ? (*jni)->GetMethodID(jni, class, "<init>",
						     "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")
			       : NULL;
	jstring name = make ? (*jni)->NewStringUTF(jni, "pinspect") : NULL;
	if (name)
		thread = (*jni)->NewObject(jni, class, make, groups[0], name);
	(*jni)->ExceptionClear(jni);

	bool started = thread && (*jvmti)->RunAgentThread(jvmti, thread, function, argument,
							  JVMTI_THREAD_NORM_PRIORITY) == 0;
	pi_jprof_release(jvmti, groups);
	(*jni)->PopLocalFrame(jni, NULL);
	return started;
}

void pi_java_prepare(JNIEnv *jni)
{
	if (id_field)
		return;
	native_field = pi_java_field(jni, "java/lang/Thread", "eetop", "J");
	id_field = pi_java_field(jni, "java/lang/Thread", "tid", "J");
	pi_jvm_watch((const void *)(*jni)->GetVersion);
}

uint64_t pi_java_number_of(JNIEnv *jni, jthread thread)
{
	return id_field ? (uint64_t)(*jni)->GetLongField(jni, thread, id_field) : 0;
}

uint64_t pi_java_address_of(JNIEnv *jni, jthread thread)
{
	return native_field ? (uint64_t)(*jni)->GetLongField(jni, thread, native_field) : 0;
}

uint64_t pi_java_own_address(JNIEnv *jni)
{
	return jni_offset ? (uintptr_t)jni - jni_offset : 0;
}

void pi_java_learn_own_address(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jthread self = NULL;

	pi_java_prepare(jni);
	(*jvmti)->GetCurrentThread(jvmti, &self);

	uint64_t address = self ? pi_java_address_of(jni, self) : 0;
	if (address && (uintptr_t)jni - address < UINT16_MAX)
		jni_offset = (uintptr_t)jni - address;
	(*jni)->DeleteLocalRef(jni, self);
}

unsigned pi_java_thread_id(JNIEnv *jni, jthread thread)
{
	return pi_jvm_system_id(pi_java_address_of(jni, thread))
		       ?: PI_VIRTUAL_TID | (unsigned)pi_java_number_of(jni, thread);
}
