/* values.h: finds the types that points name, and gets the values that they ask for.
 *
 * JNI reaches what reflection may not, and loads no class. All classes are held weakly, so that an
 * application can still be undeployed. A shortcut holds one copy of each. */
#ifndef PI_AGENT_TASKS_VALUES_H
#define PI_AGENT_TASKS_VALUES_H

#include "agent/jvmti/java.h"
#include "calltree/points.h"

#define PI_MOST_COPIES 8

/* The loaded classes of one name. A zeroed struct has none. */
struct pi_loaded_type {
	_Atomic jweak copies[PI_MOST_COPIES];
};

void pi_type_add(JNIEnv *jni, struct pi_loaded_type *type, jclass class);
bool pi_type_has_instance(JNIEnv *jni, const struct pi_loaded_type *type, jobject object);

/* A local reference to the copy that the object is an instance of, or NULL. */
jclass pi_type_of_instance(JNIEnv *jni, const struct pi_loaded_type *type, jobject object);

bool pi_type_has_subclass(JNIEnv *jni, const struct pi_loaded_type *type, jclass class);
void pi_type_clear(JNIEnv *jni, struct pi_loaded_type *type);

/* Where an accessor was found. A zeroed struct knows nothing. */
struct pi_members {
	struct pi_loaded_type owners;
	struct {
		jmethodID method;
		jfieldID field;
	} ids[PI_MOST_COPIES];
};

/* A local reference, or NULL. It runs the program's code, and clears what that throws. */
jobject pi_value_of(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_accessor *accessor,
		    struct pi_members *members, jobject object);

/* The Method that pi_value_of() has found for such an object, or NULL. */
jobject pi_reflect_member(JNIEnv *jni, const struct pi_members *members, jobject object);

/* Empty for what is no String. A longer one is cut. */
void pi_value_text(JNIEnv *jni, jobject value, char *text, size_t size);

/* Whether the class itself has a method of that name. */
bool pi_declares_method(jvmtiEnv *jvmti, jclass class, const char *name);

#endif
