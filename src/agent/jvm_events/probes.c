#include "agent/jvm_events/probes.h"

#include "agent/jprof/probes/retransform.h"

/* An older JVM notes which code has inlined a method only if it expects to lose methods. Otherwise
 * the first retransformation throws all compiled code away. */
#define FIRST_WITH_DEPENDENCIES 23

static const struct pi_probe_user *const users[] = { &pi_exception_probes, &pi_task_probes };

static jvmtiEnv *jvmti;
static _Atomic bool is_active[PI_COUNT(users)];
static bool has_dependencies;
static struct pi_probe_class *defining;

static void register_natives(JNIEnv *jni)
{
	if (defining->native_count > 0 &&
	    (*jni)->RegisterNatives(jni, defining->class, defining->natives,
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

/* The context is the user that has chosen last. */
static bool choose(void *context, const struct pi_class *class,
		   const struct pi_class_method *method, struct pi_probes *probes)
{
	for (size_t i = 0; i < PI_COUNT(users); i++) {
		if (is_active[i] && users[i]->choose(class, method, probes)) {
			*(const struct pi_probe_user **)context = users[i];
			return true;
		}
	}
	return false;
}

static void JNICALL on_class_file(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jclass redefined PI_UNUSED,
				  jobject loader, const char *name PI_UNUSED,
				  jobject domain PI_UNUSED, jint size, const unsigned char *bytes,
				  jint *new_size, unsigned char **new_bytes)
{
	const struct pi_probe_user *user = NULL;
	struct pi_buffer out = { 0 };
	struct pi_class class;
	struct pi_err err;

	if (pi_class_parse(&class, bytes, (size_t)size, &err) == 0 &&
	    pi_class_rewrite(&class,
			     &(struct pi_rewriter){ choose, refuse_method, (void *)&user, NULL },
			     &out) > 0 &&
	    !((!loader || pi_java_loader_gives(jvmti, jni, loader, user->class->class)) &&
	      pi_java_replace_class(jvmti, &out, new_size, new_bytes)))
		refuse_class(class.name, NULL);
	free(out.items);
	pi_class_clear(&class);
}

/* It chooses none, so that it can stand in for `wants`. */
static bool show_class(JNIEnv *jni, jclass class, struct pi_utf name)
{
	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (is_active[i] && users[i]->on_class)
			users[i]->on_class(jni, class, name);
	return false;
}

static void JNICALL on_class_load(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jthread thread PI_UNUSED,
				  jclass class)
{
	char *signature = NULL;

	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) == 0 && *signature == 'L')
		show_class(jni, class, (struct pi_utf){ signature + 1, strlen(signature) - 2 });
	pi_jprof_release(jvmti, signature);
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
	static const jvmtiCapabilities capabilities = { .can_retransform_classes = 1,
							.can_tag_objects = 1 };
	static const jvmtiEventCallbacks callbacks = { .ClassFileLoadHook = on_class_file,
						       .ClassLoad = on_class_load };

	for (size_t i = 0; i < PI_COUNT(users); i++)
		if (setting_of(users[i])->interval &&
		    pi_java_environment(vm, &jvmti, &capabilities, &callbacks) != 0)
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
	has_dependencies |=
		jvmti && (!pi_agent.attached || pi_java_version(jvmti) >= FIRST_WITH_DEPENDENCIES);
}

static void switch_probes(JNIEnv *jni, bool on)
{
	bool any = false, shows = false;

	if (!jvmti)
		return;
	for (size_t i = 0; i < PI_COUNT(users); i++) {
		any |= is_active[i];
		shows |= is_active[i] && users[i]->on_class;
	}
	if (shows)
		pi_jprof_enable(jvmti, JVMTI_EVENT_CLASS_LOAD, on);
	if (shows && on)
		pi_retransform_loaded(
			jni, &(struct pi_retransformer){ jvmti, .wants_class = show_class }, true);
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
		else if (users[i]->start(jni, jvmti))
			is_active[i] = true;
		else
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
	}
	switch_probes(jni, true);
	pi_agent.pool->has_probes = true;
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
