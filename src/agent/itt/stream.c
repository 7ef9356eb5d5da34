#include "agent/itt/stream.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>

#include "agent/drain_wait.h"
#include "agent/itt/names.h"
#include "agent/sampler/link.h"
#include "agent/standalone/standalone.h"
#include "base/util.h"

/* The recorder is woken after each megabyte. */
#define BLOCKS_A_BELL 128
#define LOSSES_A_BELL 65536
#define TIMEOUT_NS PI_SECOND

struct pi_itt_stream pi_itt_stream;
PI_THREAD_LOCAL struct pi_itt_thread pi_itt_thread;

static struct pi_settings recorder; /* its socket and token */
static bool standalone;
static pid_t own_pid;
static pthread_key_t exit_key;

static void turn_off(void)
{
	pi_itt_stream.quiet |= PI_ITT_OFF;
}

/* False if the recorder is known to be gone. */
static bool ring_bell(void)
{
	pid_t pid = pi_agent.journal->recorder_pid;

	if (standalone)
		pi_itt_standalone_wake();
	return standalone || pid <= 0 || pi_syscall(SYS_kill, pid, PI_BELL_SIGNAL) != -ESRCH;
}

/* The child of a fork does this at its first call, since most make none. */
static void open_journal(void)
{
	int saved_errno = errno;

	pi_itt_names_lock();
	if (!pi_agent.journal && !(pi_itt_stream.quiet & PI_ITT_OFF)) {
		own_pid = getpid();
		struct pi_journal *fresh =
			standalone ? pi_itt_standalone_new() : pi_link_open_journal(&recorder);
		if (fresh) {
			fresh->stamps_are_ticks = pi_itt_stream.stamps_are_ticks;
			fresh->opened = pi_journal_moment(fresh->stamps_are_ticks);
			pi_itt_names_share(fresh);
		} else {
			turn_off();
		}
		pi_agent.journal = fresh;
		pi_itt_names_unlock();
		/* Outside the lock: starting a thread calls malloc, which may be a client too. */
		if (fresh && standalone && !pi_itt_standalone_start(fresh))
			turn_off();
	} else {
		pi_itt_names_unlock();
	}
	errno = saved_errno;
}

static void close_block(void)
{
	struct pi_journal_block *block = pi_take(pi_itt_thread.claimed);

	pi_itt_thread.block = NULL;
	if (block)
		atomic_store_explicit(&block->closed, 1, memory_order_release);
}

void pi_itt_lose(void)
{
	if (pi_agent.journal && ++pi_agent.journal->lost % LOSSES_A_BELL == 0 &&
	    !pi_agent.sandboxed && !ring_bell())
		turn_off();
}

static int claim_block(struct pi_journal *shared)
{
	for (size_t word = 0; word < PI_COUNT(shared->taken); word++) {
		for (uint64_t taken; (taken = shared->taken[word]) != UINT64_MAX;) {
			uint64_t bit = ~taken & (taken + 1);
			if (!(atomic_fetch_or(&shared->taken[word], bit) & bit))
				return (int)(word * 64) + __builtin_ctzll(bit);
		}
	}
	return -1;
}

static bool is_collecting(void)
{
	if (pi_itt_thread.ignored || (pi_itt_stream.quiet & PI_ITT_OFF))
		return false;
	if (!pi_agent.journal && !pi_agent.sandboxed)
		open_journal();
	if (!pi_agent.journal || pi_agent.journal->stopped || pi_agent.sandboxed)
		turn_off();
	return !(pi_itt_stream.quiet & PI_ITT_OFF);
}

struct pi_journal_block *pi_itt_next_block(void)
{
	bool forking = pi_itt_is_forking();

	if (!is_collecting()) {
		close_block();
		return NULL;
	}
	if (pi_itt_thread.tid == 0) {
		pi_itt_thread.tid = (uint32_t)pi_syscall(SYS_gettid);
		pthread_setspecific(exit_key, &exit_key);
	}
	close_block();

	int index = claim_block(pi_agent.journal);
	if (index < 0) {
		pi_itt_lose();
		return NULL;
	}

	struct pi_journal_block *block = &pi_agent.journal->blocks[index];
	uint64_t claim = ++pi_agent.journal->claims;
	atomic_store_explicit(&block->used, 0, memory_order_relaxed);
	atomic_store_explicit(&block->closed, 0, memory_order_relaxed);
	block->tid = pi_itt_thread.tid;
	/* Release: the recorder looks at a block once it has a claim. */
	atomic_store_explicit(&pi_agent.journal->claim_of[index], claim, memory_order_release);
	if (claim % BLOCKS_A_BELL == 0 && !ring_bell())
		turn_off();
	pi_itt_thread.block = forking ? NULL : block;
	return pi_itt_thread.claimed = block;
}

bool pi_itt_write(enum pi_journal_op op, const struct pi_journal_call *call, const char *text)
{
	struct pi_journal_block *block = pi_itt_thread.block;
	uint32_t size = sizeof(*call) + PI_ALIGN_UP((uint32_t)call->text_size, 8);
	uint32_t used =
		block ? atomic_load_explicit(&block->used, memory_order_relaxed) : UINT32_MAX;

	if (pi_itt_stream.quiet & PI_ITT_OFF)
		return false;
	if (used > PI_BLOCK_ROOM - size) {
		if (!(block = pi_itt_next_block()))
			return false;
		used = 0;
	}

	struct pi_journal_call *copy = (struct pi_journal_call *)(block->bytes + used);
	*copy = *call;
	copy->step.when = (call->step.when ?: pi_itt_stamp_in_order()) << PI_OP_BITS | op;
	if (text)
		memcpy(copy + 1, text, call->text_size);
	atomic_store_explicit(&block->used, used + size, memory_order_release);
	return true;
}

/* If a later destructor of the thread makes a call, this runs again. */
static void leave_thread(void *unused __attribute__((unused)))
{
	if (pi_itt_thread.named)
		pi_itt_write(PI_OP_THREAD_NAME, &(struct pi_journal_call){ 0 }, NULL);
	close_block();
	pi_itt_thread.tid = 0;
	pi_itt_thread.named = false;
}

/* Without a block at hand, each call asks which process it is in. */
static void before_fork(void)
{
	pi_itt_names_lock();
	pi_itt_thread.forks_from = getpid();
	pi_itt_thread.block = NULL;
}

static void after_fork_in_parent(void)
{
	pi_itt_thread.forks_from = 0;
	pi_itt_thread.block = pi_itt_thread.claimed;
	pi_itt_names_unlock();
}

static void after_fork_in_child(void)
{
	int saved_errno = errno;

	if (!pi_itt_thread.forks_from)
		return;
	pi_itt_names_share(NULL);
	pi_itt_standalone_forget();
	if (pi_agent.journal && !pi_agent.sandboxed)
		munmap(pi_agent.journal, sizeof(*pi_agent.journal));
	if (!pi_agent.sandboxed)
		pi_clock_find_offset();
	pi_agent.journal = NULL;
	pi_itt_thread = (struct pi_itt_thread){ .depth = pi_itt_thread.depth };
	pi_itt_names_unlock();
	errno = saved_errno;
}

bool pi_itt_is_forking(void)
{
	/* In the child, an older handler runs before ours, and may be beginning a task. */
	if (pi_itt_thread.forks_from && pi_itt_thread.forks_from != getpid()) {
		uint32_t deepest_recorded = pi_itt_thread.deepest_recorded;
		after_fork_in_child();
		pi_itt_thread.deepest_recorded = deepest_recorded;
	}
	return pi_itt_thread.forks_from != 0;
}

static bool wake_recorder(void *deadline_ns)
{
	return !pi_agent.journal->stopped && pi_now() < *(const uint64_t *)deadline_ns &&
	       ring_bell();
}

/* The recorder names the process, and the functions of its tasks, by looking into it. */
static void wait_for_drain(void)
{
	pi_drain_and_wait(&pi_agent.journal->drains, wake_recorder,
			  &(uint64_t){ pi_now() + TIMEOUT_NS });
}

static void finish(int status, void *unused __attribute__((unused)))
{
	if (!pi_agent.journal || pi_agent.sandboxed || getpid() != own_pid)
		return;
	if (standalone)
		pi_itt_standalone_finish(status & 0xff);
	else if (pi_agent.journal->claims > 0)
		wait_for_drain();
}

/* A handler that is added now runs after every library's destructors, which may make calls too. */
__attribute__((destructor)) static void before_exit(void)
{
	if (pi_agent.journal && on_exit(finish, NULL) != 0)
		finish(0, NULL);
}

/* False for a text that another release wrote. */
static bool parse_recorder(const char *text)
{
	uint64_t words[4];

	for (size_t i = 0; i < PI_COUNT(words); i++) {
		char *end;
		words[i] = strtoull(text, &end, 16);
		text = end + (*end == ',');
	}
	recorder = (struct pi_settings){ .socket = words[1], .token = words[2] };
	pi_itt_stream.has_stacks = words[3] != 0;
	return words[0] == PI_JOURNAL_PROTOCOL;
}

static void set_up(void)
{
	const char *text = secure_getenv(PI_JOURNAL_VARIABLE);

	/* The recorder must know of this program first. */
	if (pi_agent.start)
		pi_agent.start();
	standalone = !text;
	pi_itt_stream.stamps_are_ticks = pi_ticks_are_trusted();
	if ((text && !parse_recorder(text)) || pthread_key_create(&exit_key, leave_thread) != 0 ||
	    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
		turn_off();
	open_journal();
}

void pi_itt_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static PI_THREAD_LOCAL bool inside;
	int saved_errno = errno;

	/* Setting up calls malloc, which may be another client. */
	if (!inside) {
		inside = true;
		pthread_once(&once, set_up);
		inside = false;
	}
	errno = saved_errno;
}
