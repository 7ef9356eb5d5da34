/* The ways into async-profiler: as a JVM's agent, through JNI, from C, and by LD_PRELOAD. */
#include <jvmti.h>

#include "agent/asprof/session.h"
#include "agent/control/recorder.h"

/* What Agent_OnAttach returns, by which async-profiler's launcher tells the cause. */
#define BAD_ARGUMENTS 100
#define FAILED 200

#define MOST_LOADER_FRAMES 16

#define NATIVE(name) Java_one_profiler_AsyncProfiler_##name
PI_EXPORT void NATIVE(start0)(JNIEnv *jni, jobject self, jstring event, jlong interval,
			      jboolean resets);
PI_EXPORT void NATIVE(stop0)(JNIEnv *jni, jobject self);
PI_EXPORT jstring NATIVE(execute0)(JNIEnv *jni, jobject self, jstring command);
PI_EXPORT jbyteArray NATIVE(execute1)(JNIEnv *jni, jobject self, jstring command);
PI_EXPORT jlong NATIVE(getSamples)(JNIEnv *jni, jobject self);
PI_EXPORT void NATIVE(filterThread0)(JNIEnv *jni, jobject self, jobject thread, jboolean enables);
PI_EXPORT void asprof_init(void);
PI_EXPORT const char *asprof_execute(const char *command,
				     void (*write)(const char *text, size_t size));
PI_EXPORT const char *asprof_error_str(const char *error);

static jvmtiEnv *jvmti;
static char *first_command;

static bool is_bad_command(int rc)
{
	return rc == -EINVAL || rc == -ENOTSUP || rc == -E2BIG;
}

static int execute_aloud(const char *command)
{
	PI_LOCAL_BUFFER(answer);
	struct pi_err err;
	int rc = pi_asprof_execute(command, &answer, &err);

	if (rc < 0)
		pi_asprof_complain(command, &err);
	else if (answer.count > 0 && strcmp((char *)answer.items, "OK") != 0 &&
		 fwrite(answer.items, 1, answer.count, stdout) > 0)
		fflush(stdout);
	return rc;
}

static void JNICALL on_start(jvmtiEnv *env PI_UNUSED, JNIEnv *jni PI_UNUSED,
			     jthread thread PI_UNUSED)
{
	if (first_command)
		execute_aloud(first_command);
}

static void JNICALL on_death(jvmtiEnv *env PI_UNUSED, JNIEnv *jni PI_UNUSED)
{
	pi_asprof_shut_down();
}

static bool watch(JavaVM *vm)
{
	static const jvmtiEventCallbacks callbacks = { .VMInit = on_start, .VMDeath = on_death };

	pi_known_jvm = vm;
	if (jvmti || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
		return jvmti != NULL;
	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
	return true;
}

PI_EXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved PI_UNUSED)
{
	static struct pi_asprof parsed;
	struct pi_err err;

	if (options && pi_asprof_parse(options, &parsed, &err) < 0) {
		pi_asprof_complain(options, &err);
		return BAD_ARGUMENTS;
	}
	first_command = options ? strdup(options) : NULL;
	return watch(vm) ? 0 : FAILED;
}

PI_EXPORT jint Agent_OnAttach(JavaVM *vm, char *options, void *reserved PI_UNUSED)
{
	int rc = watch(vm) ? execute_aloud(options ?: "") : -EIO;

	return rc == 0 ? 0 : is_bad_command(rc) ? BAD_ARGUMENTS : FAILED;
}

/* Throws, and returns false, if the command fails. */
static bool execute(JNIEnv *jni, const char *format, jstring text, jlong number,
		    struct pi_buffer *answer)
{
	const char *chars = text ? (*jni)->GetStringUTFChars(jni, text, NULL) : NULL;
	PI_LOCAL_BUFFER(command);
	struct pi_err err = { "out of memory" };

	pi_buffer_printf(&command, "%s%s", format, chars ?: "");
	if (number > 0)
		pi_buffer_printf(&command, ",interval=%lld", (long long)number);
	if (chars)
		(*jni)->ReleaseStringUTFChars(jni, text, chars);

	int rc = command.failed ? -ENOMEM : pi_asprof_execute((char *)command.items, answer, &err);
	jclass thrown =
		rc == 0 ? NULL
			: (*jni)->FindClass(jni, is_bad_command(rc)
							 ? "java/lang/IllegalArgumentException"
						 : rc == -EIO && !*format
							 ? "java/io/IOException"
							 : "java/lang/IllegalStateException");
	if (thrown)
		(*jni)->ThrowNew(jni, thrown, err.msg);
	return rc == 0;
}

void NATIVE(start0)(JNIEnv *jni, jobject self PI_UNUSED, jstring event, jlong interval,
		    jboolean resets)
{
	PI_LOCAL_BUFFER(answer);

	execute(jni, resets ? "start,event=" : "resume,event=", event, interval, &answer);
}

void NATIVE(stop0)(JNIEnv *jni, jobject self PI_UNUSED)
{
	PI_LOCAL_BUFFER(answer);

	execute(jni, "stop", NULL, 0, &answer);
}

jbyteArray NATIVE(execute1)(JNIEnv *jni, jobject self PI_UNUSED, jstring command)
{
	PI_LOCAL_BUFFER(answer);
	jbyteArray bytes = execute(jni, "", command, 0, &answer)
				   ? (*jni)->NewByteArray(jni, (jsize)answer.count)
				   : NULL;

	if (bytes)
		(*jni)->SetByteArrayRegion(jni, bytes, 0, (jsize)answer.count,
					   (jbyte *)answer.items);
	return bytes;
}

/* NewStringUTF takes only Java's own form of UTF-8. */
jstring NATIVE(execute0)(JNIEnv *jni, jobject self, jstring command)
{
	jbyteArray bytes = NATIVE(execute1)(jni, self, command);
	jclass string = bytes ? (*jni)->FindClass(jni, "java/lang/String") : NULL;
	jmethodID make =
		string ? (*jni)->GetMethodID(jni, string, "<init>", "([BLjava/lang/String;)V")
		       : NULL;
	jstring encoding = make ? (*jni)->NewStringUTF(jni, "UTF-8") : NULL;

	return encoding ? (*jni)->NewObject(jni, string, make, bytes, encoding) : NULL;
}

jlong NATIVE(getSamples)(JNIEnv *jni PI_UNUSED, jobject self PI_UNUSED)
{
	return (jlong)pi_asprof_samples();
}

void NATIVE(filterThread0)(JNIEnv *jni, jobject self PI_UNUSED, jobject thread PI_UNUSED,
			   jboolean enables PI_UNUSED)
{
	PI_LOCAL_BUFFER(answer);

	execute(jni, "filter", NULL, 0, &answer);
}

/* JMH and shaded copies have the natives in a class of their own, which is the one that loads us.
 */
static jclass find_loading_class(JNIEnv *jni)
{
	jclass system = (*jni)->FindClass(jni, "java/lang/System"), class = NULL;
	jvmtiFrameInfo frames[MOST_LOADER_FRAMES];
	jint count = 0;

	(*jvmti)->GetStackTrace(jvmti, NULL, 0, MOST_LOADER_FRAMES, frames, &count);
	for (jint i = 0; i < count; i++) {
		bool follows_system = class && (*jni)->IsSameObject(jni, class, system);

		if ((*jvmti)->GetMethodDeclaringClass(jvmti, frames[i].method, &class) ==
			    JVMTI_ERROR_NONE &&
		    follows_system)
			return class;
	}
	return NULL;
}

PI_EXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved PI_UNUSED)
{
	static const JNINativeMethod natives[] = {
		{ "start0", "(Ljava/lang/String;JZ)V", NATIVE(start0) },
		{ "stop0", "()V", NATIVE(stop0) },
		{ "execute0", "(Ljava/lang/String;)Ljava/lang/String;", NATIVE(execute0) },
		{ "execute1", "(Ljava/lang/String;)[B", NATIVE(execute1) },
		{ "getSamples", "()J", NATIVE(getSamples) },
		{ "filterThread0", "(Ljava/lang/Thread;Z)V", NATIVE(filterThread0) },
	};
	JNIEnv *jni;

	if (!watch(vm) || (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
		return JNI_ERR;

	jclass class = find_loading_class(jni);
	for (size_t i = 0; class && i < PI_COUNT(natives); i++)
		if ((*jni)->RegisterNatives(jni, class, &natives[i], 1) != JNI_OK)
			(*jni)->ExceptionClear(jni);
	return JNI_VERSION_1_6;
}

void asprof_init(void)
{
	/* A recorder sets up all that it needs when it starts. */
}

const char *asprof_execute(const char *command, void (*write)(const char *text, size_t size))
{
	static _Thread_local struct pi_err *err;
	PI_LOCAL_BUFFER(answer);

	if (!(err = err ?: malloc(sizeof(*err))))
		return "out of memory";
	if (pi_asprof_execute(command, &answer, err) < 0)
		return err->msg;
	if (write && answer.count > 0)
		write((char *)answer.items, answer.count);
	return NULL;
}

const char *asprof_error_str(const char *error)
{
	return error;
}

__attribute__((constructor)) static void start_if_preloaded(void)
{
	const char *command = getenv("ASPROF_COMMAND");

	if (command && strstr(getenv("LD_PRELOAD") ?: "", "libpinspect-asprof"))
		execute_aloud(command);
}

__attribute__((destructor)) static void end(void)
{
	pi_asprof_shut_down();
}
