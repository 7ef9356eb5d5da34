#include "agent/jvm_events/probes.h"

#include "agent/jprof/probes/retransform.h"

/* An older JVM notes which code has inlined a method only if it expects to lose methods. Otherwise
 * the first retransformation throws all compiled code away. */
#define FIRST_WITH_DEPENDENCIES 23

static const struct pi_probe_user *const users[] = { &pi_exception_probes };

static jvmtiEnv *jvmti;
static _Atomic bool is_active[PI_COUNT(users)];
static bool has_dependencies;
static struct pi_probe_class *defining;

static void register_natives(JNIEnv *jni)
{
	if ((*jni)->RegisterNatives(jni, defining->class, defining->natives,
				    defining->native_count))
		defining->class = NULL;
}

bool pi_probes_define_class(JNIEnv *jni, struct pi_probe_class *class)
{
	/* Another copy of this library may have been here. */
	if (!class->class && !(class->class = pi_java_class(jni, class->name))) {
		(*jni)->DefineClass(jni, class->name, NULL, (const jbyte *)class->bytes,
				    (jsize)(class->end - class->bytes));
		(*jni)->ExceptionClear(jni);
		class->class = pi_java_class(jni, class->name);
	}
	defining = class;
	return class->class && pi_java_as_boot_code(jni, register_natives) && class->class;
}

static void refuse_class(struct pi_utf name PI_UNUSED, const char *why PI_UNUSED)
{
	pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
}

static void refuse_method(void *context PI_UNUSED, const struct pi_probes *probes PI_UNUSED,
			  const char *why)
{
	refuse_class(pi_utf(""), why);
}

static bool choose(void *context PI_UNUSED, const struct pi_class *class,
		   const struct pi_class_method *method, struct pi_probes *probes)
{
	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (is_active[i] && users[i]->choose(class, method, probes))
			return true;
	return false;
}

static void JNICALL on_class(jvmtiEnv *env PI_UNUSED, JNIEnv *jni PI_UNUSED,
			     jclass redefined PI_UNUSED, jobject loader PI_UNUSED,
			     const char *name PI_UNUSED, jobject domain PI_UNUSED, jint size,
			     const unsigned char *bytes, jint *new_size, unsigned char **new_bytes)
{
	struct pi_buffer out = { 0 };
	struct pi_class class;
	struct pi_err err;

	if (pi_class_parse(&class, bytes, (size_t)size, &err) == 0 &&
	    pi_class_rewrite(&class, &(struct pi_rewriter){ choose, refuse_method, NULL, NULL },
			     &out) > 0)
		pi_java_replace_class(jvmti, &out, new_size, new_bytes);
	free(out.items);
	pi_class_clear(&class);
}

static bool wants(JNIEnv *jni, jclass class, struct pi_utf name)
{
	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (is_active[i] && users[i]->wants(jni, class, name))
			return true;
	return false;
}

static const struct pi_jvm_setting *setting_of(const struct pi_probe_user *user)
{
	return &pi_agent.settings.jvm_sources[user->source];
}

void pi_record_probes_open(JavaVM *vm)
{
	static const jvmtiCapabilities capabilities = { .can_retransform_classes = 1 };
	static const jvmtiEventCallbacks callbacks = { .ClassFileLoadHook = on_class };

	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (setting_of(users[i])->interval &&
		    pi_java_environment(vm, &jvmti, &capabilities, &callbacks) != 0)
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
	has_dependencies |=
		jvmti && (!pi_agent.attached || pi_java_version(jvmti) >= FIRST_WITH_DEPENDENCIES);
}

static void switch_probes(JNIEnv *jni, bool on)
{
	bool any = false;

	for (size_t i = 0; i < PI_COUNT(users); i++)
		any |= is_active[i];
	if (any)
		pi_retransform_loaded(
			jni, &(struct pi_retransformer){ jvmti, NULL, refuse_class, NULL, wants },
			on);
}

void pi_record_probes_start(JNIEnv *jni)
{
	for (size_t i = 0; jvmti && i < PI_COUNT(users); i++)
		has_dependencies |=
			setting_of(users[i])->interval && !setting_of(users[i])->is_optional;
	for (size_t i = 0; jvmti && i < PI_COUNT(users); i++) {
		if (!setting_of(users[i])->interval)
			continue;
		if (!has_dependencies)
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_PROBES_TOO_COSTLY;
		else if (!(is_active[i] = users[i]->start(jni, jvmti)))
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
	}
	switch_probes(jni, true);
}

void pi_record_probes_tick(JNIEnv *jni, uint64_t elapsed_ns)
{
	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (is_active[i])
			users[i]->tick(jni, elapsed_ns);
}

void pi_record_probes_stop(JNIEnv *jni)
{
	switch_probes(jni, false);
	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (atomic_exchange(&is_active[i], false) && users[i]->stop)
			users[i]->stop(jni);
}
