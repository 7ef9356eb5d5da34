#include "agent/jvmti/mounts.h"

#include <string.h>

static void release(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

void pi_java_release_parameters(jvmtiEnv *jvmti, jvmtiParamInfo *parameters, jint count)
{
	for (jint i = 0; i < count; i++)
		release(jvmti, parameters[i].name);
	release(jvmti, parameters);
}

static bool set_hook(jvmtiEnv *jvmti, jint event, pi_mount_hook *hook)
{
	jvmtiExtensionEvent callback = (jvmtiExtensionEvent)(void (*)(void))hook;

	return (*jvmti)->SetExtensionEventCallback(jvmti, event, callback) == 0 &&
	       (*jvmti)->SetEventNotificationMode(jvmti, hook ? JVMTI_ENABLE : JVMTI_DISABLE,
						  (jvmtiEvent)event, NULL) == 0;
}

bool pi_java_follow_mounts(jvmtiEnv *jvmti, pi_mount_hook *on_mount, pi_mount_hook *on_unmount)
{
	jvmtiExtensionEventInfo *events;
	bool mounts = false, unmounts = false;
	jint count;

	if ((*jvmti)->GetExtensionEvents(jvmti, &count, &events) != 0)
		return false;
	for (jvmtiExtensionEventInfo *event = events; event < events + count; event++) {
		if (strcmp(event->id, "com.sun.hotspot.events.VirtualThreadMount") == 0)
			mounts = set_hook(jvmti, event->extension_event_index, on_mount);
		if (strcmp(event->id, "com.sun.hotspot.events.VirtualThreadUnmount") == 0)
			unmounts = set_hook(jvmti, event->extension_event_index, on_unmount);
		pi_java_release_parameters(jvmti, event->params, event->param_count);
		release(jvmti, event->short_description);
		release(jvmti, event->id);
	}
	release(jvmti, events);
	return mounts && unmounts;
}
