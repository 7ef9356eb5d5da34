/*
 * Linked with --wrap into a copy of pinspect, which then takes the samples of a larger machine.
 *
 * It keeps the first real samples and stops their process. From then on each simulated CPU gives
 * one of them every millisecond, from threads of its own and from another place in the history.
 * What the CPUs' rings would not hold is lost. At its exit it says how many CPUs it used meanwhile.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "sys/perf/ring_budget.h"

#define CPUS 128
#define HISTORY 8192
#define FIRST_TID (1 << 22)
#define THREADS 251
/* The kernel wakes us for each ring that is filling up. */
#define WAKING_NS (250 * PI_US)

static struct pi_perf_record history[HISTORY];
static _Atomic size_t kept;
static const struct pi_perf_rings *history_rings, *_Atomic sample_rings;
static uint64_t start_ns, start_cpu_ns, given;
static int timer = -1;

static uint64_t own_cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * PI_SECOND + (uint64_t)time.tv_nsec;
}

static void *copy_of(const void *bytes, size_t size)
{
	return size ? memcpy(malloc(size), bytes, size) : NULL;
}

static void keep(const struct pi_perf_rings *rings, struct pi_perf_record record)
{
	struct pi_stack_piece *piece = &record.sample.stack.pieces[0];

	piece->bytes = copy_of(piece->bytes, piece->size);
	record.sample.kernel_pcs =
		copy_of(record.sample.kernel_pcs, record.sample.kernel_depth * sizeof(uint64_t));
	history[kept] = record;
	history_rings = rings;
	kept++;
}

static void begin_replay(void)
{
	kill((pid_t)history[0].pid, SIGSTOP);
	timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	timerfd_settime(timer, 0, &(struct itimerspec){ { 0, WAKING_NS }, { 0, WAKING_NS } }, NULL);
	start_ns = pi_now();
	start_cpu_ns = own_cpu_ns();
	sample_rings = history_rings;
}

static size_t all_rings_size(void)
{
	struct pi_ring_wish wish = pi_wish_for_stacks(PI_SECOND / PI_MS, NULL);

	return CPUS * pi_ring_wish_size(&wish, CPUS);
}

static bool replay(uint64_t until_ns, struct pi_perf_record *record)
{
	uint64_t due = until_ns > start_ns ? (until_ns - start_ns) * CPUS / PI_MS : 0, ticks;
	uint64_t room = all_rings_size() / PI_PERF_LARGEST_RECORD;
	uint32_t cpu = given % CPUS;

	if (given >= due) {
		(void)!read(timer, &ticks, sizeof(ticks));
		return false;
	}
	*record = history[(given / CPUS + (uint64_t)cpu * HISTORY / CPUS) % HISTORY];
	record->tid = FIRST_TID + record->tid % THREADS * CPUS + cpu;
	record->root = 0;
	record->time_ns = start_ns + given * PI_MS / CPUS;
	if (due - given > room) {
		record->type = PI_PERF_LOST;
		record->lost = due - given - room;
		given += record->lost;
	} else {
		given++;
	}
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
typeof(pi_perf_rings_next) __real_pi_perf_rings_next;
typeof(pi_perf_rings_fd) __real_pi_perf_rings_fd;

bool __wrap_pi_perf_rings_next(struct pi_perf_rings *rings, uint64_t until_ns,
			       struct pi_perf_record *record)
{
	if (rings == sample_rings)
		return replay(until_ns, record);
	if (!__real_pi_perf_rings_next(rings, until_ns, record))
		return false;
	if (record->type == PI_PERF_SAMPLE && kept < HISTORY)
		keep(rings, *record);
	return true;
}

int __wrap_pi_perf_rings_fd(const struct pi_perf_rings *rings)
{
	if (kept == HISTORY && !sample_rings)
		begin_replay();
	return rings == sample_rings ? timer : __real_pi_perf_rings_fd(rings);
}

size_t __wrap_pi_perf_rings_total_size(const struct pi_perf_rings *rings PI_UNUSED)
{
	return all_rings_size();
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((destructor)) static void tell(void)
{
	if (given > 0)
		printf("%llu samples on %.2f CPUs\n", (unsigned long long)given,
		       (double)(own_cpu_ns() - start_cpu_ns) / (double)(pi_now() - start_ns));
}
