#include "agent/heap/blocks.h"

#include "agent/sampler/snapshot.h"
#include "base/clock.h"
#include "base/random.h"

#define BUCKET_SIZE 8

/* A loop that allocates large blocks would be sampled at every turn. Beyond a burst, the process
 * takes a sample about this often, and those weigh more. */
#define SAMPLE_EVERY_NS (200 * PI_US)
#define BURST_NS (600 * PI_MS)

PI_THREAD_LOCAL uint32_t pi_bytes_left[PI_SIZE_CLASSES];
_Atomic uint8_t pi_bucket_counts[1 << PI_BUCKET_BITS];

/* Only a block's owner touches its slot once that is taken. */
static struct bucket {
	_Atomic uintptr_t blocks[BUCKET_SIZE];
	uint32_t numbers[BUCKET_SIZE];
} buckets[1 << PI_BUCKET_BITS];

static _Atomic uint32_t numbered;
static _Atomic uint64_t paid_until_ns;
static PI_THREAD_LOCAL uint64_t seed;

static uint32_t draw_gap(uint64_t interval)
{
	return (uint32_t)(interval - interval / 4 + pi_random(&seed) % (interval / 2 + 1));
}

/* As if the thread had come in at a random byte, so that short ones get their share. */
static uint32_t draw_first_gap(uint64_t interval)
{
	for (;;) {
		uint32_t part = (uint32_t)(pi_random(&seed) % (interval + interval / 4));

		if (part < draw_gap(interval))
			return part + 1;
	}
}

/* Returns how many sampled bytes the block has. */
static uint64_t count_down(size_t size, uint64_t interval)
{
	uint32_t *left = pi_countdown_of(size);
	uint64_t weight = size > 8 * interval ? size / interval - 8 : 0;

	*left = *left ?: draw_first_gap(interval);
	for (size -= weight * interval; size >= *left; weight++) {
		size -= *left;
		*left = draw_gap(interval);
	}
	*left -= (uint32_t)size;
	return weight;
}

static uint64_t thin_out(uint64_t weight)
{
	uint64_t now = pi_now(), paid_ns = PI_MAX(paid_until_ns, now);
	uint64_t one_in =
		paid_ns > now + BURST_NS ? 2 + (paid_ns - now - BURST_NS) / SAMPLE_EVERY_NS : 1;

	if (pi_random(&seed) % one_in != 0)
		return 0;
	paid_until_ns = paid_ns + SAMPLE_EVERY_NS;
	return weight * one_in;
}

void pi_block_follow(const void *block, uint32_t number)
{
	size_t index = pi_bucket_of(block);

	for (size_t i = 0; number && i < BUCKET_SIZE; i++) {
		if (atomic_compare_exchange_strong(&buckets[index].blocks[i], &(uintptr_t){ 0 },
						   (uintptr_t)block)) {
			buckets[index].numbers[i] = number;
			pi_bucket_counts[index]++;
			return;
		}
	}
	pi_block_tell_freed(number);
	if (number && pi_agent.pool)
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_BLOCKS_LOST;
}

uint32_t pi_block_take(const void *block)
{
	size_t index = pi_bucket_of(block);

	for (size_t i = 0; block && i < BUCKET_SIZE; i++) {
		if (buckets[index].blocks[i] == (uintptr_t)block) {
			uint32_t number = buckets[index].numbers[i];

			buckets[index].blocks[i] = 0;
			pi_bucket_counts[index]--;
			return number;
		}
	}
	return 0;
}

void pi_block_tell_freed(uint32_t number)
{
	if (number &&
	    !pi_snapshot_tell(PI_SOURCE_LEAKS, (uint32_t)pi_agent.pid, 1,
			      (struct pi_payload){ .object = number }) &&
	    pi_agent.pool)
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_BLOCKS_LOST;
}

void *pi_block_sample(void *block, size_t size)
{
	uint64_t interval = pi_agent.settings.jvm_sources[PI_SOURCE_MALLOC].interval;

	if (!block || !interval || !pi_agent.pool || pi_agent.sandboxed)
		return block;
	seed = seed ?: pi_now() ^ (uintptr_t)&seed;

	uint64_t weight = count_down(size, interval);
	if (weight == 0 || (weight = thin_out(weight)) == 0)
		return block;

	/* Code that we do not stand in front of may have freed an earlier block there. */
	pi_block_tell_freed(pi_block_take(block));

	uint32_t number = numbered++ % UINT32_MAX + 1;
	if (pi_snapshot_anywhere(PI_SOURCE_MALLOC, (uint32_t)PI_MIN(weight, UINT32_MAX),
				 (struct pi_payload){ .object = number }))
		pi_block_follow(block, number);
	return block;
}

void pi_blocks_forget(void)
{
	for (size_t i = 0; i < PI_COUNT(buckets); i++) {
		if (pi_bucket_counts[i]) {
			memset(&buckets[i], 0, sizeof(buckets[i]));
			pi_bucket_counts[i] = 0;
		}
	}
	seed = 0;
}
