/* HDPEAK=, HDVALLEY=, VMPEAK= and VMVALLEY=: a thread that watches the heap's use. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "agent/jprof/dumps/dumps.h"
#include "agent/jprof/dumps/management.h"
#include "agent/jprof/probes/call_state.h"
#include "base/clock.h"

#define INTERVAL (50 * PI_MS)
#define MOST_DUMPS 5
/* The use has to go back by this part of the level before it can cross it again. */
#define MARGIN 10

struct trigger {
	const char *name;
	const struct pi_heap_level *level;
	int (*dump)(JNIEnv *jni, struct pi_err *err);
	bool rises, is_armed;
	unsigned dumps;
};

static jvmtiEnv *jvmti;
static sem_t collected;
static const struct pi_dump_options *_Atomic watched;

static void JNICALL on_collected(jvmtiEnv *unused __attribute__((unused)))
{
	sem_post(&collected);
}

/* True if a collection has just ended. */
static bool wait_for_reading(void)
{
	struct timespec until = pi_deadline(pi_now() + INTERVAL);
	bool was_collected = sem_clockwait(&collected, CLOCK_MONOTONIC, &until) == 0;

	while (sem_trywait(&collected) == 0)
		was_collected = true;
	return was_collected;
}

static bool has_crossed(struct trigger *trigger, uint64_t use, bool was_collected)
{
	uint64_t level = trigger->level->bytes
				 ?: (uint64_t)((double)pi_management_heap_limit() *
					       trigger->level->percent / 100);
	uint64_t margin = level / MARGIN;

	if (trigger->rises ? use < level : use > level) {
		trigger->is_armed |= trigger->rises ? use <= level - margin : use >= level + margin;
		return false;
	}
	/* Garbage alone takes the use past a peak again and again. */
	return trigger->is_armed && (was_collected || !trigger->rises || trigger->dumps == 0);
}

static void fire(JNIEnv *jni, struct trigger *trigger, uint64_t use)
{
	struct pi_err err;

	pi_jprof_tell("%s: the heap's use is %.1f MB", trigger->name, (double)use / (1 << 20));
	trigger->is_armed = false;
	trigger->dumps++;

	int rc = trigger->dump(jni, &err);
	if (rc < 0 && rc != -EAGAIN)
		pi_jprof_warn("%s: %s", trigger->name, err.msg);
	if (trigger->dumps == MOST_DUMPS)
		pi_jprof_warn("%s was reached %d times, and makes no more dumps", trigger->name,
			      MOST_DUMPS);
}

static void watch(JNIEnv *jni, const struct pi_dump_options *options)
{
	struct trigger triggers[] = {
		{ "VMPEAK", &options->vm_peak, pi_dump_vm, true, true, 0 },
		{ "HDPEAK", &options->heap_peak, pi_dump_heap, true, true, 0 },
		{ "VMVALLEY", &options->vm_valley, pi_dump_vm, false, false, 0 },
		{ "HDVALLEY", &options->heap_valley, pi_dump_heap, false, false, 0 },
	};

	for (bool has_work = true; has_work;) {
		bool was_collected = wait_for_reading();
		uint64_t use = pi_management_heap_use();
		has_work = false;
		for (size_t i = 0; i < PI_COUNT(triggers) && watched == options; i++) {
			if (!triggers[i].level->is_set || triggers[i].dumps == MOST_DUMPS)
				continue;
			has_work = true;
			if (has_crossed(&triggers[i], use, was_collected))
				fire(jni, &triggers[i], use);
		}
	}
}

static void *run(void *options)
{
	JavaVMAttachArgs args = { JNI_VERSION_1_6, "jprof dumps", NULL };
	JavaVM *vm = pi_jprof.vm;
	JNIEnv *jni;

	if (pi_collection.space.base && pi_host_get())
		pi_host->is_ours = true;
	if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &args) == JNI_OK) {
		watch(jni, options);
		(*vm)->DetachCurrentThread(vm);
	} else if (watched) {
		pi_jprof_warn(
			"the JVM has no room for a thread, so peaks and valleys are not watched");
	}
	return NULL;
}

void pi_dump_triggers_stop(void)
{
	watched = NULL;
	if (jvmti)
		pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, false);
}

int pi_dump_triggers_start(struct pi_err *err)
{
	static const jvmtiCapabilities capabilities = { .can_generate_garbage_collection_events =
								1 };
	static const jvmtiEventCallbacks callbacks = { .GarbageCollectionFinish = on_collected };
	const struct pi_dump_options *options = &pi_jprof.options->dumps;
	sigset_t all, old;
	pthread_t thread;

	pi_dump_triggers_stop();
	if (!pi_dump_options_watch(options))
		return 0;
	if (!jvmti)
		sem_init(&collected, 0, 0);

	int rc = pi_jprof_environment(&jvmti, &capabilities, &callbacks, err);
	if (rc < 0)
		return rc;
	watched = options;
	/* The program's signals are not for this thread. The JVM unblocks its own. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	rc = pthread_create(&thread, NULL, run, (void *)options);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (rc != 0)
		return pi_fail(err, rc, "cannot start a thread: %s", strerror(rc));
	pthread_detach(thread);
	pi_jprof_enable(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, true);
	return 0;
}
