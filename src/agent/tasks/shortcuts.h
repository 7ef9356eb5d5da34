/* shortcuts.h: hands a simple point over to PinspectShortcut. */
#ifndef PI_AGENT_TASKS_SHORTCUTS_H
#define PI_AGENT_TASKS_SHORTCUTS_H

#include "agent/tasks/sites.h"

#define PI_SHORTCUT_CLASS "java/lang/PinspectShortcut"

/* Its texts, in the order of their parts, and then its traceparent. */
#define PI_SHORTCUT_TEXTS 3
#define PI_SHORTCUT_VALUES (PI_SHORTCUT_TEXTS + 1)

/* Follows a call that has begun a task. It tries only a few times for each point. */
void pi_shortcut_try(jvmtiEnv *jvmti, JNIEnv *jni, jclass shortcuts,
		     const struct pi_point_site *site, jint id, jobject self, jobject parameter);

void pi_shortcuts_clear(JNIEnv *jni, jclass shortcuts);

#endif
