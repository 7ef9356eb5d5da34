/* Stacks from JVMTI, as the text that the recorder reads. */
#include "agent/jvm_events/events.h"

#include "agent/jprof/agent.h"

#define MOST_FRAMES 4096

static int line_of(jvmtiEnv *jvmti, const jvmtiFrameInfo *frame)
{
	jvmtiLineNumberEntry *entries = NULL, best = { -1, 0 };
	jint count = 0;

	(*jvmti)->GetLineNumberTable(jvmti, frame->method, &count, &entries);
	for (jint i = 0; i < count; i++)
		if (entries[i].start_location <= frame->location &&
		    entries[i].start_location > best.start_location)
			best = entries[i];
	pi_jprof_release(jvmti, entries);
	return best.line_number;
}

static void spell_frame(jvmtiEnv *jvmti, JNIEnv *jni, const jvmtiFrameInfo *frame, FILE *out)
{
	char owner[PI_CLASS_NAME_SIZE], *name = NULL;
	jclass class = NULL;

	(*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
	(*jvmti)->GetMethodName(jvmti, frame->method, &name, NULL, NULL);
	pi_java_class_name(jvmti, class, PI_AS_IN_SOURCE, owner);
	fprintf(out, "%s%c%s%c%d%c", owner, 0, name ?: "", 0, line_of(jvmti, frame), 0);
	pi_jprof_release(jvmti, name);
	(*jni)->DeleteLocalRef(jni, class);
}

void pi_spell_marker(const char *name, FILE *out)
{
	fprintf(out, "%c%s%c0%c", 0, name, 0, 0);
}

void pi_spell_frames(jvmtiEnv *jvmti, JNIEnv *jni, const struct pi_java_frames *frames, FILE *out)
{
	for (jint i = 0; i < PI_MIN(frames->depth, MOST_FRAMES); i++)
		spell_frame(jvmti, jni, &frames->items[i], out);
	if (frames->depth > MOST_FRAMES)
		pi_spell_marker("[truncated]", out);
}
