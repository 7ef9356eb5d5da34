/* Finds the frames of a stack that have taken a lock, by their bytecodes. */
#include "agent/jvm_events/locks.h"
#include "agent/sampler/snapshot.h"
#include "classfile/rewrite.h"
#include "format/vitals.h"

#define MOST_FRAMES 24

static bool is_locking_call(const struct pi_class *class, uint16_t index)
{
	static const char *const names[] = { "lock", "lockInterruptibly", "tryLock", "writeLock",
					     "acquire" };
	struct pi_utf owner, name;

	pi_class_method_at(class, index, &owner, &name);
	for (size_t i = 0; i < PI_COUNT(names); i++)
		if (pi_utf_is(name, names[i]))
			return pi_utf_starts(owner, "java/util/concurrent/");
	return false;
}

static bool calls_lock(jclass owner, const uint8_t *code, size_t size)
{
	struct pi_buffer constants = { 0 };
	struct pi_class class = { 0 };
	struct pi_err err;
	unsigned char *bytes = NULL;
	jint count = 0, length = 0;
	bool calls = false;

	(*pi_locks_jvmti)->GetConstantPool(pi_locks_jvmti, owner, &count, &length, &bytes);
	pi_emit16(&constants, (uint32_t)count);
	if (bytes)
		pi_buffer_put(&constants, bytes, (size_t)length);
	if (!constants.failed &&
	    pi_class_parse_constants(&class, constants.items, constants.count, &err) == 0)
		for (size_t at = 0; !calls && at + 2 < size; at++)
			calls = (code[at] == PI_OP_INVOKEVIRTUAL ||
				 code[at] == PI_OP_INVOKEINTERFACE) &&
				is_locking_call(&class, pi_be16(code + at + 1));
	pi_class_clear(&class);
	free(constants.items);
	pi_jprof_release(pi_locks_jvmti, bytes);
	return calls;
}

/* These bytes may be operands too, but seldom both in this order. */
static bool has_locked(jclass owner, const jvmtiFrameInfo *frame)
{
	unsigned char *code = NULL;
	jint modifiers = 0, size = 0;

	(*pi_locks_jvmti)->GetMethodModifiers(pi_locks_jvmti, frame->method, &modifiers);
	if (modifiers & PI_ACC_SYNCHRONIZED)
		return true;
	if (frame->location <= 0 ||
	    (*pi_locks_jvmti)->GetBytecodes(pi_locks_jvmti, frame->method, &size, &code) != 0)
		return false;

	size_t before = (size_t)PI_MIN(frame->location, size);
	bool has = (memchr(code, PI_OP_MONITORENTER, before) &&
		    memchr(code + before, PI_OP_MONITOREXIT, (size_t)size - before)) ||
		   calls_lock(owner, code, before);
	pi_jprof_release(pi_locks_jvmti, code);
	return has;
}

static void tell_if_locker(JNIEnv *jni, const jvmtiFrameInfo *frame)
{
	char class_name[PI_CLASS_NAME_SIZE], text[2 * PI_CLASS_NAME_SIZE], *name = NULL;
	jclass class = NULL;

	(*pi_locks_jvmti)->GetMethodDeclaringClass(pi_locks_jvmti, frame->method, &class);
	pi_java_class_name(pi_locks_jvmti, class, PI_AS_IN_SOURCE, class_name);
	if (class && strncmp(class_name, "java.", strlen("java.")) != 0 &&
	    has_locked(class, frame) &&
	    (*pi_locks_jvmti)->GetMethodName(pi_locks_jvmti, frame->method, &name, NULL, NULL) ==
		    0) {
		int length = snprintf(text, sizeof(text), "%c" PI_LOCKER "%c%s.%.400s", 0, 0,
				      class_name, name);
		pi_snapshot_tell(PI_SOURCE_HOLDERS, (uint32_t)gettid(), 1,
				 (struct pi_payload){ text, (size_t)length + 1, 0 });
	}
	pi_jprof_release(pi_locks_jvmti, name);
	(*jni)->DeleteLocalRef(jni, class);
}

void pi_tell_lockers(JNIEnv *jni, const struct pi_sighting *seen)
{
	struct pi_java_frames frames = seen->frames.depth > 0
					       ? seen->frames
					       : pi_java_frames_of(pi_locks_jvmti, seen->thread);

	for (jint i = 0; i < PI_MIN(frames.depth, MOST_FRAMES); i++)
		tell_if_locker(jni, &frames.items[i]);
	if (frames.items != seen->frames.items)
		free(frames.items);
}
