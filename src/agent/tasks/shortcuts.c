#include "agent/tasks/shortcuts.h"

#define MOST_TRIES 4
#define CHAIN "[Ljava/lang/Object;"

static _Atomic uint8_t tries[PI_MOST_POINTS];

/* Returns NULL unless each accessor is a method that has been found. */
static jobjectArray make_chain(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_name_part *part,
			       struct pi_members *members, jobject value)
{
	jclass object = (*jni)->FindClass(jni, "java/lang/Object");
	jobjectArray chain =
		object ? (*jni)->NewObjectArray(jni, 2 * (jsize)part->count, object, NULL) : NULL;

	for (jsize i = 0; chain && (size_t)i < part->count; i++) {
		const char *argument = part->accessors[i].argument;
		jobject method = pi_reflect_member(jni, &members[i], value);
		jstring text = method && argument ? (*jni)->NewStringUTF(jni, argument) : NULL;

		if (!method || (argument && !text))
			return NULL;
		(*jni)->SetObjectArrayElement(jni, chain, 2 * i, method);
		(*jni)->SetObjectArrayElement(jni, chain, 2 * i + 1, text);
		value = pi_value_of(jvmti, jni, &part->accessors[i], &members[i], value);
	}
	return chain;
}

static bool make_chains(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_point_site *site,
			jobject parameter, jobjectArray chains[PI_SHORTCUT_VALUES])
{
	size_t texts = 0;

	for (size_t i = 0; i < site->point->part_count; i++) {
		const struct pi_name_part *part = &site->point->parts[i];
		bool is_trace = part->use == PI_USE_TRACE;

		if (part->use == PI_USE_LITERAL)
			continue;
		if (part->is_of_this ||
		    (!is_trace && (part->use > PI_USE_UNLESS || texts == PI_SHORTCUT_TEXTS)) ||
		    !(chains[is_trace ? PI_SHORTCUT_TEXTS : texts++] =
			      make_chain(jvmti, jni, part, site->parts[i].members, parameter)))
			return false;
	}
	return true;
}

void pi_shortcut_try(jvmtiEnv *jvmti, JNIEnv *jni, jclass shortcuts,
		     const struct pi_point_site *site, jint id, jobject self, jobject parameter)
{
	jobjectArray chains[PI_SHORTCUT_VALUES] = { 0 };

	if (tries[id] >= MOST_TRIES || tries[id]++ >= MOST_TRIES || site->next ||
	    site->point->action != PI_POINT_TASK || (*jni)->PushLocalFrame(jni, 64) != 0)
		return;

	jclass type = pi_type_of_instance(jni, &site->type, self);
	jmethodID add = type && make_chains(jvmti, jni, site, parameter, chains)
				? (*jni)->GetStaticMethodID(
					  jni, shortcuts, "add",
					  "(ILjava/lang/Class;I" CHAIN CHAIN CHAIN CHAIN ")V")
				: NULL;
	if (add)
		(*jni)->CallStaticVoidMethod(jni, shortcuts, add, id, type,
					     (jint)site->point->domain_number, chains[0], chains[1],
					     chains[2], chains[3]);
	(*jni)->ExceptionClear(jni);
	(*jni)->PopLocalFrame(jni, NULL);
}

void pi_shortcuts_clear(JNIEnv *jni, jclass shortcuts)
{
	jmethodID clear = (*jni)->GetStaticMethodID(jni, shortcuts, "clear", "()V");

	if (clear)
		(*jni)->CallStaticVoidMethod(jni, shortcuts, clear);
	(*jni)->ExceptionClear(jni);
	for (size_t i = 0; i < PI_MOST_POINTS; i++)
		tries[i] = 0;
}
