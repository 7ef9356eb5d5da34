/* The agent's life: loading, attaching, the JVM's start and its end. */
#include "agent/jprof/agent.h"

#include <pthread.h>

#include "agent/jprof/adaptive/adaptive.h"
#include "agent/jprof/control.h"
#include "agent/jprof/dumps/dumps.h"
#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/clocks.h"
#include "agent/jprof/recorder_link.h"
#include "agent/jvm_events/events.h"
#include "agent/sampler/agent.h"
#include "agent/sampler/attached.h"
#include "agent/sampler/helper.h"
#include "agent/sampler/jvm.h"
#include "base/ticks.h"
#include "calltree/jprof/playback.h"

static const struct pi_jprof_part *const parts[] = { &pi_jprof_code_logs, &pi_jprof_collections,
						     &pi_jprof_locks,	  &pi_jprof_sampling,
						     &pi_jprof_objects,	  &pi_jprof_adaptive,
						     &pi_jprof_calls,	  &pi_jprof_jinsight,
						     &pi_jprof_dumps };

struct pi_jprof pi_jprof;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *life;
static bool is_ready;
static bool in_use; /* from loading, or from a start, until the next end */

int pi_jprof_environment(jvmtiEnv **jvmti, const jvmtiCapabilities *capabilities,
			 const jvmtiEventCallbacks *callbacks, struct pi_err *err)
{
	jvmtiError error = pi_java_environment(pi_jprof.vm, jvmti, capabilities, callbacks);

	return error ? pi_fail(err, ENOTSUP, "this JVM refuses a capability (JVMTI error %d)",
			       error)
		     : 0;
}

static int act_locked(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	struct pi_err later;
	int first = 0;

	if (!is_ready)
		return pi_fail(err, EAGAIN, "the JVM is starting or ending");
	for (size_t i = 0; i < PI_COUNT(parts); i++) {
		int rc = parts[i]->act ? parts[i]->act(jni, action, first ? &later : err) : 0;
		first = first ?: rc;
	}
	if (action == PI_JPROF_START || action == PI_JPROF_END)
		in_use = action == PI_JPROF_START;
	is_ready = action != PI_JPROF_EXIT;
	return first;
}

int pi_jprof_act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	pthread_mutex_lock(&lock);
	int rc = act_locked(jni, action, err);
	pthread_mutex_unlock(&lock);
	return rc;
}

void pi_jprof_tick(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < PI_COUNT(parts) && is_ready; i++)
		if (parts[i]->tick)
			parts[i]->tick();
	pthread_mutex_unlock(&lock);
}

int pi_jprof_collect_garbage(struct pi_err *err)
{
	jvmtiError error = (*life)->ForceGarbageCollection(life);

	return error ? pi_fail(err, EIO, "the JVM did not collect (JVMTI error %d)", error) : 0;
}

static int make_ready(JNIEnv *jni, struct pi_err *err)
{
	int rc = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < PI_COUNT(parts) && rc == 0; i++)
		rc = parts[i]->ready ? parts[i]->ready(jni, err) : 0;
	is_ready = rc == 0;
	if (rc == 0 && pi_jprof.options->start)
		rc = act_locked(jni, PI_JPROF_START, err);
	pthread_mutex_unlock(&lock);
	if (rc < 0)
		return rc;
	return pi_jprof.options->recording ? pi_recorder_link_serve(err) : pi_control_serve(err);
}

static void JNICALL on_start(jvmtiEnv *jvmti __attribute__((unused)), JNIEnv *jni,
			     jthread thread __attribute__((unused)))
{
	struct pi_err err;

	if (make_ready(jni, &err) < 0)
		pi_jprof_warn("%s; the program runs on", err.msg);
}

static void JNICALL on_death(jvmtiEnv *jvmti __attribute__((unused)), JNIEnv *jni)
{
	struct pi_err err;
	int rc = pi_jprof_act(jni, PI_JPROF_EXIT, &err);

	if (rc < 0 && rc != -EAGAIN)
		pi_jprof_warn("%s", err.msg);
	pi_control_withdraw();
}

static void measure_clock(void)
{
	uint64_t scale = pi_ticks_measure_scale();

	pi_jprof.has_counter = scale != 0;
	pi_jprof.tick_scale = scale ?: UINT64_C(1) << PI_TICK_SCALE_SHIFT;
	pi_jprof.first_tick = pi_jprof_ticks();
}

static int open_parts(JavaVM *vm, const struct pi_jprof_options *options, struct pi_err *err)
{
	static const jvmtiEventCallbacks callbacks = { .VMInit = on_start, .VMDeath = on_death };

	if (!pi_jprof.vm)
		measure_clock();
	pi_jprof.vm = vm;
	pi_jprof.options = options;

	int rc = pi_jprof_environment(&life, &(jvmtiCapabilities){ 0 }, &callbacks, err);
	for (size_t i = 0; i < PI_COUNT(parts) && rc == 0; i++)
		rc = parts[i]->open ? parts[i]->open(err) : 0;
	if (rc == 0 && !options->recording)
		rc = pi_control_open(err);
	if (rc < 0)
		return rc;
	pi_jprof_enable(life, JVMTI_EVENT_VM_INIT, true);
	pi_jprof_enable(life, JVMTI_EVENT_VM_DEATH, true);
	pi_jprof_tell("version " PI_VERSION " is loaded in process %d", getpid());
	return 0;
}

static bool wants_help(const struct pi_jprof_options *options)
{
	return options->help || options->all_help || options->version;
}

static int parse(const char *text, struct pi_jprof_options **out, struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_jprof_options *options = malloc(sizeof(*options));

	if (!options)
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_jprof_options_parse(options, text, err);
	if (rc < 0)
		pi_jprof_options_clear(options);
	else
		*out = pi_take(options);
	return rc;
}

/* A program may start a JVM after its recording has ended. */
static int begin(const struct pi_jprof_options *options, struct pi_err *err)
{
	int rc = options->recording ? pi_recorder_link_open(options, err) : 0;

	return rc < 0 ? rc : pi_jprof_logs_begin(options, err);
}

static int load(JavaVM *vm, const char *text, struct pi_err *err)
{
	struct pi_jprof_options *options;
	int rc = parse(text, &options, err);

	if (rc < 0)
		return rc;
	if (wants_help(options)) {
		pi_jprof_print_help(options, stdout);
		puts("\nJPROF EXITING");
		exit(EXIT_SUCCESS);
	}
	if (pi_jprof.options && (options->recording || pi_jprof.options->recording)) {
		pi_jprof_warn("the agent is loaded already, so '%s' has no effect", text ?: "");
		return 0;
	}
	if (pi_jprof.options)
		return pi_fail(err, EBUSY, "the agent is named twice; give all its options once");
	rc = begin(options, err);
	if (rc == 0 && options->playback && (rc = pi_jprof_play_back(options, err)) == 0)
		exit(EXIT_SUCCESS);
	return rc < 0 ? rc : open_parts(vm, options, err);
}

/* The JVM starts whatever goes wrong here. The recorder notices, and tells the user. */
static void load_for_recorder(JavaVM *vm, const char *text)
{
	size_t length = strcspn(text, ":");
	PI_CLEANUP(free) char *settings = strndup(text, length);
	const char *jprof_options = text + length + (text[length] != '\0');
	struct pi_err ignored;

	pi_jvm_watch(*vm); /* a table in libjvm */
	pi_jvm_hide_options("=" PI_LAUNCH_OPTION);
	if (settings && *settings) {
		pinspect_help_jvm(settings);
		pi_sampled_load(vm);
	}
	if (*jprof_options)
		(void)load(vm, jprof_options, &ignored);
}

PI_EXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved __attribute__((unused)))
{
	struct pi_err err;

	if (options && strncmp(options, PI_LAUNCH_OPTION, strlen(PI_LAUNCH_OPTION)) == 0) {
		load_for_recorder(vm, options + strlen(PI_LAUNCH_OPTION));
		return JNI_OK;
	}
	if (load(vm, options, &err) == 0)
		return JNI_OK;
	pi_jprof_warn("%s", err.msg);
	return JNI_ERR;
}

static bool is_taken(void)
{
	pthread_mutex_lock(&lock);
	bool taken = pi_jprof.options && (!pi_jprof.attached || in_use);
	pthread_mutex_unlock(&lock);
	return taken;
}

static int attach(JavaVM *vm, const char *text, struct pi_err *err)
{
	struct pi_jprof_options *options;
	JNIEnv *jni;

	if (is_taken())
		return pi_fail(err, EBUSY, "the agent is in use; `pinspect rtdriver` controls it");

	int rc = parse(text, &options, err);
	if (rc < 0)
		return rc;
	if (wants_help(options) || options->playback)
		return pi_fail(err, EINVAL, "help and PLAYBACK are not for a JVM that is running");
	if ((*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
		return pi_fail(err, ENOTSUP, "this JVM has no JNI");
	pi_control_close();
	pi_recorder_link_close();
	pi_jprof.attached = true;
	is_ready = false;
	rc = begin(options, err) ?: open_parts(vm, options, err);
	return rc < 0 ? rc : make_ready(jni, err);
}

PI_EXPORT jint Agent_OnAttach(JavaVM *vm, char *options, void *reserved __attribute__((unused)))
{
	struct pi_err err;

	if (options && strncmp(options, PI_SAMPLER_OPTION, strlen(PI_SAMPLER_OPTION)) == 0) {
		pi_jvm_watch(*vm); /* a table in libjvm */
		enum pi_attach_answer answer =
			pi_attached_start(options + strlen(PI_SAMPLER_OPTION));
		if (answer == PI_ATTACH_STARTED)
			pi_sampled_attach(vm);
		return answer;
	}

	int rc = attach(vm, options, &err);
	if (rc == 0)
		return PI_ATTACH_STARTED;
	/* `pinspect record` explains the answer itself, and leaves the program's output alone. */
	if (!options || strncmp(options, PI_RECORDER_OPTION, strlen(PI_RECORDER_OPTION)) != 0)
		pi_jprof_warn("%s", err.msg);
	return rc == -EBUSY ? PI_ATTACH_BUSY : PI_ATTACH_UNKNOWN_OPTIONS;
}
