/* JLM and JLML: gives the methods that lock their probes, and serves the commands. */
#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/events/monitors.h"
#include "agent/jprof/probes/retransform.h"
#include "classfile/rewrite.h"

#define CODE_AT 8

/* Our own classes, and those that switch threads, where JVMTI must not be called. */
static const char *const untouchable[] = { "java/lang/Pinspect", "pinspect/",
					   "java/lang/VirtualThread", "jdk/internal/vm/" };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *jvmti;
static _Atomic unsigned refusals;
static bool is_on, has_counts;
static unsigned written;

static void refuse(struct pi_utf class, const char *why)
{
	refusals++;
	pi_jprof_tell("JLM has no probes in some of %.*s: %s", (int)class.length, class.text, why);
}

static void refuse_method(void *class, const struct pi_probes *probes PI_UNUSED, const char *why)
{
	refuse(((const struct pi_class *)class)->name, why);
}

static bool may_touch(struct pi_utf name)
{
	for (size_t i = 0; i < PI_COUNT(untouchable); i++)
		if (pi_utf_starts(name, untouchable[i]))
			return false;
	return true;
}

static bool is_candidate(JNIEnv *jni PI_UNUSED, jobject loader PI_UNUSED, struct pi_utf name)
{
	return may_touch(name) && !memmem(name.text, name.length, "$$Lambda", strlen("$$Lambda")) &&
	       !pi_utf_starts(name, "java/lang/invoke/LambdaForm$");
}

/* That byte may be an operand too. Such a method gets probes that do nothing. */
static bool choose(void *context PI_UNUSED, const struct pi_class *class PI_UNUSED,
		   const struct pi_class_method *method, struct pi_probes *probes)
{
	bool locks = method->access & PI_ACC_SYNCHRONIZED && !pi_utf_is(method->name, "<clinit>");
	const char *exit = locks ? "exitSynchronized" : "exit";

	*probes = (struct pi_probes){
		PI_LOCKS_CLASS,		"enter",       exit, "caught", exit, .taking = "taking",
		.released = "released", .locks = locks
	};
	return method->code.left > CODE_AT &&
	       (locks || memchr(method->code.at + CODE_AT, PI_OP_MONITORENTER,
				PI_MIN(pi_method_code_size(method), method->code.left - CODE_AT)));
}

static void JNICALL on_class(jvmtiEnv *env PI_UNUSED, JNIEnv *jni, jclass redefined PI_UNUSED,
			     jobject loader, const char *name, jobject domain PI_UNUSED, jint size,
			     const unsigned char *bytes, jint *new_size, unsigned char **new_bytes)
{
	struct pi_buffer out = { 0 };
	struct pi_class class;
	struct pi_err err;

	if (name && !may_touch(pi_utf(name)))
		return;

	int changed = pi_class_parse(&class, bytes, (size_t)size, &err)
			      ?: pi_class_rewrite(&class,
						  &(struct pi_rewriter){ choose, refuse_method,
									 &class, NULL },
						  &out);
	if (changed > 0 && loader &&
	    !pi_java_loader_gives(jvmti, jni, loader, pi_monitors_probes())) {
		refuse(class.name, "its loader does not give it " PI_LOCKS_CLASS);
	} else if (changed < 0 ||
		   (changed > 0 && !pi_java_replace_class(jvmti, &out, new_size, new_bytes))) {
		refuse(pi_utf(name ?: "[unnamed]"), "it is malformed, or memory is out");
	}
	free(out.items);
	pi_class_clear(&class);
}

static int prepare(JNIEnv *jni, struct pi_err *err)
{
	static const jvmtiCapabilities capabilities = { .can_retransform_classes = 1,
							.can_tag_objects = 1 };
	static const jvmtiEventCallbacks callbacks = { .ClassFileLoadHook = on_class };

	return pi_monitors_open(jni, err)
		       ?: pi_jprof_environment(&jvmti, &capabilities, &callbacks, err);
}

static int switch_to(JNIEnv *jni, bool on, bool with_times, struct pi_err *err)
{
	int rc = on ? prepare(jni, err) : 0;

	if (rc < 0 || (!on && !is_on))
		return rc;
	if (!on)
		pi_monitors_count(jni, false, false);
	if (on != is_on) {
		refusals = on ? 0 : refusals;
		pi_retransform_loaded(
			jni, &(struct pi_retransformer){ jvmti, is_candidate, refuse, NULL, NULL },
			on);
	}
	if (on) {
		pi_monitors_count(jni, true, with_times);
		pi_monitors_reset();
	}
	is_on = on;
	has_counts = true;
	return 0;
}

static int dump(JNIEnv *jni, struct pi_err *err)
{
	struct pi_jprof_log log;
	int rc = pi_jprof_log_open(&log, pi_jprof.options, "jlm", ++written, (uint32_t)getpid(),
				   err);

	if (rc < 0)
		return rc;
	pi_monitors_print(jni, log.out, refusals);
	return pi_jprof_log_close(&log, err);
}

static int run_locked(JNIEnv *jni, enum pi_jlm_command command, struct pi_err *err)
{
	if (command == PI_JLM_START || command == PI_JLM_START_LITE)
		return switch_to(jni, true, command == PI_JLM_START, err);
	if (!has_counts)
		return pi_fail(err, ENODATA,
			       "locks are not being monitored; `jlmstart` comes first");
	if (command == PI_JLM_STOP)
		return switch_to(jni, false, false, err);

	int rc = command == PI_JLM_RESET ? 0 : dump(jni, err);
	if (rc == 0 && command != PI_JLM_DUMP)
		pi_monitors_reset();
	return rc;
}

int pi_jlm_run(JNIEnv *jni, enum pi_jlm_command command, struct pi_err *err)
{
	pthread_mutex_lock(&lock);
	int rc = run_locked(jni, command, err);
	pthread_mutex_unlock(&lock);
	return rc;
}

static int make_ready(JNIEnv *jni, struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;

	return options->jlm || options->jlm_lite
		       ? pi_jlm_run(jni, options->jlm ? PI_JLM_START : PI_JLM_START_LITE, err)
		       : 0;
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	pthread_mutex_lock(&lock);
	int rc = action == PI_JPROF_EXIT && is_on ? dump(jni, err) : 0;
	if (action == PI_JPROF_EXIT)
		pi_stacks_stop(PI_SUBSCRIBER_JLM);
	pthread_mutex_unlock(&lock);
	return rc;
}

const struct pi_jprof_part pi_jprof_locks = { .ready = make_ready, .act = act };
