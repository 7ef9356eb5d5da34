#include "sys/perf/ring_budget.h"

#include "base/clock.h"
#include "sys/procfs.h"

#define KB ((size_t)1 << 10)

#define USUAL_RING (512 * KB)

/* On a machine with many CPUs, rings shrink even if all may be locked, but not below this. */
#define ROOMY_RING (2 * KB * KB)
#define ALL_RINGS_OF_A_WISH (64 * KB * KB)

/* A ring holds this part of a second, which is how long the recorder may wait for a CPU. */
#define RING_SECOND_FRACTION 4

/* So many full stack copies wake the reader, at most. */
#define WAKING_SAMPLES 32

/* Starting a program makes more side-band records than this. */
#define WAKING_SIDE_BAND KB

/* Another recording that starts just now holds more than it will keep, while it tries sizes. */
#define ATTEMPTS 4
#define ATTEMPT_GAP_US 10000

struct pi_ring_wish pi_wish_for_stacks(uint64_t rate, struct pi_perf_rings **out)
{
	size_t size = USUAL_RING;

	while (size < rate * PI_PERF_LARGEST_RECORD / RING_SECOND_FRACTION)
		size *= 2;
	return (struct pi_ring_wish){
		{ PI_PERF_STACKS, size, WAKING_SAMPLES * PI_PERF_LARGEST_RECORD },
		USUAL_RING,
		64 * KB,
		out,
	};
}

struct pi_ring_wish pi_wish_for_side_band(struct pi_perf_rings **out)
{
	return (struct pi_ring_wish){
		{ PI_PERF_BARE, 256 * KB, WAKING_SIDE_BAND }, 32 * KB, 16 * KB, out
	};
}

struct pi_ring_wish pi_wish_for_switches(struct pi_perf_rings **out)
{
	return (struct pi_ring_wish){
		{ PI_PERF_BARE, USUAL_RING, SIZE_MAX }, 32 * KB, 16 * KB, out
	};
}

struct pi_ring_wish pi_wish_for_details(size_t size, struct pi_perf_rings **out)
{
	return (struct pi_ring_wish){
		{ PI_PERF_DETAILS, size, SIZE_MAX }, size / 16, 16 * KB, out
	};
}

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* The one with the largest multiple of its modest or its least size; NULL if none has more. */
static struct pi_ring_wish *best_off(struct pi_ring_wish *wishes, size_t count, bool by_least)
{
	struct pi_ring_wish *best = NULL;
	size_t best_multiple = 1;

	for (struct pi_ring_wish *wish = wishes; wish < wishes + count; wish++) {
		size_t multiple = wish->shape.size / (by_least ? wish->least : wish->modest);
		if (multiple > best_multiple && wish->shape.size > page_size()) {
			best = wish;
			best_multiple = multiple;
		}
	}
	return best;
}

static bool shrink(struct pi_ring_wish *wishes, size_t count)
{
	struct pi_ring_wish *wish = best_off(wishes, count, false) ?: best_off(wishes, count, true);

	if (wish)
		wish->shape.size /= 2;
	return wish != NULL;
}

/* Whether they would fit if this user had locked nothing else. It spares futile tries. */
static bool may_fit(const struct pi_ring_wish *wishes, size_t count, size_t cpus)
{
	size_t each_cpu = 0;
	long shared_kb;

	for (size_t i = 0; i < count; i++)
		each_cpu += page_size() + wishes[i].shape.size;
	return !pi_procfs_number("/proc/sys/kernel/perf_event_mlock_kb", &shared_kb) ||
	       each_cpu <= (size_t)shared_kb * KB + pi_perf_lock_limit() / cpus;
}

static int try_all(const struct pi_ring_wish *wishes, size_t count, const struct pi_cpus *cpus,
		   struct pi_err *err)
{
	for (size_t i = 0; i < count; i++) {
		int rc = pi_perf_rings_new(wishes[i].shape, cpus, wishes[i].out, err);
		if (rc == 0)
			continue;
		while (i-- > 0)
			pi_perf_rings_free(pi_take(*wishes[i].out));
		return rc;
	}
	return 0;
}

size_t pi_ring_wish_size(const struct pi_ring_wish *wish, size_t cpus)
{
	size_t size = wish->shape.size;

	while (size > ROOMY_RING && size * cpus > ALL_RINGS_OF_A_WISH)
		size /= 2;
	return PI_MAX(size, page_size());
}

static int shrink_until_granted(struct pi_ring_wish *wishes, size_t count,
				const struct pi_cpus *cpus, struct pi_err *err)
{
	size_t cpu_count = pi_cpus_count(cpus);

	for (size_t i = 0; i < count; i++)
		wishes[i].shape.size = pi_ring_wish_size(&wishes[i], cpu_count);

	/* The first try ignores the limits, as the kernel does for some users. */
	int rc = try_all(wishes, count, cpus, err);
	while (rc == -ENOMEM && shrink(wishes, count))
		if (may_fit(wishes, count, cpu_count))
			rc = try_all(wishes, count, cpus, err);
	return rc;
}

int pi_ring_wishes_grant(const struct pi_ring_wish *wishes, size_t count,
			 const struct pi_cpus *cpus, struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_ring_wish *shrunk = calloc(count + 1, sizeof(*shrunk));

	if (!shrunk)
		return pi_fail(err, ENOMEM, "out of memory");
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		/* The two must not keep step. */
		if (attempt > 0)
			usleep(ATTEMPT_GAP_US + pi_now() % ATTEMPT_GAP_US);
		memcpy(shrunk, wishes, count * sizeof(*shrunk));
		int rc = shrink_until_granted(shrunk, count, cpus, err);
		if (rc != -ENOMEM)
			return rc;
	}
	return pi_fail(err, ENOMEM,
		       "too little memory may be locked for perf_event's buffers, or this user's "
		       "other recordings have it; " PI_MORE_LOCKED_MEMORY);
}
