#include "agent/swtrace/hook.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/swtrace/attachment.h"
#include "agent/swtrace/claim.h"
#include "base/clock.h"
#include "base/ticks.h"

#define HOT static inline __attribute__((always_inline))

/* A thread's name is asked for again after this long, when it claims a block. */
#define NAME_LIFE_NS (100 * PI_MS)

/* A stamp has 52 bits for the time. */
#define BLOCK_LIFE_NS (UINT64_C(1) << 51)

/* Ticks may run ahead of the clock by a little; a time further ahead came from a damaged anchor. */
#define MOST_AHEAD_NS (50 * PI_US)

#define BLOCK_BYTES (PI_BLOCK_CELLS * sizeof(struct pi_cell))

/* A signal handler's hook may change any of this under our feet. That is harmless: the block is
 * only a hint, and a handler that finds it busy claims another. The other TLS models may
 * allocate. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	_Atomic uint32_t block;
	uint32_t pid, tid;
	uint64_t last_ns, named_ns;
	char name[PI_HOOK_NAME_SIZE];
} self;

struct hook {
	int major, minor, value;
	unsigned parts;
	const void *data;
	const struct pi_hook_metrics *metrics;
};

HOT uint32_t data_size(struct hook hook)
{
	return hook.parts & PI_HOOK_DATA ? (uint32_t)hook.value : 0;
}

/* Readers order a thread's hooks by their times, which therefore never go back. */
HOT uint64_t keep_order(uint64_t ns)
{
	if (self.last_ns - ns < MOST_AHEAD_NS)
		ns = self.last_ns;
	self.last_ns = ns;
	return ns;
}

/* Returns the time. */
static uint64_t drop_anchor(const struct pi_hook_pool *pool, struct pi_block *block)
{
	uint64_t before = pi_ticks(), ns = pi_now(), after = pi_ticks();
	bool interrupted = after - before > pool->anchor_life / 1024;

	block->anchor_ticks = interrupted ? 0 : after;
	block->anchor_ns = ns;
	return keep_order(ns);
}

/* Writes all that is before the data, and gives the place for that. */
HOT void *put_head(struct pi_cell *cell, struct hook hook, uint64_t offset_ns)
{
	*cell++ = (struct pi_cell){ offset_ns * PI_STAMP_NS + hook.parts * PI_STAMP_PARTS +
					    (unsigned)hook.major,
				    hook.minor, hook.value };
	return hook.parts & PI_HOOK_METRICS ? mempcpy(cell, hook.metrics, sizeof(*hook.metrics))
					    : cell;
}

/* An old block is given up, or a slow thread's latest hooks would go with its earliest. */
static bool is_too_old(const struct pi_hook_pool *pool, const struct pi_block *block,
		       uint64_t state, uint64_t ns)
{
	return ns - block->first_ns >= BLOCK_LIFE_NS ||
	       (pool->wraps && pool->header->head - pi_state_ticket(state) > pool->count / 2);
}

/* Adds the hook to the thread's block if it can. Only the slow path renews anchors. */
HOT bool append(const struct pi_hook_pool *pool, struct hook hook, uint32_t pid, bool may_anchor)
{
	uint32_t index = atomic_load_explicit(&self.block, memory_order_relaxed);

	if (index >= pool->count)
		return false;

	struct pi_block *block = &pool->blocks[index];
	size_t cells = pi_hook_cells(hook.parts, data_size(hook));
	uint64_t state = atomic_load_explicit(&block->state, memory_order_acquire);
	uint64_t age = pi_ticks() - block->anchor_ticks, ns;
	bool anchored = age < pool->anchor_life;

	if (pi_state_phase(state) != PI_BLOCK_IDLE || block->owner.pid != pid ||
	    block->owner.tid != self.tid || pi_state_cells(state) + cells > PI_BLOCK_CELLS ||
	    pi_state_ticket(state) <
		    atomic_load_explicit(&pool->header->floor, memory_order_relaxed) ||
	    !(anchored || may_anchor))
		return false;
	/* A successful exchange also shows that all that we have just read is still so. */
	if (!atomic_compare_exchange_strong(&block->state, &state,
					    state + (PI_BLOCK_BUSY - PI_BLOCK_IDLE)))
		return false;

	if (anchored) {
		ns = keep_order(block->anchor_ns + (age * pool->tick_scale >> PI_TICK_SCALE_SHIFT));
	} else if (is_too_old(pool, block, state, ns = drop_anchor(pool, block))) {
		block->anchor_ticks = 0;
		atomic_store_explicit(&block->state, state, memory_order_release);
		return false;
	}
	void *data = put_head(&block->cells[pi_state_cells(state)], hook, ns - block->first_ns);
	if (hook.data)
		memcpy(data, hook.data, data_size(hook));
	/* Release: a reader that counts the hook sees all of it. */
	atomic_store_explicit(&block->state, state + cells * PI_STATE_CELL + PI_STATE_HOOK,
			      memory_order_release);
	return true;
}

static void identify_thread(uint32_t pid)
{
	if (self.pid == pid)
		return;
	/* Its ids may be on a block of the program that this one replaced by exec. */
	self.block = UINT32_MAX;
	self.tid = (uint32_t)gettid();
	prctl(PR_GET_NAME, self.name, 0, 0, 0);
	atomic_signal_fence(memory_order_seq_cst);
	self.pid = pid;
}

static void sign(struct pi_block *block, uint32_t pid)
{
	if (block->first_ns - self.named_ns > NAME_LIFE_NS) {
		prctl(PR_GET_NAME, self.name, 0, 0, 0);
		self.named_ns = block->first_ns;
	}
	block->owner = (struct pi_block_owner){ .pid = pid,
						.tid = self.tid,
						.parent = pi_process_identity.parent,
						.pid_space = pi_process_identity.pid_space };
	memcpy(block->owner.thread_name, self.name, PI_HOOK_NAME_SIZE);
	memcpy(block->owner.process_name, program_invocation_short_name,
	       strnlen(program_invocation_short_name, PI_HOOK_NAME_SIZE - 1));
}

/* Fills the first block from `at` on, and the following ones with the rest. */
static void put_data(const struct pi_hook_pool *pool, uint64_t ticket, char *at, struct hook hook)
{
	const char *data = hook.data, *end = data + data_size(hook);
	size_t room = (size_t)((char *)(pi_ticket_block(pool, ticket) + 1) - at);

	data += room = PI_MIN(room, data_size(hook));
	memcpy(at, hook.data, room);
	for (; data < end; data += room) {
		struct pi_block *block = pi_ticket_block(pool, ++ticket);
		room = PI_MIN(BLOCK_BYTES, (size_t)(end - data));
		memcpy(block->cells, data, room);
		block->state = ticket * PI_STATE_TICKET + PI_BLOCK_OVERFLOW;
	}
}

static bool begin_block(const struct pi_hook_pool *pool, struct hook hook, uint32_t pid)
{
	size_t cells = pi_hook_cells(hook.parts, data_size(hook));
	uint32_t hint = self.block;
	uint64_t ticket;

	if (!pi_claim_blocks(pool, (uint32_t)((cells - 1) / PI_BLOCK_CELLS + 1), &ticket))
		return false;

	struct pi_block *block = pi_ticket_block(pool, ticket);
	block->first_ns = drop_anchor(pool, block);
	block->cells_taken = 0;
	sign(block, pid);
	char *data = put_head(block->cells, hook, 0);
	if (hook.data)
		put_data(pool, ticket, data, hook);
	atomic_store_explicit(&block->state,
			      ticket * PI_STATE_TICKET + PI_STATE_HOOK +
				      PI_MIN(cells, PI_BLOCK_CELLS) * PI_STATE_CELL + PI_BLOCK_IDLE,
			      memory_order_release);
	/* If a handler has claimed a block meanwhile, we do not know which is the later one. */
	if (!atomic_compare_exchange_strong(&self.block, &hint, (uint32_t)(block - pool->blocks)))
		self.block = UINT32_MAX;
	return true;
}

static struct pi_hook_metrics measure(unsigned parts)
{
	struct pi_hook_metrics metrics = { 0 };
	struct rusage usage = { 0 };

	if (parts & (PI_HOOK_PAGE_FAULTS | PI_HOOK_SWITCHES))
		getrusage(RUSAGE_THREAD, &usage);
	if (parts & PI_HOOK_PAGE_FAULTS)
		metrics.page_faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
	if (parts & PI_HOOK_SWITCHES)
		metrics.switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
	if (parts & PI_HOOK_CPU_NS)
		metrics.cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return metrics;
}

static int write_any(struct hook hook)
{
	const struct pi_swtrace_page *page = &pi_swtrace_window.page;
	const struct pi_hook_pool *pool;

	/* Only now may the page be mapped, and a hook that is not wanted needs no pool. */
	int rc = pi_swtrace_find_page();
	if (rc < 0 || page->quiet[hook.major])
		return rc;
	rc = pi_attach_pool(&pool);
	if (rc < 0 || page->quiet[hook.major])
		return rc;

	uint32_t pid = pi_identify_process(pool);
	identify_thread(pid);
	hook.parts |= page->majors[hook.major] & PI_HOOK_METRICS;
	struct pi_hook_metrics metrics = measure(hook.parts);
	hook.metrics = &metrics;
	if (append(pool, hook, pid, true) || begin_block(pool, hook, pid))
		return 0;
	pool->header->drops[self.tid % PI_DROP_COUNTERS].count++;
	return -PI_BUFFER_FULL;
}

static __attribute__((noinline)) int write_slowly(int major, int minor, int value, const void *data)
{
	int saved_errno = errno;
	int rc = write_any(
		(struct hook){ major, minor, value, data ? PI_HOOK_DATA : 0, data, NULL });

	errno = saved_errno;
	return rc;
}

HOT int write_hook(struct hook hook)
{
	const struct pi_swtrace_page *page = &pi_swtrace_window.page;

	if (!pi_is_major(hook.major))
		return -EINVAL;
	if (atomic_load_explicit(&page->quiet[hook.major], memory_order_relaxed))
		return 0;

	const struct pi_hook_pool *pool =
		atomic_load_explicit(&pi_attached_pool, memory_order_acquire);
	if (pool && pool->generation == page->generation &&
	    page->majors[hook.major] == PI_MAJOR_ENABLED &&
	    append(pool, hook, pi_process_identity.pid, false))
		return 0;
	return write_slowly(hook.major, hook.minor, hook.value, hook.data);
}

int pi_swtrace_hook(int major, int minor, int value)
{
	return write_hook((struct hook){ .major = major, .minor = minor, .value = value });
}

int pi_swtrace_hook_data(int major, int minor, int size, const void *data)
{
	if (!data || size < 0 || size > PI_MAX_HOOK_DATA)
		return -EINVAL;
	return write_hook((struct hook){ major, minor, size, PI_HOOK_DATA, data, NULL });
}

void pi_swtrace_prepare_hooks(void)
{
	const struct pi_hook_pool *pool;
	int saved_errno = errno;

	if (pi_attach_pool(&pool) == 0)
		pi_identify_process(pool);
	errno = saved_errno;
}
