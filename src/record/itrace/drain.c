#include "record/itrace/drain.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/itrace/tracee.h"
#include "sys/procfs.h"

#define BATCH 2048
#define IDLE_NS (5 * PI_MS)
#define LIFE_CHECK_NS (100 * PI_MS)

/* What we know of the thread in a slot. */
struct pi_drain_thread {
	struct pi_traced_thread *thread;
	uint64_t image;
	uint32_t tail;
	bool damaged;
	PI_VECTOR(struct pi_named_block *) blocks; /* by the thread's numbers */
	struct pi_named_block *stepped;
	/* The last is kept back, since the next word may cut it short. */
	struct pi_named_block *batch[BATCH];
	size_t batched;
};

static int hold_for_life(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	return pthread_mutex_init(mutex, &attributes) ?: pthread_mutex_lock(mutex);
}

/* RLIMIT_FSIZE holds for shared memory too. */
static uint32_t slots_that_fit(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	uint32_t count = PI_ITRACE_SLOTS;

	getrlimit(RLIMIT_FSIZE, &limit);
	while (count > 0 && pi_itrace_pool_bytes(count) > limit.rlim_cur)
		count--;
	return count;
}

int pi_drain_new(struct pi_itrace_log *log, struct pi_drain **out, struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_drain *drain = calloc(1, sizeof(*drain));
	PI_CLEANUP(pi_close) int fd = memfd_create("pinspect-itrace", MFD_CLOEXEC);
	struct stat space = { 0 };
	uint32_t slots = slots_that_fit();

	if (slots == 0)
		return pi_fail(err, EFBIG,
			       "the trace's shared memory needs a limit on file size (ulimit -f) "
			       "of at least %zu KB",
			       pi_itrace_pool_bytes(1) >> 10);
	if (!drain || fd < 0 || ftruncate(fd, (off_t)pi_itrace_pool_bytes(slots)) < 0 ||
	    (drain->pool = mmap(NULL, sizeof(*drain->pool), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				0)) == MAP_FAILED)
		return pi_fail(err, errno, "cannot make the trace's shared memory: %m");
	if ((errno = hold_for_life(&drain->pool->recorder)) != 0) {
		munmap(drain->pool, sizeof(*drain->pool));
		return pi_fail(err, errno, "cannot make a robust mutex: %m");
	}
	stat("/proc/self/ns/pid", &space);
	drain->pool->pid_namespace = space.st_ino;
	drain->pool->slot_count = drain->slot_count = slots;
	drain->pool->owner = geteuid();
	drain->pool->magic = PI_ITRACE_MAGIC;
	drain->log = log;
	snprintf(drain->path, sizeof(drain->path), "/proc/%d/fd/%d", getpid(), fd);
	drain->fd = fd;
	fd = -1;
	*out = pi_take(drain);
	return 0;
}

static void wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

static void pass_on(struct pi_drain *drain, struct pi_drain_thread *thread_state, size_t kept)
{
	if (thread_state->batched <= kept)
		return;
	pi_log_run(drain->log, thread_state->thread, thread_state->batch,
		   thread_state->batched - kept);
	thread_state->batch[0] = thread_state->batch[thread_state->batched - 1];
	thread_state->batched = kept;
}

static void cut(struct pi_drain *drain, struct pi_drain_thread *thread_state, uint32_t undone)
{
	struct pi_named_block **last =
		thread_state->batched ? &thread_state->batch[thread_state->batched - 1] : NULL;

	if (last && undone > 0 &&
	    (undone >= (*last)->block.count ||
	     !(*last = pi_blocks_shorten(&drain->log->blocks, *last,
					 (*last)->block.count - undone))))
		thread_state->batched--;
}

/* Returns the number of words that it took, or 0. */
static size_t define(struct pi_drain *drain, struct pi_drain_thread *thread_state,
		     const uint32_t *words, size_t count)
{
	uint32_t size = words[0] & ~PI_WORD_KIND;
	size_t taken = 4 + ((size_t)size + 3) / 4;
	uint8_t bytes[PI_MAX_BLOCK_BYTES];

	if (size > sizeof(bytes) || taken > count)
		return 0;

	uint32_t number = words[1];
	memcpy(bytes, words + 4, size);
	struct pi_named_block *named =
		pi_blocks_add(&drain->log->blocks, thread_state->thread->process->target,
			      words[2] | (uint64_t)words[3] << 32, bytes, size);
	if (number == PI_STEPPED_BLOCK)
		thread_state->stepped = named;
	else if (number < PI_STEPPED_BLOCK &&
		 pi_vector_extend(&thread_state->blocks, (size_t)number + 1))
		thread_state->blocks.items[number] = named;
	else
		return 0;
	return named ? taken : 0;
}

/* Likewise, for any word but the number of a translated block. */
static size_t take_other(struct pi_drain *drain, struct pi_drain_thread *thread_state,
			 const uint32_t *words, size_t count)
{
	switch (words[0] & PI_WORD_KIND) {
	case PI_WORD_DEFINE:
		return define(drain, thread_state, words, count);
	case PI_WORD_CUT:
		cut(drain, thread_state, words[0] & ~PI_WORD_KIND);
		return 1;
	case PI_WORD_SIGNAL:
	case PI_WORD_RESUME:
		pass_on(drain, thread_state, 0);
		pi_log_mark(drain->log, thread_state->thread,
			    words[0] == PI_WORD_SIGNAL ? PI_FLOW_SIGNAL : PI_FLOW_RESUME);
		return 1;
	case PI_WORD_FORGET:
		if (thread_state->blocks.count > 0)
			pi_log_read_maps(drain->log, thread_state->thread->process->target);
		thread_state->blocks.count = 0;
		return 1;
	default:
		if (words[0] != PI_STEPPED_BLOCK || !thread_state->stepped)
			return words[0] == PI_WORD_FILLER;
		thread_state->batch[thread_state->batched++] = thread_state->stepped;
		return 1;
	}
}

static void take_words(struct pi_drain *drain, struct pi_drain_thread *thread_state,
		       const uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count && !thread_state->damaged && !drain->log->done;) {
		struct pi_named_block **blocks = thread_state->blocks.items,
				      **batch = thread_state->batch;
		size_t known = thread_state->blocks.count, batched = thread_state->batched;
		for (uint32_t word;
		     i < count && batched < BATCH && (word = words[i]) < known && blocks[word]; i++)
			batch[batched++] = blocks[word];
		thread_state->batched = batched;
		if (batched == BATCH) {
			pass_on(drain, thread_state, 1);
		} else if (i < count) {
			size_t taken = take_other(drain, thread_state, words + i, count - i);
			thread_state->damaged = taken == 0;
			i += taken;
		}
	}
	pass_on(drain, thread_state, 1);
}

/* Returns the bytes that it read. */
static size_t read_ring(struct pi_drain *drain, uint32_t index)
{
	struct pi_itrace_slot *slot = &drain->pool->slots[index];
	struct pi_drain_thread *thread_state = drain->thread_states[index];
	size_t head = (slot->cursor - slot->ring) % PI_RING_BYTES & ~(size_t)3;
	size_t waiting = (head - thread_state->tail) % PI_RING_BYTES;

	if (waiting > 0)
		pi_log_reread_maps(drain->log, thread_state->thread->process);
	for (size_t left = waiting, size; left > 0; left -= size) {
		size = PI_MIN(left, PI_RING_CHUNK - thread_state->tail % PI_RING_CHUNK);
		take_words(drain, thread_state,
			   (const uint32_t *)&drain->pool->rings[index][thread_state->tail],
			   size / sizeof(uint32_t));
		slot->tail = thread_state->tail =
			(uint32_t)((thread_state->tail + size) % PI_RING_BYTES);
		/* The thread may wait for room. Waking it for each chunk would cost more than it
		 * gains. */
		if (waiting >= PI_RING_BYTES - PI_RING_CHUNK && left > PI_RING_BYTES / 2 &&
		    left - size <= PI_RING_BYTES / 2)
			wake(&slot->tail);
	}
	if (waiting > 0)
		wake(&slot->tail);
	return waiting;
}

static void close_thread(struct pi_drain *drain, uint32_t index)
{
	struct pi_drain_thread *thread_state = drain->thread_states[index];

	read_ring(drain, index);
	pass_on(drain, thread_state, 0);
	if (thread_state->damaged)
		pi_log_note(drain->log, thread_state->thread->pid,
			    "The trace of thread %d ends early: its buffer was damaged, or memory "
			    "ran out.",
			    thread_state->thread->tid);
	pi_log_end_thread(drain->log, thread_state->thread);
	free(thread_state->blocks.items);
	free(pi_take(drain->thread_states[index]));
}

static void free_slot(struct pi_drain *drain, uint32_t index)
{
	close_thread(drain, index);
	drain->pool->slots[index].state = PI_SLOT_FREE;
}

static void open_thread(struct pi_drain *drain, uint32_t index)
{
	const struct pi_itrace_slot *slot = &drain->pool->slots[index];
	struct pi_traced_process *process = NULL;
	pid_t pid = slot->pid;

	for (uint32_t i = 0; i < PI_ITRACE_SLOTS; i++) {
		const struct pi_drain_thread *other = drain->thread_states[i];
		if (other && other->thread->pid == pid && other->image != slot->image)
			free_slot(drain, i); /* it has called exec */
		else if (other && other->thread->pid == pid)
			process = other->thread->process;
	}

	struct pi_drain_thread *thread_state = calloc(1, sizeof(*thread_state));
	if (!thread_state ||
	    !(thread_state->thread = pi_log_add_thread(drain->log, process, pid, slot->tid))) {
		free(thread_state);
		drain->log->out_of_memory = drain->log->done = true;
		return;
	}
	thread_state->image = slot->image;
	drain->thread_states[index] = thread_state;
	drain->pool->tick_signal = thread_state->thread->process->tick_signal;
	drain->any_joined = true;
}

static bool has_slot(const struct pi_drain *drain, pid_t tid)
{
	for (uint32_t i = 0; i < PI_MIN(drain->pool->slots_used, drain->slot_count); i++)
		if (drain->pool->slots[i].state == PI_SLOT_LIVE && drain->pool->slots[i].tid == tid)
			return true;
	return false;
}

/* Goes round again for the threads that those not yet sent have started. */
static void adopt_threads(struct pi_drain *drain, pid_t pid)
{
	struct pi_map seen = { 0 };
	pi_pid_list tids = { 0 };
	int refusal = 0;

	for (size_t before = SIZE_MAX; seen.count != before && !refusal;) {
		before = seen.count;
		tids.count = 0;
		pi_procfs_list(pid, &tids);
		for (size_t i = 0; i < tids.count; i++) {
			pid_t tid = tids.items[i];
			if (pi_map_find(&seen, (uint64_t)tid) || has_slot(drain, tid) ||
			    !pi_map_put(&seen, (uint64_t)tid))
				continue;
			int rc = pi_tracee_divert(tid, drain->pool->entrance);
			refusal = rc < 0 && rc != -ESRCH ? -rc : refusal;
		}
	}
	if (refusal)
		pi_log_note(
			drain->log, pid,
			"Threads that were running already are missing from the trace: ptrace: %s.",
			strerror(refusal));
	pi_map_clear(&seen);
	free(tids.items);
}

static bool is_dead(const struct pi_traced_thread *thread)
{
	return tgkill(thread->pid, thread->tid, 0) < 0 && errno == ESRCH;
}

void pi_drain_round(struct pi_drain *drain, bool may_wait)
{
	struct pi_itrace_pool *pool = drain->pool;
	uint32_t bell = pool->bell, ticket = pool->drains.wanted;
	bool checks_life = pi_now() - drain->checked_ns >= LIFE_CHECK_NS;
	size_t bytes = 0;

	for (uint32_t i = 0; i < PI_MIN(pool->slots_used, drain->slot_count); i++) {
		uint32_t state = pool->slots[i].state;
		if (!drain->thread_states[i] && (state == PI_SLOT_LIVE || state == PI_SLOT_ENDED))
			open_thread(drain, i);
		if (!drain->thread_states[i])
			continue;
		if (state == PI_SLOT_ENDED ||
		    (checks_life && is_dead(drain->thread_states[i]->thread)))
			free_slot(drain, i);
		else
			bytes += read_ring(drain, i);
	}
	if (checks_life)
		drain->checked_ns = pi_now();
	if (drain->log->done)
		pool->stopped = true;
	if (drain->to_adopt && drain->any_joined && !pool->stopped) {
		adopt_threads(drain, drain->to_adopt);
		drain->to_adopt = 0;
	}
	pi_drains_serve(&pool->drains, ticket);
	if (may_wait && bytes < PI_RING_BYTES / 4 && !drain->log->done) {
		struct timespec idle = pi_timespec(IDLE_NS);
		pool->recorder_sleeps = true;
		syscall(SYS_futex, &pool->bell, FUTEX_WAIT, bell, &idle, NULL, 0);
		pool->recorder_sleeps = false;
	}
}

static void tell_missing_programs(struct pi_drain *drain)
{
	const struct pi_itrace_pool *pool = drain->pool;
	/* The command itself arrives unannounced. */
	int32_t missing = (int32_t)(pool->started + 1 - pool->arrived);

	if (missing <= 0)
		return;
	if (pool->other_user)
		pi_log_note(drain->log, 0,
			    "The trace lacks %d of the programs that the command started: a change "
			    "to user %u ended it for them. Run pinspect as that user, or use "
			    "--engine step.",
			    missing, pool->other_user);
	else if (!drain->log->done)
		pi_log_note(drain->log, 0,
			    "The trace lacks %d of the programs that the command started: such a "
			    "program is static, changes its user (setuid), was given another "
			    "environment, or did not get to run.",
			    missing);
}

void pi_drain_end(struct pi_drain *drain)
{
	if (!drain)
		return;

	struct pi_itrace_pool *pool = drain->pool;
	pool->stopped = true;
	for (uint32_t i = 0; i < PI_MIN(pool->slots_used, drain->slot_count); i++) {
		pool->slots[i].go = 0;
		wake(&pool->slots[i].tail);
	}
	pi_drain_round(drain, false);
	wake(&pool->drains.done);
	for (uint32_t i = 0; i < PI_ITRACE_SLOTS; i++)
		if (drain->thread_states[i])
			close_thread(drain, i);
	if (pool->untraced)
		pi_log_note(
			drain->log, 0,
			"%u threads or processes are missing from the trace: they were in "
			"another PID namespace, or past the limit of %u threads, or were refused "
			"executable memory.",
			pool->untraced, drain->slot_count);
	if (pool->follows_processes && drain->any_joined)
		tell_missing_programs(drain);
	if (pool->blinded)
		pi_log_note(drain->log, 0,
			    "The trace of %u of the threads ends early: the program could not open "
			    "/proc, as after chroot or with no free file descriptor.",
			    pool->blinded);
	pthread_mutex_unlock(&pool->recorder);
	munmap(pool, sizeof(*pool));
	close(drain->fd);
	free(drain);
}
