#include "agent/tasks/values.h"

#include <pthread.h>

#include "agent/jprof/agent.h"

#define BYTES_A_CHAR 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for adding copies */

/* Returns the place of the first copy for which the test holds, or -1. */
static int find_copy(JNIEnv *jni, const struct pi_loaded_type *type, jobject subject,
		     jboolean (*JNICALL test)(JNIEnv *, jobject, jobject))
{
	for (int i = 0; subject && i < PI_MOST_COPIES && type->copies[i]; i++) {
		jclass class = (*jni)->NewLocalRef(jni, type->copies[i]);
		bool holds = class && test(jni, subject, class);

		(*jni)->DeleteLocalRef(jni, class);
		if (holds)
			return i;
	}
	return -1;
}

/* The caller has the lock. Another thread may be looking at the reference to an unloaded class, so
 * that is not deleted. */
static int free_place(JNIEnv *jni, const struct pi_loaded_type *type)
{
	for (int i = 0; i < PI_MOST_COPIES; i++)
		if (!type->copies[i] || (*jni)->IsSameObject(jni, type->copies[i], NULL))
			return i;
	return -1;
}

void pi_type_add(JNIEnv *jni, struct pi_loaded_type *type, jclass class)
{
	pthread_mutex_lock(&lock);
	int place =
		find_copy(jni, type, class, (*jni)->IsSameObject) < 0 ? free_place(jni, type) : -1;
	if (place >= 0)
		type->copies[place] = (*jni)->NewWeakGlobalRef(jni, class);
	pthread_mutex_unlock(&lock);
}

bool pi_type_has_instance(JNIEnv *jni, const struct pi_loaded_type *type, jobject object)
{
	return find_copy(jni, type, object, (*jni)->IsInstanceOf) >= 0;
}

jclass pi_type_of_instance(JNIEnv *jni, const struct pi_loaded_type *type, jobject object)
{
	int place = find_copy(jni, type, object, (*jni)->IsInstanceOf);

	return place < 0 ? NULL : (*jni)->NewLocalRef(jni, type->copies[place]);
}

bool pi_type_has_subclass(JNIEnv *jni, const struct pi_loaded_type *type, jclass class)
{
	return find_copy(jni, type, class, (*jni)->IsAssignableFrom) >= 0;
}

void pi_type_clear(JNIEnv *jni, struct pi_loaded_type *type)
{
	for (int i = 0; i < PI_MOST_COPIES && type->copies[i]; i++)
		(*jni)->DeleteWeakGlobalRef(jni, type->copies[i]);
}

/* With `parameters`, it is of an instance and returns an object. */
static jmethodID declared_method(jvmtiEnv *jvmti, jclass class, const char *name,
				 const char *parameters)
{
	jmethodID *methods = NULL, found = NULL;
	jint count = 0;

	(*jvmti)->GetClassMethods(jvmti, class, &count, &methods);
	for (jint i = 0; i < count && !found; i++) {
		char *own = NULL, *descriptor = NULL;
		jint modifiers = 0;

		(*jvmti)->GetMethodModifiers(jvmti, methods[i], &modifiers);
		if ((*jvmti)->GetMethodName(jvmti, methods[i], &own, &descriptor, NULL) == 0 &&
		    strcmp(own, name) == 0 &&
		    (!parameters || (!(modifiers & PI_ACC_STATIC) &&
				     strncmp(descriptor, parameters, strlen(parameters)) == 0)))
			found = methods[i];
		pi_jprof_release(jvmti, own);
		pi_jprof_release(jvmti, descriptor);
	}
	pi_jprof_release(jvmti, methods);
	return found;
}

bool pi_declares_method(jvmtiEnv *jvmti, jclass class, const char *name)
{
	jint status = 0;

	/* One that is not linked yet cannot be asked. */
	(*jvmti)->GetClassStatus(jvmti, class, &status);
	return !(status & JVMTI_CLASS_STATUS_PREPARED) || declared_method(jvmti, class, name, NULL);
}

static jfieldID declared_field(jvmtiEnv *jvmti, jclass class, const char *name)
{
	jfieldID *fields = NULL, found = NULL;
	jint count = 0;

	(*jvmti)->GetClassFields(jvmti, class, &count, &fields);
	for (jint i = 0; i < count && !found; i++) {
		char *own = NULL, *type = NULL;
		jint modifiers = 0;

		(*jvmti)->GetFieldModifiers(jvmti, class, fields[i], &modifiers);
		if ((*jvmti)->GetFieldName(jvmti, class, fields[i], &own, &type, NULL) == 0 &&
		    strcmp(own, name) == 0 && *type == 'L' && !(modifiers & PI_ACC_STATIC))
			found = fields[i];
		pi_jprof_release(jvmti, own);
		pi_jprof_release(jvmti, type);
	}
	pi_jprof_release(jvmti, fields);
	return found;
}

/* The most general declaration serves the most classes. Sets *owner. */
static jmethodID find_method(jvmtiEnv *jvmti, JNIEnv *jni, jclass class,
			     const struct pi_accessor *accessor, jclass *owner)
{
	jclass *interfaces = NULL, super = (*jni)->GetSuperclass(jni, class);
	jmethodID found = NULL;
	jint count = 0;

	(*jvmti)->GetImplementedInterfaces(jvmti, class, &count, &interfaces);
	for (jint i = 0; i < count && !found; i++)
		found = find_method(jvmti, jni, interfaces[i], accessor, owner);
	pi_jprof_release(jvmti, interfaces);
	if (!found && super)
		found = find_method(jvmti, jni, super, accessor, owner);
	if (!found &&
	    (found = declared_method(jvmti, class, accessor->name,
				     accessor->argument ? "(Ljava/lang/String;)L" : "()L")))
		*owner = class;
	return found;
}

/* A class without such a member is remembered too. Returns the place, or -1. */
static int look_up(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_accessor *accessor,
		   struct pi_members *members, jobject object)
{
	pthread_mutex_lock(&lock);
	int place = find_copy(jni, &members->owners, object, (*jni)->IsInstanceOf);
	if (place < 0 && (place = free_place(jni, &members->owners)) >= 0) {
		jclass owner = (*jni)->GetObjectClass(jni, object);
		jmethodID method = find_method(jvmti, jni, owner, accessor, &owner);
		jfieldID field = NULL;

		for (jclass class = owner; !method && !field && class;
		     class = (*jni)->GetSuperclass(jni, class))
			field = declared_field(jvmti, class, accessor->name);
		members->ids[place].method = method;
		members->ids[place].field = field;
		members->owners.copies[place] = (*jni)->NewWeakGlobalRef(jni, owner);
	}
	pthread_mutex_unlock(&lock);
	return place;
}

jobject pi_value_of(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_accessor *accessor,
		    struct pi_members *members, jobject object)
{
	int place = find_copy(jni, &members->owners, object, (*jni)->IsInstanceOf);
	jobject value = NULL;

	if (place < 0 && object && (*jni)->PushLocalFrame(jni, 256) == 0) {
		place = look_up(jvmti, jni, accessor, members, object);
		(*jni)->PopLocalFrame(jni, NULL);
	}
	if (place >= 0 && members->ids[place].field)
		return (*jni)->GetObjectField(jni, object, members->ids[place].field);

	jstring argument = accessor->argument && place >= 0
				   ? (*jni)->NewStringUTF(jni, accessor->argument)
				   : NULL;
	if (place >= 0 && members->ids[place].method && (argument || !accessor->argument))
		value = (*jni)->CallObjectMethod(jni, object, members->ids[place].method, argument);
	if ((*jni)->ExceptionCheck(jni))
		(*jni)->ExceptionClear(jni);
	(*jni)->DeleteLocalRef(jni, argument);
	return value;
}

jobject pi_reflect_member(JNIEnv *jni, const struct pi_members *members, jobject object)
{
	int place = find_copy(jni, &members->owners, object, (*jni)->IsInstanceOf);

	return place >= 0 && members->ids[place].method
		       ? (*jni)->ToReflectedMethod(jni, members->owners.copies[place],
						   members->ids[place].method, false)
		       : NULL;
}

void pi_value_text(JNIEnv *jni, jobject value, char *text, size_t size)
{
	static _Atomic jclass string;

	if (!string)
		string = pi_java_class(jni, "java/lang/String");
	*text = '\0';
	if (!value || !string || !(*jni)->IsInstanceOf(jni, value, string))
		return;

	size_t length =
		PI_MIN((size_t)(*jni)->GetStringLength(jni, value), (size - 1) / BYTES_A_CHAR);
	memset(text, 0, length * BYTES_A_CHAR + 1);
	(*jni)->GetStringUTFRegion(jni, value, 0, (jsize)length, text);
}
