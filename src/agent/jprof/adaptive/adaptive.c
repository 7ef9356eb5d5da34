/* The thread that reviews methods' tiers, and has their classes rewritten. */
#include "agent/jprof/adaptive/adaptive.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "agent/jprof/adaptive/tiers.h"
#include "agent/jprof/probes/instrument.h"
#include "agent/jprof/probes/probes.h"
#include "base/clock.h"

#define TICK_NS (EM_TICK_MS * PI_MS)

/* Large trees are read less often: a counting pass may cost about as much as the probes that it
 * stops. */
#define MOST_REST_PER_WORK 50.0
#define LEAST_REST_PER_WORK 2.0

/* Code that is compiled after a move has no idle probes. A rewrite frees the older code of them,
 * but throws away all that was compiled, and there is more of that with each second. So classes
 * gather for a second of CPU time, and their idle probes must be passed ever more often. */
#define GATHER_NS PI_SECOND
#define IDLE_RATE_A_SECOND 1e6
#define HIGHEST_IDLE_RATE 5e7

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
static bool await_tick(void)
{
	struct timespec until = pi_deadline(pi_now() + TICK_NS);

	while (sem_clockwait(&stop_request, CLOCK_MONOTONIC, &until) < 0)
		if (errno != EINTR)
			return true;
	return false;
}

static bool is_worth_rewriting(uint64_t age_ns)
{
	double rate = IDLE_RATE_A_SECOND * (double)age_ns / PI_SECOND;

	return due.waited_ns >= GATHER_NS && due.call_rate >= PI_MIN(rate, HIGHEST_IDLE_RATE);
}

/* Returns the time that is to pass before the next one, on the clock or in the process's CPUs. */
static uint64_t review_once(pi_method_uses *uses, uint64_t cpu_ns, uint64_t ticks)
{
	uint64_t begin = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct pi_review found = { 0 };

	if (pi_count_method_uses(uses, pi_tiers_brief_ns()))
		found = pi_tiers_review(uses, cpu_ns, ticks, &due);
	if (found.moves > 0)
		pi_jprof_tell("probes changed for %zu methods", found.moves);

	double work = (double)(pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin);
	double share = found.moves > 0 ? 1 / PI_MAX(found.excess, 1) : 1;
	return (uint64_t)(work * PI_MAX(share * MOST_REST_PER_WORK, LEAST_REST_PER_WORK));
}

static void *review(void *unused __attribute__((unused)))
{
	uint64_t first_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID), latest_ns = first_ns;
	pi_method_uses uses = { 0 };

	for (uint64_t ticks = 1, rest_ns = 0; await_tick(); ticks++) {
		uint64_t now_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		if (PI_MAX(now_ns - latest_ns, ticks * TICK_NS) < rest_ns)
			continue;
		rest_ns = review_once(&uses, now_ns - latest_ns, ticks);
		latest_ns = now_ns;
		ticks = 0;
		if (is_worth_rewriting(now_ns - first_ns) && rewrite())
			clear_due();
	}
	clear_due();
	free(uses.items);
	return NULL;
}

static int start(JNIEnv *jni, struct pi_err *err)
{
	sigset_t all, old;

	if (is_running)
		return 0;

	int rc = has_ended ? pi_tiers_reset(pi_jprof.options->adaptive, err) : 0;
	/* The probes go in even after a failure. */
	pi_probes_clear_idle(jni);
	if (rc < 0)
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

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	if (!pi_jprof.options->adaptive)
		return 0;
	if (action == PI_JPROF_START)
		return start(jni, err);
	if (action != PI_JPROF_FLUSH)
		stop();
	has_ended |= action == PI_JPROF_END;
	pi_tiers_explain();
	return 0;
}

const struct pi_jprof_part pi_jprof_adaptive = { .open = open_adaptive, .act = act };
