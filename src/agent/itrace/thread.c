#include "agent/itrace/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/itrace/dispatch.h"
#include "agent/itrace/postponed.h"
#include "agent/itrace/ranges.h"
#include "agent/itrace/ring.h"
#include "agent/itrace/signals.h"

#define AT_POSTPONED (PI_AT_BLOCKS + PI_MAX_THREAD_BLOCKS * sizeof(struct pi_translation))
#define REGION_BYTES (AT_POSTPONED + PI_MAX_POSTPONED * sizeof(siginfo_t))
#define POOL_MAPPING (sizeof(struct pi_itrace_pool) + PI_RING_CHUNK)
#define RESERVE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

#define AGREES(field, offset) \
	_Static_assert(offsetof(struct pi_translated_thread, field) == (offset), #field)
AGREES(flags, PI_THREAD_FLAGS);
AGREES(pc, PI_THREAD_PC);
AGREES(next, PI_THREAD_NEXT);
AGREES(mask, PI_THREAD_MASK);
AGREES(held, PI_THREAD_HELD);
AGREES(dispatch, PI_THREAD_DISPATCH);
AGREES(child_entry, PI_THREAD_CHILD_ENTRY);
AGREES(reason, PI_THREAD_REASON);
AGREES(link, PI_THREAD_LINK);
AGREES(masked, PI_THREAD_MASKED);
AGREES(on_signal_stack, PI_THREAD_ON_SIGNAL_STACK);
AGREES(child_pending, PI_THREAD_CHILD_PENDING);
AGREES(step_frame, PI_THREAD_STEP_FRAME);
_Static_assert(PI_AT_THREAD + sizeof(struct pi_translated_thread) <= PI_AT_VECTORS,
	       "the thread's room");

/* The linker's bounds of this library. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

/* Regions are used again but never unmapped, so a signal handler may look through them. */
static struct pi_translated_thread *threads[PI_ITRACE_SLOTS];
static _Atomic unsigned thread_count;

/* A thread that sleeps in a system call keeps its trace, so several can be mapped. */
static struct pi_trace traces[PI_ITRACE_SLOTS + 1], *current;
static unsigned traced_threads;
static uint64_t image;
static long own_pid;
static atomic_flag locked = ATOMIC_FLAG_INIT;

void pi_translator_lock(void)
{
	while (atomic_flag_test_and_set(&locked))
		pi_syscall(SYS_sched_yield);
}

void pi_translator_unlock(void)
{
	atomic_flag_clear(&locked);
}

void pi_thread_mask(struct pi_translated_thread *thread)
{
	if (!thread->masked)
		thread->mask = pi_set_mask(UINT64_MAX);
	thread->masked = true;
	thread->mask &= ~atomic_exchange(&thread->held, 0);
}

struct pi_translated_thread *pi_thread_self(void)
{
	long tid = pi_syscall(SYS_gettid);

	for (unsigned i = 0; i < thread_count; i++)
		if (threads[i]->tid == tid)
			return threads[i];
	return NULL;
}

static uint8_t *region_of(struct pi_translated_thread *thread)
{
	return (uint8_t *)thread - PI_AT_THREAD;
}

static struct pi_translated_thread *new_region(void)
{
	long address =
		pi_syscall(SYS_mmap, 0, REGION_BYTES, PROT_READ | PROT_WRITE, RESERVE, -1, 0);
	uint8_t *region = pi_pointer((uint64_t)address);

	if (address < 0)
		return NULL;
	if (pi_syscall(SYS_mprotect, region + PI_AT_CODE, PI_AT_BLOCKS - PI_AT_CODE,
		       PROT_READ | PROT_WRITE | PROT_EXEC) < 0) {
		pi_syscall(SYS_munmap, region, REGION_BYTES);
		return NULL;
	}
	pi_syscall(SYS_madvise, region, REGION_BYTES, MADV_NOHUGEPAGE);
	memcpy(region + PI_AT_CODE, pi_gates, (uintptr_t)pi_gates_end - (uintptr_t)pi_gates);
	return (struct pi_translated_thread *)(region + PI_AT_THREAD);
}

/* Under the lock, as are the next four. */
static struct pi_translated_thread *claim_region(void)
{
	unsigned index = 0;

	while (index < thread_count && threads[index]->owner)
		index++;
	if (index == thread_count) {
		if (index == PI_COUNT(threads) || !(threads[index] = new_region()))
			return NULL;
		thread_count++;
	}

	struct pi_translated_thread *thread = threads[index];
	uint8_t *region = region_of(thread);
	memset(thread, 0, offsetof(struct pi_translated_thread, ranges));
	thread->owner = 1;
	thread->dispatch = pi_dispatch;
	thread->slot = (struct pi_itrace_slot *)(region + PI_AT_SLOT);
	thread->table = (uint32_t *)(region + PI_AT_TABLE);
	thread->code = region + PI_AT_CODE;
	thread->blocks = (struct pi_translation *)(region + PI_AT_BLOCKS);
	thread->postponed = (siginfo_t *)(region + AT_POSTPONED);
	return thread;
}

static void let_go(struct pi_trace *trace)
{
	if (trace && --trace->users == 0)
		pi_syscall(SYS_munmap, trace->mapping, POOL_MAPPING);
}

static bool is_tracing(void)
{
	return current && !pi_itrace_is_stopped(current->pool);
}

static bool join(struct pi_translated_thread *thread)
{
	if (!pi_ring_open(thread, current->pool, image))
		return false;
	current->users++;
	thread->trace = current;
	thread->must_forget = true;
	thread->tid = thread->slot->tid;
	return true;
}

static void leave(struct pi_translated_thread *thread)
{
	if (thread->trace)
		pi_ring_close(thread);
	let_go(pi_take(thread->trace));
}

void pi_thread_adopt(struct pi_detour *detour)
{
	/* A thread that the recorder caught in here may hold the lock, or be routing a signal. */
	bool inside = detour->pc >= (uintptr_t)__ehdr_start && detour->pc < (uintptr_t)__etext;
	if ((inside && detour->pc != (uintptr_t)pi_return) || pi_thread_self())
		return;

	uint64_t mask = pi_set_mask(UINT64_MAX);
	pi_translator_lock();
	struct pi_translated_thread *thread = is_tracing() ? claim_region() : NULL;
	bool is_first = false;
	if (thread && join(thread)) {
		if ((is_first = traced_threads++ == 0))
			pi_signals_take_over();
		pi_signals_find_stack(thread, (uintptr_t)detour);
		thread->pc = detour->pc;
		detour->pc = (uintptr_t)pi_gate(thread, pi_gate_enter);
	} else if (is_tracing()) {
		current->pool->untraced++;
		if (thread)
			thread->owner = 0;
	}
	pi_translator_unlock();
	/* The recorder may find that this program must not be traced. */
	if (is_first)
		pi_ring_wait_for_recorder(thread);
	pi_set_mask(mask);
}

bool pi_thread_rejoin(struct pi_translated_thread *thread)
{
	pi_thread_mask(thread);
	pi_translator_lock();
	leave(thread);
	bool joined = is_tracing() && current->pool->follows_threads && join(thread);
	pi_translator_unlock();
	return joined;
}

/* Of the parent's threads only `kept`, which may be NULL, is left. */
static void forget_parent(struct pi_translated_thread *kept)
{
	for (unsigned i = 0; i < thread_count; i++) {
		let_go(pi_take(threads[i]->trace));
		threads[i]->tid = 0;
		threads[i]->owner = threads[i] == kept;
	}
	traced_threads = kept != NULL;
	own_pid = pi_syscall(SYS_getpid);
	pi_translator_unlock();
}

bool pi_thread_after_fork(struct pi_translated_thread *thread)
{
	forget_parent(thread);
	thread->postponed_count = 0;
	if (!is_tracing() || !current->pool->follows_processes)
		return false;
	image = ++current->pool->images;
	/* A parent with no pid is in another namespace. */
	if (pi_syscall(SYS_getppid) != 0 && join(thread))
		return true;
	current->pool->untraced++;
	return false;
}

static void retire(struct pi_translated_thread *thread)
{
	pi_thread_mask(thread);
	pi_return_postponed(thread);
	pi_translator_lock();
	leave(thread);
	thread->tid = 0;
	if (--traced_threads == 0) {
		pi_signals_give_back();
		if (!is_tracing())
			let_go(pi_take(current));
	}
	pi_translator_unlock();
	pi_syscall(SYS_madvise, thread->code + PI_ITRACE_PAGE,
		   REGION_BYTES - PI_AT_CODE - PI_ITRACE_PAGE, MADV_DONTNEED);
}

_Noreturn void pi_thread_depart(struct pi_translated_thread *thread)
{
	struct pi_detour *detour =
		pi_pointer(thread->regs[RSP] - PI_RED_ZONE_BYTES - sizeof(*detour));

	retire(thread);
	memcpy(detour->regs, thread->regs, sizeof(detour->regs));
	detour->flags = thread->flags;
	detour->pc = thread->pc;
	pi_depart(detour, region_of(thread) + PI_AT_VECTORS, &thread->owner, thread->mask);
}

_Noreturn void pi_thread_exit(struct pi_translated_thread *thread, uint64_t status)
{
	retire(thread);
	pi_exit_thread(&thread->owner, status);
}

void pi_threads_forget_range(uint64_t start, uint64_t size)
{
	pi_translator_lock();
	for (unsigned i = 0; i < thread_count; i++) {
		struct pi_translated_thread *thread = threads[i];
		if (thread->trace && pi_ranges_overlap(thread, start, size)) {
			thread->must_forget = true;
			thread->slot->go = 0;
		}
	}
	pi_translator_unlock();
}

/* Its rings must start where the low 16 bits of the address are 0. */
static long map_pool(struct pi_trace *trace, long fd)
{
	struct stat status = { 0 };

	if (pi_syscall(SYS_fstat, fd, &status) < 0 ||
	    (size_t)status.st_size < pi_itrace_pool_bytes(1))
		return -EBADMSG;

	long room = pi_syscall(SYS_mmap, 0, POOL_MAPPING, PROT_NONE, RESERVE, -1, 0);
	if (room < 0)
		return room;
	trace->mapping = pi_pointer((uint64_t)room);
	trace->pool = pi_pointer(PI_ALIGN_UP((uint64_t)room, PI_RING_CHUNK));
	trace->users = 1;

	long rc = pi_syscall(SYS_mmap, trace->pool, sizeof(*trace->pool), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_FIXED, fd, 0);
	if (rc >= 0 && trace->pool->magic != PI_ITRACE_MAGIC)
		rc = -EBADMSG;
	if (rc >= 0)
		trace->pool->arrived++;
	if (rc >= 0 && pi_syscall(SYS_stat, "/proc/self/ns/pid", &status) == 0 &&
	    status.st_ino != trace->pool->pid_namespace) {
		trace->pool->untraced++;
		rc = -ENOTSUP;
	}
	if (rc < 0)
		let_go(trace);
	else
		pi_syscall(SYS_madvise, trace->pool, sizeof(*trace->pool), MADV_DONTDUMP);
	return rc;
}

int pi_trace_open(const char *path)
{
	long fd = pi_syscall(SYS_open, path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return (int)fd;

	uint64_t mask = pi_set_mask(UINT64_MAX);
	if (own_pid != pi_syscall(SYS_getpid))
		forget_parent(NULL);
	pi_translator_lock();
	let_go(pi_take(current));

	struct pi_trace *trace = traces;
	while (trace->users > 0)
		trace++;
	long rc = map_pool(trace, fd);
	if (rc >= 0) {
		current = trace;
		image = ++trace->pool->images;
		trace->pool->entrance = (uintptr_t)pi_entrance;
	}
	pi_translator_unlock();
	pi_set_mask(mask);
	pi_syscall(SYS_close, fd);
	return rc < 0 ? (int)rc : 0;
}
