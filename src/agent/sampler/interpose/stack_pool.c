/* Stack number N is in slab log2(N), so each slab has twice as many as the one before. */
#include "agent/sampler/interpose/stack_pool.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/sampler/agent.h"
#include "base/util.h"

/* The program's SA_ONSTACK handlers run here too. Only pages that are touched take memory. */
#define STACK_SIZE ((size_t)128 << 10)

/* Where address space is limited, threads after the first few get less. */
#define FIRST_SLABS 3
#define SMALL_STACK_SIZE ((size_t)32 << 10)
#define SHARE_OF_ADDRESS_SPACE 64

#define SLABS 18

static _Atomic uintptr_t slabs[SLABS]; /* the lowest address, plus 1 if its stacks are small */
static _Atomic uint64_t in_use[(1 << SLABS) / 64]; /* a bit for each number, from 1 on */
static _Atomic size_t words_used;
static _Atomic bool must_unlock;

static rlim_t limit_of(int resource)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

static size_t stack_size_in(uintptr_t slab)
{
	return slab & 1 ? SMALL_STACK_SIZE : STACK_SIZE;
}

/* A slab has one guard page, since each guard takes two of a process's 65,530 mappings. */
static uintptr_t map_slab(unsigned index)
{
	rlim_t space = PI_MIN(limit_of(RLIMIT_AS), limit_of(RLIMIT_DATA));
	bool is_small = index >= FIRST_SLABS && space != RLIM_INFINITY;
	size_t size = stack_size_in(is_small) << index, guard = getauxval(AT_PAGESZ);
	uint64_t timers = (pi_agent.settings.source_count + 1) << (index + 1);
	uintptr_t other = 0;

	/* A timer counts as a pending signal, and the program needs some of those too. */
	if (index > 0 && timers > limit_of(RLIMIT_SIGPENDING))
		return 0;
	if (is_small && 2 * size > space / SHARE_OF_ADDRESS_SPACE)
		return 0;

	long low = pi_syscall(SYS_mmap, NULL, guard + size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (low < 0)
		return 0;
	if (must_unlock)
		pi_syscall(SYS_munlock, low, guard + size);
	pi_syscall(SYS_madvise, low, guard + size, MADV_NOHUGEPAGE);

	uintptr_t start = (uintptr_t)low + guard;
	if (pi_syscall(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) == 0 &&
	    atomic_compare_exchange_strong(&slabs[index], &other, start + is_small))
		return start + is_small;
	pi_syscall(SYS_munmap, low, guard + size);
	return other;
}

/* The lowest that is free, so that the same few stacks serve short threads. */
static uint32_t take_number(void)
{
	for (size_t word = 0; word < PI_COUNT(in_use) - 1; word++) {
		if (word >= words_used)
			words_used++;
		for (uint64_t taken; (taken = in_use[word]) != UINT64_MAX;) {
			uint64_t bit = ~taken & (taken + 1);
			if (!(atomic_fetch_or(&in_use[word], bit) & bit))
				return (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bit) + 1;
		}
	}
	return 0;
}

uint32_t pi_stack_pool_take(stack_t *stack)
{
	uint32_t number = take_number();

	if (number == 0)
		return 0;

	unsigned index = 31 - (unsigned)__builtin_clz(number);
	uintptr_t slab = slabs[index] ?: map_slab(index);
	if (!slab) {
		pi_stack_pool_give_back(number);
		return 0;
	}
	size_t size = stack_size_in(slab);
	*stack = (stack_t){ .ss_sp = (char *)(slab & ~(uintptr_t)1) +
				     (number - (1u << index)) * size,
			    .ss_size = size };
	return number;
}

static uint64_t bit_of(uint32_t number)
{
	return UINT64_C(1) << (number - 1) % 64;
}

void pi_stack_pool_give_back(uint32_t number)
{
	in_use[(number - 1) / 64] &= ~bit_of(number);
}

void pi_stack_pool_after_fork(uint32_t number)
{
	for (size_t word = 0; word < PI_MIN(words_used, PI_COUNT(in_use)); word++)
		in_use[word] = 0;
	if (number)
		in_use[(number - 1) / 64] = bit_of(number);
}

void pi_stack_pool_stay_unlocked(void)
{
	must_unlock = true;
}
