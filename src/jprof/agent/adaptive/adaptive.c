/* The thread that reviews methods' tiers, and has their classes rewritten. */
#include "jprof/agent/adaptive/adaptive.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "base/clock.h"
#include "jprof/agent/adaptive/tiers.h"
#include "jprof/agent/instrument.h"

#define TICK_NS (EM_TICK_MS * PI_MS)

/* Large trees are read less often, so that it takes at most this part of a CPU. */
#define REST_PER_WORK 30

/* Each rewrite throws compiled code away, so classes gather for this much of the process's CPU
 * time. */
#define GATHER_NS (3 * PI_SECOND)

static pthread_t thread;
static sem_t stop_request;
static bool is_running, has_ended;
static struct pi_map classes; /* to rewrite, by hash; only the thread uses it */

bool pi_adaptive_choose(struct pi_probes *probes, size_t bytecode_size)
{
	if (!pi_jprof.options->adaptive)
		return true;
	probes->enter = "adapt";
	probes->exit = "adapted";
	probes->caught = "adaptCaught";
	probes->thrown = "adaptThrown";
	return pi_tier_of(probes->id, bytecode_size) != PI_PROBES_NONE;
}

static bool has_moved(JNIEnv *jni __attribute__((unused)), jobject loader __attribute__((unused)),
		      struct pi_utf name)
{
	return pi_map_find(&classes, pi_tiers_class_hash(name));
}

/* A Java thread only meanwhile. If it cannot be one, the classes wait for the next review. */
static void rewrite(void)
{
	JavaVMAttachArgs arguments = { JNI_VERSION_1_6, "jprof", NULL };
	JavaVM *vm = pi_jprof.vm;
	JNIEnv *jni;

	if (classes.count == 0 || !pi_host_get())
		return;
	pi_host->is_ours = true;
	if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &arguments) != JNI_OK)
		return;
	pi_instrument_again(jni, has_moved);
	(*vm)->DetachCurrentThread(vm);
	pi_map_clear(&classes);
}

/* False when it is to stop. */
static bool rest(uint64_t ticks)
{
	struct timespec until = pi_timespec(pi_now() + ticks * TICK_NS);

	while (sem_clockwait(&stop_request, CLOCK_MONOTONIC, &until) < 0)
		if (errno != EINTR)
			return true;
	return false;
}

static void *review(void *unused __attribute__((unused)))
{
	uint64_t cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t rewrite_ns = cpu_ns + GATHER_NS;
	pi_method_uses uses = { 0 };

	for (uint64_t ticks = 1; rest(ticks);) {
		uint64_t begin = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID), before = cpu_ns;
		cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		size_t moves = pi_take_method_census(&uses, pi_tiers_brief_ns())
				       ? pi_tiers_review(&uses, cpu_ns - before, ticks, &classes)
				       : 0;
		if (moves > 0)
			pi_jprof_tell("probes changed for %zu methods", moves);

		/* While methods still move, looking soon saves more than it costs. */
		uint64_t work = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin;
		ticks = 1 + work * (moves ? 2 : REST_PER_WORK) / TICK_NS;
		if (cpu_ns >= rewrite_ns)
			rewrite();
		if (classes.count == 0)
			rewrite_ns = cpu_ns + GATHER_NS;
	}
	pi_map_clear(&classes);
	free(uses.items);
	return NULL;
}

static int start(struct pi_err *err)
{
	sigset_t all, old;

	if (is_running)
		return 0;
	if (has_ended && pi_tiers_reset(pi_jprof.options->adaptive, err) < 0)
		return -EINVAL;
	has_ended = false;
	sem_init(&stop_request, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	int code = pthread_create(&thread, NULL, review, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (code)
		return pi_fail(err, code, "ADAPTIVE cannot start its thread: %s", strerror(code));
	pthread_setname_np(thread, "jprof tiers");
	is_running = true;
	return 0;
}

static void stop(void)
{
	if (!is_running)
		return;
	sem_post(&stop_request);
	pthread_join(thread, NULL);
	sem_destroy(&stop_request);
	is_running = false;
}

static int open_adaptive(struct pi_err *err)
{
	stop();
	has_ended = false;
	return pi_tiers_reset(pi_jprof.options->adaptive, err) < 0
		       ? pi_wrap(err, -EINVAL, "ADAPTIVE")
		       : 0;
}

static int act(JNIEnv *jni __attribute__((unused)), enum pi_jprof_action action, struct pi_err *err)
{
	if (!pi_jprof.options->adaptive)
		return 0;
	if (action == PI_JPROF_START)
		return start(err);
	if (action != PI_JPROF_FLUSH)
		stop();
	has_ended |= action == PI_JPROF_END;
	pi_tiers_explain();
	return 0;
}

const struct pi_jprof_part pi_jprof_adaptive = { .open = open_adaptive, .act = act };
