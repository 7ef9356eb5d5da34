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

/*
 * A rewrite throws compiled code away, and there is more of that each time. So classes gather for a
 * second of CPU time, and until their idle probes have been passed ever more often. The last figure
 * costs about as much as compiling a large program's hot methods again.
 */
#define GATHER_NS PI_SECOND
#define FIRST_IDLE_CALLS 4e6
#define LAST_IDLE_CALLS 1e9

static pthread_t thread;
static sem_t stop_request;
static bool is_running, has_ended;
static struct pi_rewrites due; /* only the thread uses it */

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
	return pi_map_find(&due.classes, pi_tiers_class_hash(name));
}

/* A Java thread only meanwhile. If it cannot be one, the classes wait for the next review. */
static bool rewrite(void)
{
	JavaVMAttachArgs arguments = { JNI_VERSION_1_6, "jprof", NULL };
	JavaVM *vm = pi_jprof.vm;
	JNIEnv *jni;

	if (!pi_host_get())
		return false;
	pi_host->is_ours = true;
	if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &arguments) != JNI_OK)
		return false;
	pi_instrument_again(jni, has_moved);
	(*vm)->DetachCurrentThread(vm);
	return true;
}

static void clear_due(void)
{
	pi_map_clear(&due.classes);
	due = (struct pi_rewrites){ 0 };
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
	double enough_calls = FIRST_IDLE_CALLS;
	pi_method_uses uses = { 0 };

	for (uint64_t ticks = 1; rest(ticks);) {
		uint64_t begin = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID), before = cpu_ns;
		cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		size_t moves = pi_take_method_census(&uses, pi_tiers_brief_ns())
				       ? pi_tiers_review(&uses, cpu_ns - before, ticks, &due)
				       : 0;
		if (moves > 0)
			pi_jprof_tell("probes changed for %zu methods", moves);

		/* While methods still move, looking soon saves more than it costs. */
		uint64_t work = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin;
		ticks = 1 + work * (moves ? 2 : REST_PER_WORK) / TICK_NS;
		if (due.waited_ns >= GATHER_NS && due.idle_calls >= enough_calls && rewrite()) {
			clear_due();
			enough_calls = PI_MIN(4 * enough_calls, LAST_IDLE_CALLS);
		}
	}
	clear_due();
	free(uses.items);
	return NULL;
}

static int start(struct pi_err *err)
{
	sigset_t all, old;

	if (is_running)
		return 0;
	if (has_ended && pi_tiers_reset(pi_jprof.options->adaptive, err) < 0)
		return pi_wrap(err, -EINVAL, "ADAPTIVE");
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
