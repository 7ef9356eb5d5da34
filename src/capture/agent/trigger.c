#include "capture/agent/trigger.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"
#include "capture/agent/agent.h"
#include "capture/agent/descriptors.h"

enum kind {
	OFF,
	PERF,
	TIMER
};

struct trigger {
	enum kind kind;
	bool first; /* no signal has come yet */
	int timer;
	void *page;	 /* a perf event lives as long as this mapping; it needs no descriptor */
	uint64_t period; /* a little below the interval, so that we never keep step with the program
			  */
	uint64_t credit; /* what has passed and no sample stands for yet */
	uint64_t latest_first_ns;
};

static PI_THREAD_LOCAL struct trigger triggers[PI_MAX_SOURCES];
static PI_THREAD_LOCAL uint64_t seed;

/* A timer's signal carries the address of its source's entry here. */
static const char timer_marks[PI_MAX_SOURCES];

static uint64_t random_up_to(uint64_t limit)
{
	return 1 + pi_random(&seed) % limit;
}

/* A signal names the descriptor that asked for it, so that number tells the sources apart. */
static long renumber(long fd, int index)
{
	long count = (long)pi_agent.settings.source_count;

	while (fd >= 0 && fd % count != index) {
		long next = pi_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, fd + 1);
		pi_syscall(SYS_close, fd);
		fd = next;
	}
	return fd;
}

static bool signal_this_thread(long fd)
{
	struct f_owner_ex owner = { F_OWNER_TID, (pid_t)pi_syscall(SYS_gettid) };

	return pi_syscall(SYS_fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
	       pi_syscall(SYS_fcntl, fd, F_SETSIG, pi_agent.settings.signal) == 0 &&
	       pi_syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) == 0;
}

/* The first event fires once. The second takes over its page, which ends it. */
static bool map_event(int index, uint64_t period)
{
	const struct pi_source *source = &pi_agent.settings.sources[index];
	struct trigger *trigger = &triggers[index];
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = (uint32_t)source->perf_type,
		.config = source->perf_config,
		.sample_period = period,
		.disabled = 1,
		/* A signal raised in a system call would cut it short, SA_RESTART or not. */
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	long fd = renumber(pi_syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
			   index);
	if (fd < 0)
		return false;

	long page = -1;
	if (signal_this_thread(fd))
		page = pi_syscall(SYS_mmap, trigger->page, getauxval(AT_PAGESZ), PROT_READ,
				  MAP_SHARED | (trigger->page ? MAP_FIXED : 0), fd, 0);
	if (page > 0) {
		trigger->page = (void *)page;
		trigger->kind = PERF;
		/* A first shot that falls in the kernel is dropped and repeats; we then see it
		 * late. */
		if (trigger->first && pi_source_is_cpu_time(source))
			trigger->latest_first_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) + period +
						   PI_MAX(period / 2, 100 * PI_US);
		pi_syscall(SYS_ioctl, fd,
			   trigger->first ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE,
			   trigger->first);
	}
	pi_syscall(SYS_close, fd);
	return page > 0;
}

static bool open_event(int index, uint64_t period)
{
	if (!pi_descriptors_borrow())
		return false;

	bool opened = map_event(index, period);
	pi_descriptors_give_back();
	return opened;
}

static void set_timer(const struct trigger *trigger, uint64_t first_ns, uint64_t period_ns)
{
	struct itimerspec times = { pi_timespec(period_ns), pi_timespec(first_ns) };

	pi_syscall(SYS_timer_settime, trigger->timer, 0, &times, NULL);
}

static bool open_timer(int index)
{
	struct trigger *trigger = &triggers[index];
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = (int)pi_agent.settings.signal,
		.sigev_value.sival_ptr = (void *)&timer_marks[index],
	};

	event._sigev_un._tid = (pid_t)pi_syscall(SYS_gettid);
	if (pi_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &trigger->timer) < 0)
		return false;
	trigger->kind = TIMER;
	trigger->first = true;
	set_timer(trigger, 1, 0);
	return true;
}

static void close_trigger(struct trigger *trigger)
{
	enum kind kind = trigger->kind;

	/* A signal that is already on its way must find the trigger off. */
	trigger->kind = OFF;
	atomic_signal_fence(memory_order_seq_cst);
	if (kind == PERF)
		pi_syscall(SYS_munmap, trigger->page, getauxval(AT_PAGESZ));
	else if (kind == TIMER)
		pi_syscall(SYS_timer_delete, trigger->timer);
	trigger->page = NULL;
}

/* Descriptors and lockable memory can run out; a timer needs neither. */
static void fall_back(int index)
{
	close_trigger(&triggers[index]);
	if (pi_source_is_cpu_time(&pi_agent.settings.sources[index]) && open_timer(index))
		pi_agent.pool->trouble |= PI_TROUBLE_USED_TIMER;
	else
		pi_agent.pool->trouble |= PI_TROUBLE_UNSAMPLED;
}

static void block_signals(uint64_t mask, uint64_t *before)
{
	pi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof(mask));
}

void pi_triggers_start(void)
{
	uint64_t mask = 0;

	block_signals(UINT64_MAX, &mask);
	seed = pi_now() ^ (uint64_t)pi_syscall(SYS_gettid) << 40;
	for (int i = 0; i < (int)pi_agent.settings.source_count; i++) {
		const struct pi_source *source = &pi_agent.settings.sources[i];
		uint64_t interval = source->interval;

		triggers[i] = (struct trigger){
			.first = true,
			.period = interval - interval / 100 * (1 + random_up_to(4)),
			.credit = random_up_to(interval) - 1,
		};
		if (source->use_timer) {
			if (!open_timer(i))
				pi_agent.pool->trouble |= PI_TROUBLE_UNSAMPLED;
			continue;
		}
		/* A random first period gives a thread shorter than the interval its fair chance.
		 */
		triggers[i].first = interval > 1;
		if (!open_event(i, random_up_to(interval)))
			fall_back(i);
	}
	block_signals(mask, NULL);
}

void pi_triggers_stop(void)
{
	for (int i = 0; i < PI_MAX_SOURCES; i++)
		close_trigger(&triggers[i]);
}

void pi_triggers_forget(void)
{
	memset(triggers, 0, sizeof(triggers));
}

int pi_trigger_of(const siginfo_t *info)
{
	if (info->si_code == SI_TIMER) {
		uintptr_t index = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)timer_marks;
		return index < PI_MAX_SOURCES ? (int)index : -1;
	}
	if ((info->si_code == POLL_IN || info->si_code == POLL_HUP) && info->si_fd >= 0 &&
	    pi_agent.settings.source_count > 0)
		return info->si_fd % (int)pi_agent.settings.source_count;
	return -1;
}

bool pi_trigger_is_on(int source)
{
	return triggers[source].kind != OFF;
}

/* What the first signal stands for. It also starts the steady period. */
static uint64_t first_signal(int index)
{
	struct trigger *trigger = &triggers[index];

	trigger->first = false;
	if (trigger->kind == TIMER) {
		/*
		 * CPU timers are looked at on kernel ticks only. A tick meets a thread with a
		 * chance of its time over the tick's length, so that length is the fair weight.
		 */
		struct timespec tick = { 0 };
		pi_syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
		set_timer(trigger, random_up_to(trigger->period), trigger->period);
		return pi_timespec_ns(tick);
	}

	bool late = trigger->latest_first_ns &&
		    pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) > trigger->latest_first_ns;
	if (!open_event(index, trigger->period))
		fall_back(index);
	return late ? 0 : pi_agent.settings.sources[index].interval;
}

uint32_t pi_trigger_fired(int source, const siginfo_t *info)
{
	struct trigger *trigger = &triggers[source];
	uint64_t interval = pi_agent.settings.sources[source].interval;

	if (trigger->first)
		trigger->credit += first_signal(source);
	else if (info->si_code == SI_TIMER)
		trigger->credit += trigger->period * (1 + (uint64_t)info->si_overrun);
	else
		trigger->credit += trigger->period;

	uint64_t weight = trigger->credit / interval;
	trigger->credit %= interval;
	return (uint32_t)PI_MIN(weight, UINT32_MAX);
}
