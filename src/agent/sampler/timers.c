#include "agent/sampler/timers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/signals.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"

#define MAX_THREADS 65536

/* The kernel's id of a thread's CPU clock. libc gives it only for a pthread_t. */
#define CPU_CLOCK_OF(tid) ((clockid_t)(~(unsigned)(tid) << 3 | 6))

struct thread {
	pid_t tid;
	int timers[PI_MAX_SOURCES]; /* or -1 */
};

/* In the order of /proc, which is that of their starts. */
struct list {
	size_t count;
	struct thread threads[MAX_THREADS];
};

/* Mapped, so that only what is used takes memory, and all of it can be given back. */
static struct lists {
	unsigned current;
	struct list both[2];
} * lists;

/* A timer's signal carries the address of its source's entry here. */
static const char marks[PI_MAX_SOURCES];

/* A little below the interval, so that we never keep step with the program. */
static uint64_t period_of(size_t source)
{
	uint64_t interval = pi_agent.settings.sources[source].interval;

	return interval - interval / 43;
}

static uint64_t random_below(uint64_t limit)
{
	uint64_t seed = pi_now();

	return pi_random(&seed) % limit;
}

int pi_timer_create(pid_t tid, size_t source)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = pi_signals_number(),
		.sigev_value.sival_ptr = (void *)&marks[source],
	};
	int timer = -1;

	event._sigev_un._tid = tid;
	return pi_syscall(SYS_timer_create, CPU_CLOCK_OF(tid), &event, &timer) == 0 ? timer : -1;
}

static int open_timer(pid_t tid, size_t source)
{
	uint64_t period = period_of(source);
	struct itimerspec times = { pi_timespec(period), pi_timespec(1 + random_below(period)) };
	int timer = pi_timer_create(tid, source);

	if (timer >= 0) {
		pi_syscall(SYS_timer_settime, timer, 0, &times, NULL);
		return timer;
	}
	/* It is no error if the thread has ended meanwhile. */
	if (pi_clock_ns(CPU_CLOCK_OF(tid)))
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
	return -1;
}

static void close_timers(const struct list *list, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++)
		for (size_t source = 0; source < pi_agent.settings.source_count; source++)
			if (list->threads[i].timers[source] >= 0)
				pi_syscall(SYS_timer_delete, list->threads[i].timers[source]);
}

/* Both lists have the same order, so the old threads before this one have ended. */
static void carry_over(pid_t tid, const struct list *old, size_t *done, struct list *new)
{
	size_t at = *done;

	if (new->count == MAX_THREADS) {
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
		return;
	}
	while (at < old->count && old->threads[at].tid != tid)
		at++;

	struct thread *thread = &new->threads[new->count++];
	if (at < old->count) {
		close_timers(old, *done, at);
		*thread = old->threads[at];
		*done = at + 1;
		return;
	}
	thread->tid = tid;
	for (size_t source = 0; source < pi_agent.settings.source_count; source++)
		thread->timers[source] = open_timer(tid, source);
}

static bool map_lists(void)
{
	void *memory = mmap(NULL, sizeof(*lists), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	madvise(memory, sizeof(*lists), MADV_NOHUGEPAGE);
	lists = memory;
	return true;
}

/* Not opendir(): its malloc() would give this thread an arena, which is never given back. */
void pi_timers_update(void)
{
	PI_CLEANUP(pi_close) int folder = open("/proc/self/task", O_RDONLY | O_CLOEXEC);

	if (folder < 0 || (!lists && !map_lists())) {
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
		return;
	}

	const struct list *old = &lists->both[lists->current];
	struct list *new = &lists->both[lists->current ^= 1];
	pid_t own = (pid_t)pi_syscall(SYS_gettid);
	_Alignas(struct dirent64) char entries[8192];
	size_t done = 0;
	new->count = 0;
	for (ssize_t size; (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
			if (tid > 0 && tid != own)
				carry_over(tid, old, &done, new);
			at += entry->d_reclen;
		}
	}
	close_timers(old, done, old->count);
}

void pi_timers_close(void)
{
	if (!lists)
		return;
	close_timers(&lists->both[lists->current], 0, lists->both[lists->current].count);
	munmap(pi_take(lists), sizeof(struct lists));
}

bool pi_timers_can_list_threads(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof(pid) - 1) > 0 &&
	       strtol(pid, NULL, 10) == getpid();
}

int pi_timer_of(const siginfo_t *info)
{
	uintptr_t index = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)marks;

	return info->si_code == SI_TIMER && index < PI_MAX_SOURCES ? (int)index : -1;
}

uint32_t pi_timer_weight(int source, const siginfo_t *info)
{
	if ((uint64_t)source >= pi_agent.settings.source_count)
		return 0;

	uint64_t interval = pi_agent.settings.sources[source].interval;
	uint64_t passed = period_of((size_t)source) * (1 + (uint64_t)info->si_overrun);
	/* Rounding at random is fair on average, and needs no state that a recording could
	 * leave. */
	return (uint32_t)PI_MIN((passed + random_below(interval)) / interval, UINT32_MAX);
}
