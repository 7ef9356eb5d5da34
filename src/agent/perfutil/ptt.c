/* The PTT calls of perfutil.h. Each thread sets itself up, and tidies up, in its own calls. */
#include "agent/perfutil/ptt.h"

#include <perfutil.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/perfutil/result.h"
#include "base/clock.h"
#include "protocol/swtrace/page.h"
#include "sys/identity.h"
#include "sys/perf/thread_metrics.h"
#include "sys/session_locks.h"

_Static_assert(PTT_MAX_METRICS == PI_MAX_METRICS, "the limit is public");

/* Lives in a mapping that fork() zeroes, since the child lacks the pages of its perf events. */
struct thread {
	uint64_t generation; /* that it is set up for */
	struct pi_thread_clock clock;
	struct pi_thread_metrics metrics;
	int rc; /* of opening those */
	struct pi_err err;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct {
	_Atomic uint64_t generation; /* changes with each Init and Terminate, and is never 0 */
	bool on;
	struct pi_counter_plan plan;
	char names[PI_MAX_METRICS][32];
	uint64_t scale, identity;
	pthread_key_t key;
	bool has_key;
} ptt = { .generation = 1 };

static _Thread_local __attribute__((tls_model("initial-exec"))) struct thread *own;

/* Outlives `own`, so that time does not run backwards in a thread's last destructors. */
static _Thread_local __attribute__((tls_model("initial-exec"))) uint64_t final_ns;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

static void stop_thread(struct thread *thread)
{
	pi_thread_metrics_close(&thread->metrics);
	pi_thread_clock_close(&thread->clock);
}

static void end_thread(void *pointer)
{
	struct thread *thread = pointer;

	final_ns = thread->clock.latest_ns;
	own = NULL;
	stop_thread(thread);
	munmap(thread, sizeof(*thread));
}

static void mark(void)
{
	ptt.identity = pi_identity_of(getpid(), NULL);
	pi_session_lock_take(PI_LOCK_PTT, ptt.identity);
}

static void after_fork(void)
{
	int saved_errno = errno;

	/* For kernels before 4.14, which do not wipe it. */
	if (own)
		memset(own, 0, sizeof(*own));
	final_ns = 0;
	if (ptt.on)
		mark();
	unlock();
	errno = saved_errno;
}

static void prepare(void)
{
	pi_session_locks_watch_forks();
	ptt.has_key = pthread_atfork(lock, unlock, after_fork) == 0 &&
		      pthread_key_create(&ptt.key, end_thread) == 0;
}

static void enter(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare);
	lock();
}

static struct thread *new_thread(void)
{
	struct thread *thread = mmap(NULL, sizeof(*thread), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (thread == MAP_FAILED)
		return NULL;
	madvise(thread, sizeof(*thread), MADV_WIPEONFORK);
	if (pthread_setspecific(ptt.key, thread) == 0)
		return thread;
	munmap(thread, sizeof(*thread));
	return NULL;
}

/* Brings the calling thread up to date, under the lock. Gives why it has no metrics, or 0. */
static int set_up_thread(struct pi_err *err)
{
	if (!own && ptt.has_key && !final_ns)
		own = new_thread();
	if (!own)
		return pi_fail(err, ENOMEM, "out of memory, or the thread is ending");
	if (own->generation != ptt.generation) {
		uint64_t latest_ns = own->clock.latest_ns;
		stop_thread(own);
		own->generation = ptt.generation;
		/* Without a page, the clock makes system calls. */
		if (ptt.on)
			pi_thread_clock_open(&own->clock, ptt.scale, err);
		own->clock.latest_ns = PI_MAX(own->clock.latest_ns, latest_ns);
		own->rc =
			ptt.on ? pi_thread_metrics_open(&own->metrics, &ptt.plan, &own->clock,
							&own->err)
			       : pi_fail(&own->err, PI_NOT_INITIALIZED, "PTT is off; call PttInit");
	}
	*err = own->err;
	return own->rc;
}

static int catch_up(struct pi_err *err)
{
	enter();
	int rc = set_up_thread(err);
	unlock();
	return rc;
}

static int turn_on(int count, const char *const metrics[], int mode, struct pi_err *err)
{
	if (ptt.on)
		return pi_fail(err, EBUSY, "PTT is on already");
	if (pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) == 0)
		return pi_fail(err, ENOTSUP, "a thread's CPU clock cannot be read: %m");

	int rc = pi_counter_plan_parse(&ptt.plan, count, metrics, PTT_MAX_METRICS, mode, err);
	if (rc < 0)
		return rc;
	for (int i = 0; i < count; i++) {
		snprintf(ptt.names[i], sizeof(ptt.names[i]), "%s", ptt.plan.events[i].name);
		ptt.plan.events[i].name = ptt.names[i];
	}
	pi_counter_plan_decide(&ptt.plan);
	ptt.scale = pi_ticks_measure_scale();
	ptt.on = true;
	ptt.generation++;
	rc = set_up_thread(err);
	if (rc == 0) {
		mark();
		return 0;
	}
	ptt.on = false;
	ptt.generation++;
	set_up_thread(&(struct pi_err){ 0 });
	return rc;
}

static int turn_off(struct pi_err *err)
{
	if (!ptt.on)
		return pi_fail(err, PI_NOT_INITIALIZED, "PTT is off");
	pi_session_lock_release(PI_LOCK_PTT, ptt.identity);
	ptt.on = false;
	ptt.generation++;
	set_up_thread(err);
	return 0;
}

#define LOCKED(work)                  \
	({                            \
		enter();              \
		int result_ = (work); \
		unlock();             \
		result_;              \
	})

static int init(int count, const char *const metrics[], int mode, struct pi_err *err)
{
	return LOCKED(turn_on(count, metrics, mode, err));
}

static int terminate(struct pi_err *err)
{
	return LOCKED(turn_off(err));
}

int PttInit(int count, const char *const metrics[], int mode)
{
	return PI_PERFUTIL_CALL(init, count, metrics, mode);
}

int PttTerminate(void)
{
	return PI_PERFUTIL_CALL(terminate);
}

bool pi_ptt_is_on(void)
{
	return LOCKED(ptt.on);
}

static bool is_current(const struct thread *thread)
{
	return thread &&
	       thread->generation == atomic_load_explicit(&ptt.generation, memory_order_relaxed);
}

__attribute__((noinline)) static uint64_t first_time(void)
{
	/* An allocator may read the time, and looking for a large stack allocates. */
	pi_perfutil_try_in_place(catch_up);

	uint64_t ns =
		own ? pi_thread_clock_read(&own->clock) : pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return PI_MAX(ns, final_ns);
}

uint64_t PttGetThreadTime(void)
{
	struct thread *thread = own;

	return __builtin_expect(is_current(thread), 1) ? pi_thread_clock_read(&thread->clock)
						       : first_time();
}

static int read_metrics(uint64_t *values, size_t room, size_t *count, struct pi_err *err)
{
	*count = own->metrics.count;
	if (*count > (values ? room : 0))
		return pi_fail(err, EINVAL, "there is no room for %zu metrics", *count);
	return pi_thread_metrics_read(&own->metrics, &own->clock, values, err);
}

static int catch_up_and_read(uint64_t *values, size_t room, size_t *count, struct pi_err *err)
{
	return catch_up(err) ?: read_metrics(values, room, count, err);
}

int pi_ptt_get_metrics(uint64_t *values, size_t room, size_t *count)
{
	struct pi_err unused;

	/* The wrapping of a call takes two system calls, so only a failure gets it. */
	if (is_current(own) && own->rc == 0 && read_metrics(values, room, count, &unused) == 0)
		return PERFUTIL_SUCCESS;
	return PI_PERFUTIL_CALL(catch_up_and_read, values, room, count);
}

int PttGetThreadMetrics(uint64_t values[])
{
	size_t count;

	return pi_ptt_get_metrics(values, PTT_MAX_METRICS, &count);
}
