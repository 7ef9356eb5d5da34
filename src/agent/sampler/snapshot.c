#include "agent/sampler/snapshot.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/attached.h"
#include "agent/sampler/frozen.h"
#include "agent/sampler/jvm.h"
#include "agent/sampler/link.h"
#include "base/clock.h"
#include "base/util.h"

/* How much is taken of a stack whose end we do not know, such as a coroutine's. */
#define FOREIGN_STACK_COPY ((size_t)64 << 10)

/* How much is taken of a stack that does not fit. A few deep ones fill the large rings. */
#define SHORT_STACK_COPY ((size_t)16 << 10)

/* Further than this below the top of its thread's stack, a stack pointer is in another stack. */
#define LARGEST_STACK ((uintptr_t)256 << 20)

/* Above this many bytes for each millisecond of the interval, stacks are taken less often. */
#define BYTES_PER_MS ((size_t)256 << 10)

extern void *__libc_stack_end;

struct thread {
	uintptr_t stack_low, stack_high;
	uintptr_t readable_from;     /* below this, the stack may have a guard page */
	const stack_t *signal_stack; /* the program's, or NULL */
	uint32_t tid;		     /* 0 until the first sample */
	uint32_t name_version;
	uint64_t name_time_ns;
	char name[16];
	bool asked_for_stack;
	/* Still in its ring, unless that now has another time or thread there. */
	const volatile struct pi_pool_sample *last;
	uint64_t last_time_ns;
	uint32_t last_size;
	uint32_t held_back; /* the weight of samples that were skipped for their size */
};

struct piece {
	uintptr_t address;
	size_t size;
	bool may_fault;
};

static PI_THREAD_LOCAL struct thread self;

void pi_snapshot_set_stack(uintptr_t low, uintptr_t high)
{
	self.stack_low = low;
	/* A sample may come in between, and goes by whether the top is known. */
	atomic_signal_fence(memory_order_seq_cst);
	self.stack_high = high;
}

void pi_snapshot_set_signal_stack(const stack_t *stack)
{
	self.signal_stack = stack;
}

void pi_snapshot_avoid(uintptr_t low, uintptr_t high)
{
	if (low < self.stack_high && high > self.stack_low)
		self.readable_from =
			PI_MAX(self.readable_from, PI_ALIGN_UP(high, getauxval(AT_PAGESZ)));
}

void pi_snapshot_names_changed(void)
{
	pi_agent.name_version++;
}

void pi_snapshot_after_fork(void)
{
	self.tid = 0;
	self.last = NULL;
}

static void identify_thread(uint64_t now)
{
	/* The age limit catches renaming through /proc, which no wrapper sees. */
	if (self.tid && self.name_version == pi_agent.name_version &&
	    now - self.name_time_ns < PI_SECOND)
		return;
	self.name_version = pi_agent.name_version;
	self.name_time_ns = now;
	self.tid = (uint32_t)pi_syscall(SYS_gettid);
	pi_syscall(SYS_prctl, PR_GET_NAME, self.name);
}

static struct piece piece_between(uintptr_t sp, uintptr_t low, uintptr_t high)
{
	uintptr_t start = PI_MAX((sp - PI_RED_ZONE) & ~(uintptr_t)(PI_RING_ALIGN - 1), low);

	return (struct piece){ start, high - start, false };
}

/* For a thread whose start we did not see. glibc keeps its descriptor at the top of its stack,
 * except for the first thread's. That is only likely, so the copy must be one that cannot fault. */
static struct piece piece_of_unknown_stack(uintptr_t sp)
{
	const uintptr_t tops[] = { (uintptr_t)pthread_self(), (uintptr_t)__libc_stack_end + 16 };

	for (size_t i = 0; i < PI_COUNT(tops); i++) {
		if (tops[i] - sp < LARGEST_STACK) {
			struct piece piece = piece_between(sp, 0, tops[i]);
			piece.may_fault = true;
			return piece;
		}
	}
	return (struct piece){ sp, FOREIGN_STACK_COPY, true };
}

static struct piece piece_from(uintptr_t sp)
{
	if (!self.stack_high)
		return piece_of_unknown_stack(sp);
	if (sp < self.stack_low || sp >= self.stack_high)
		return (struct piece){ sp, FOREIGN_STACK_COPY, true };

	struct piece piece = piece_between(sp, self.stack_low, self.stack_high);
	piece.may_fault = piece.address < self.readable_from;
	return piece;
}

/* Finds where the thread was before it switched to its signal stack, or gives 0. */
static uintptr_t sp_before_signal_stack(const stack_t *stack, uintptr_t sp)
{
	uintptr_t low = (uintptr_t)stack->ss_sp;
	uintptr_t high = low + stack->ss_size;
	size_t needed = offsetof(ucontext_t, uc_mcontext) + sizeof(struct pi_regs) + 64;

	/* The kernel's frame is the topmost that describes this very stack. */
	for (uintptr_t at = (high - needed) & ~(uintptr_t)7; at >= sp; at -= 8) {
		const ucontext_t *frame = (const ucontext_t *)at;
		if (frame->uc_stack.ss_sp == stack->ss_sp &&
		    frame->uc_stack.ss_size == stack->ss_size &&
		    pi_context_sp(frame) - low >= stack->ss_size)
			return pi_context_sp(frame);
	}
	return 0;
}

static size_t choose_pieces(const ucontext_t *context, struct piece pieces[2])
{
	uintptr_t sp = pi_context_sp(context);
	const stack_t *signal_stack = self.signal_stack;

	if (!signal_stack || sp - (uintptr_t)signal_stack->ss_sp >= signal_stack->ss_size)
		signal_stack = &context->uc_stack;
	uintptr_t low = (uintptr_t)signal_stack->ss_sp;

	pieces[1] = (struct piece){ 0 };
	if (sp - low < signal_stack->ss_size) {
		uintptr_t before = sp_before_signal_stack(signal_stack, sp);
		pieces[0] = piece_between(sp, low, low + signal_stack->ss_size);
		if (before) {
			pieces[1] = piece_from(before);
			/* The program may be handling an overflow, with that sp in a guard page. */
			pieces[1].may_fault = true;
		}
	} else {
		pieces[0] = piece_from(sp);
	}
	pieces[0].size = PI_MIN(pieces[0].size, PI_MAX_STACK_COPY);
	pieces[1].size = PI_MIN(pieces[1].size, PI_MAX_STACK_COPY - pieces[0].size);
	return pieces[0].size + pieces[1].size;
}

static size_t copy_piece(uint8_t *to, const struct piece *piece)
{
	if (piece->may_fault) {
		struct iovec local = { to, piece->size };
		struct iovec remote = { (void *)piece->address, piece->size };
		long copied = pi_syscall(SYS_process_vm_readv, self.tid, &local, 1, &remote, 1, 0);
		return copied > 0 ? (size_t)copied : 0;
	}
	pi_cpu_copy(to, (const void *)piece->address, piece->size);
	return piece->size;
}

/* Keeps the cost of a very deep stack bounded. Returns the weight to record now, or 0. */
static uint32_t thin_out(int source, size_t size, uint32_t weight)
{
	if (size <= BYTES_PER_MS || source >= PI_MAX_SOURCES)
		return weight;

	const struct pi_source *settings = &pi_agent.settings.sources[source];
	if (!pi_source_is_cpu_time(settings))
		return weight;
	self.held_back += weight;
	if (self.held_back * settings->interval < size * PI_MS / BYTES_PER_MS)
		return 0;
	weight = self.held_back;
	self.held_back = 0;
	return weight;
}

enum outcome {
	STORED,
	FILLS_UP, /* stored too */
	LOST,
};

static uint8_t *put_payload(struct pi_pool_sample *sample, struct pi_payload payload)
{
	sample->payload_size = (uint32_t)payload.size;
	sample->object = payload.object;
	if (payload.size > 0)
		pi_cpu_copy(sample->bytes, payload.bytes, payload.size);
	return sample->bytes + PI_ALIGN_UP(payload.size, PI_RING_ALIGN);
}

static enum outcome store_sample(int source, uint32_t weight, uint64_t now,
				 const ucontext_t *context, struct pi_payload payload)
{
	struct pi_pool *pool = pi_agent.pool;
	struct piece pieces[2];
	size_t size = choose_pieces(context, pieces);
	struct pi_frozen_plan frozen;
	unsigned ring;

	identify_thread(now);
	pi_frozen_find(&frozen, self.tid, PI_MAX_STACK_COPY - size);
	size += frozen.size;
	weight = thin_out(source, size, weight);
	if (weight == 0)
		return STORED;

	size_t head = sizeof(struct pi_pool_sample) + PI_ALIGN_UP(payload.size, PI_RING_ALIGN);
	struct pi_pool_sample *sample = pi_link_claim(head + size, &ring);
	bool is_cut = !sample && pieces[0].size > SHORT_STACK_COPY;
	if (is_cut) {
		pieces[0].size = SHORT_STACK_COPY;
		pieces[1].size = 0;
		sample = pi_link_claim(head + SHORT_STACK_COPY + frozen.size, &ring);
	}
	if (!sample) {
		pool->lost[source] += weight;
		return LOST;
	}
	sample->time_ns = now;
	sample->tid = self.tid;
	sample->weight = weight;
	sample->source = (uint32_t)source;
	memcpy(sample->thread_name, self.name, sizeof(self.name));
	pi_context_regs(context, &sample->regs);

	uint8_t *to = put_payload(sample, payload);
	for (int i = 0; i < 2; i++) {
		sample->pieces[i].address = pieces[i].address;
		sample->pieces[i].size = pieces[i].size ? copy_piece(to, &pieces[i]) : 0;
		to += sample->pieces[i].size;
	}
	pi_frozen_copy(&frozen, sample, to);
	self.last = sample;
	self.last_time_ns = now;
	self.last_size = sample->record.size;
	atomic_fetch_add_explicit(&pool->captures, 1, memory_order_relaxed);
	return pi_link_publish(sample, ring) || is_cut ? FILLS_UP : STORED;
}

static void conclude(enum outcome outcome, uint64_t start)
{
	/* Either may take away the code and the names that waiting samples refer to. */
	bool urgent = pi_jvm_began_collecting() || pi_agent.unloading || outcome != STORED;
	uint64_t spent = pi_now() - start;
	if (urgent)
		spent += pi_link_ring_bell();
	atomic_fetch_add_explicit(&pi_agent.pool->capture_ns, spent, memory_order_relaxed);
}

static void take(int source, uint32_t weight, uint64_t start, const ucontext_t *context)
{
	conclude(weight > 0 ? store_sample(source, weight, start, context, (struct pi_payload){ 0 })
			    : STORED,
		 start);
}

static enum outcome store_payload(int source, uint32_t tid, uint32_t weight, uint64_t now,
				  struct pi_payload payload, const struct pi_regs *regs,
				  struct pi_stack_piece copy)
{
	size_t size = PI_ALIGN_UP(payload.size, PI_RING_ALIGN) + copy.size;
	unsigned ring;
	struct pi_pool_sample *sample =
		size > PI_MAX_STACK_COPY ? NULL : pi_link_claim(sizeof(*sample) + size, &ring);

	if (!sample) {
		pi_agent.pool->lost[source] += weight;
		return LOST;
	}
	*sample = (struct pi_pool_sample){ .record = sample->record,
					   .time_ns = now,
					   .tid = tid,
					   .weight = weight,
					   .source = (uint32_t)source,
					   .regs = *regs,
					   .pieces = { { copy.address, copy.size } } };
	pi_cpu_copy(put_payload(sample, payload), copy.bytes, copy.size);
	return pi_link_publish(sample, ring) ? FILLS_UP : STORED;
}

/* Leave only if entering succeeded. */
static bool enter(uint64_t now)
{
	if (pi_agent.attached)
		return pi_attached_enter();
	return pi_agent.pool && !pi_agent.sandboxed && pi_link_is_up(now);
}

static bool leave(enum outcome outcome, uint64_t start)
{
	conclude(outcome, start);
	if (pi_agent.attached)
		pi_attached_leave();
	return outcome != LOST;
}

/* With these, a copy needs no system call. It allocates, so a signal handler cannot do this. */
static void find_own_stack(void)
{
	pthread_attr_t attributes;
	size_t size;
	void *low;

	self.asked_for_stack = true;
	if (pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
		uintptr_t descriptor = (uintptr_t)pthread_self();
		bool holds_descriptor = descriptor - (uintptr_t)low < size;
		pi_snapshot_set_stack((uintptr_t)low,
				      holds_descriptor ? descriptor : (uintptr_t)low + size);
	}
	pthread_attr_destroy(&attributes);
}

bool pi_snapshot_anywhere(enum pi_jvm_source source, uint32_t weight, struct pi_payload payload)
{
	uint64_t start = pi_now();
	ucontext_t context;

	if (weight == 0 || !enter(start))
		return false;
	pi_context_here(&context);
	context.uc_stack = (stack_t){ 0 };

	enum outcome outcome =
		store_sample(PI_MAX_SOURCES + source, weight, start, &context, payload);
	return leave(outcome, start);
}

bool pi_snapshot_here(enum pi_jvm_source source, uint32_t weight, struct pi_payload payload)
{
	if (weight > 0 && !self.asked_for_stack && !pi_agent.sandboxed)
		find_own_stack();
	return pi_snapshot_anywhere(source, weight, payload);
}

bool pi_snapshot_of(enum pi_jvm_source source, uint32_t tid, uint32_t weight,
		    struct pi_payload payload, const struct pi_regs *regs,
		    struct pi_stack_piece copy)
{
	uint64_t start = pi_now();

	return weight > 0 && enter(start) &&
	       leave(store_payload(PI_MAX_SOURCES + source, tid, weight, start, payload, regs,
				   copy),
		     start);
}

bool pi_snapshot_tell(enum pi_jvm_source source, uint32_t tid, uint32_t weight,
		      struct pi_payload payload)
{
	return pi_snapshot_of(source, tid, weight, payload, &(struct pi_regs){ 0 },
			      (struct pi_stack_piece){ 0 });
}

void pi_snapshot_sample(int source, uint32_t weight, const ucontext_t *context)
{
	uint64_t start = pi_now();

	if (pi_link_is_up(start))
		take(source, weight, start, context);
}

static bool last_is_intact(void)
{
	atomic_thread_fence(memory_order_acquire);
	return self.last && self.last->time_ns == self.last_time_ns && self.last->tid == self.tid;
}

void pi_snapshot_repeat(int source, uint32_t weight)
{
	uint32_t size = self.last_size;
	unsigned ring;

	if (weight == 0 || !last_is_intact() || !pi_link_is_up(pi_now()))
		return;

	struct pi_pool_sample *sample = pi_link_claim(size, &ring);
	if (!sample)
		return;
	pi_cpu_copy(&sample->record + 1, (const void *)(&self.last->record + 1),
		    size - sizeof(sample->record));
	/* The recorder skips a sample without weight. */
	sample->weight = last_is_intact() ? weight : 0;
	sample->source = (uint32_t)source;
	/* The thread had this stack then, and no longer has it now. */
	sample->time_ns = self.last_time_ns + 1;
	pi_link_publish(sample, ring);
}
