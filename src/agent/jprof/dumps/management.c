#include "agent/jprof/dumps/management.h"

#include <dlfcn.h>

static void (*dump_heap)(JNIEnv *jni, jobject bean, jstring path, jboolean live);
static jstring (*run_command)(JNIEnv *jni, jobject bean, jstring command);
static jlong (*total_memory)(void), (*free_memory)(void), (*max_memory)(void);
static bool is_open;

/* The JDK's libraries are one folder above libjvm. */
static void open_natives(const char *libjvm, const char *name, const char *package)
{
	char path[PATH_MAX], symbol[128];
	int folder = (int)(strrchr(libjvm, '/') - libjvm);

	snprintf(path, sizeof(path), "%.*s/../%s", folder, libjvm, name);

	void *library = dlopen(path, RTLD_LAZY);
	jint (*on_load)(JavaVM *, void *) = library ? dlsym(library, "JNI_OnLoad") : NULL;
	if (!on_load)
		return;
	snprintf(symbol, sizeof(symbol), "Java_%s_HotSpotDiagnostic_dumpHeap0", package);
	dump_heap = dlsym(library, symbol);
	snprintf(symbol, sizeof(symbol), "Java_%s_DiagnosticCommandImpl_executeDiagnosticCommand",
		 package);
	run_command = dlsym(library, symbol);
	is_open = dump_heap && run_command && on_load(pi_jprof.vm, NULL) > 0;
}

int pi_management_open(struct pi_err *err)
{
	Dl_info info;
	void *libjvm = NULL;

	if (is_open)
		return 0;
	if (dladdr((*pi_jprof.vm)->GetEnv, &info) && strchr(info.dli_fname, '/'))
		libjvm = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!libjvm || !(total_memory = dlsym(libjvm, "JVM_TotalMemory")) ||
	    !(free_memory = dlsym(libjvm, "JVM_FreeMemory")) ||
	    !(max_memory = dlsym(libjvm, "JVM_MaxMemory")))
		return pi_fail(err, ENOTSUP, "dumps need a HotSpot JVM");
	open_natives(info.dli_fname, "libmanagement_ext.so", "com_sun_management_internal");
	if (!is_open)
		open_natives(info.dli_fname, "libmanagement.so", "sun_management");
	return is_open ? 0
		       : pi_fail(err, ENOTSUP,
				 "dumps need the module jdk.management, which this runtime lacks");
}

/* Clears the exception, if there is one, and makes its message ours. */
static int check(JNIEnv *jni, struct pi_err *err)
{
	jthrowable thrown = (*jni)->ExceptionOccurred(jni);

	if (!thrown)
		return 0;
	(*jni)->ExceptionClear(jni);

	jfieldID field = (*jni)->GetFieldID(jni, (*jni)->GetObjectClass(jni, thrown),
					    "detailMessage", "Ljava/lang/String;");
	jstring message = field ? (*jni)->GetObjectField(jni, thrown, field) : NULL;
	const char *text = message ? (*jni)->GetStringUTFChars(jni, message, NULL) : NULL;
	int rc = pi_fail(err, EIO, "%s", text ?: "the JVM refused");
	if (text)
		(*jni)->ReleaseStringUTFChars(jni, message, text);
	(*jni)->ExceptionClear(jni);
	return rc;
}

int pi_management_run(JNIEnv *jni, const char *command, char **text, struct pi_err *err)
{
	jstring line = (*jni)->NewStringUTF(jni, command);
	jstring answer = line ? run_command(jni, NULL, line) : NULL;
	int rc = check(jni, err);

	if (rc < 0)
		return rc;

	const char *bytes = answer ? (*jni)->GetStringUTFChars(jni, answer, NULL) : NULL;
	*text = bytes ? strdup(bytes) : NULL;
	if (bytes)
		(*jni)->ReleaseStringUTFChars(jni, answer, bytes);
	return check(jni, err) ?: *text ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

/* ZGC and Shenandoah collect on threads that the JVM stops as it ends, so a request could wait for
 * ever. They need none: they walk the heap from its roots. */
static int needs_collection(JNIEnv *jni, bool *collects, struct pi_err *err)
{
	PI_CLEANUP(free) char *flags = NULL;
	int rc = pi_management_run(jni, "VM.flags", &flags, err);

	*collects =
		flags && !strstr(flags, "-XX:+UseZGC") && !strstr(flags, "-XX:+UseShenandoahGC");
	return rc;
}

int pi_management_dump_heap(JNIEnv *jni, const char *path, struct pi_err *err)
{
	bool collects;
	int rc = needs_collection(jni, &collects, err);

	if (rc < 0)
		return rc;

	jstring name = (*jni)->NewStringUTF(jni, path);
	if (name)
		dump_heap(jni, NULL, name, collects);
	return check(jni, err);
}

int pi_management_count_objects(JNIEnv *jni, char **text, struct pi_err *err)
{
	bool collects;

	return needs_collection(jni, &collects, err)
		       ?: pi_management_run(
				  jni, collects ? "GC.class_histogram" : "GC.class_histogram -all",
				  text, err);
}

/* The heap may change its size between the calls. */
uint64_t pi_management_heap_use(void)
{
	jlong total, unused;

	do {
		total = total_memory();
		unused = free_memory();
	} while (total != total_memory());
	return (uint64_t)PI_MAX(total - unused, 0);
}

uint64_t pi_management_heap_limit(void)
{
	return (uint64_t)max_memory();
}
