/*
 * thread.h: a thread that runs translated code. Each has its own cache, so none waits for another.
 *
 * The translator interrupts the program anywhere, also inside libc. So once it has started it
 * allocates nothing, leaves errno alone, and makes its system calls itself.
 */
#ifndef PI_AGENT_ITRACE_THREAD_H
#define PI_AGENT_ITRACE_THREAD_H

#include <sys/syscall.h>

#include "agent/cpu.h"
#include "agent/itrace/layout.h"
#include "base/util.h"
#include "protocol/itrace/instruction.h"
#include "protocol/itrace/pool.h"

/* As the CPU numbers them. */
enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	REGISTERS = 16
};

#define PI_TRAP_FLAG 0x100
#define PI_SYSCALL_LENGTH 2
#define PI_MAX_RANGES 768
#define PI_MAX_POSTPONED 65536

struct pi_mapped_range {
	uint64_t start, end;
	bool changes; /* without a system call, so its blocks check their bytes */
};

/* Where an instruction's translation starts, and which register it keeps in `regs` meanwhile. */
struct pi_translated_place {
	uint16_t code;
	uint8_t source;
	int8_t borrowed; /* or -1 */
};

/* Offsets are from the start of the thread's code. */
struct pi_translation {
	uint64_t address;
	uint32_t probe; /* its first byte: the entry for indirect branches */
	uint32_t entry;
	uint32_t stale; /* its way out when the source has changed */
	uint32_t older; /* the number of the block before it in its entry of the table, or 0 */
	uint32_t count;
	struct pi_translated_place
		places[PI_BLOCK_INSTRUCTIONS + 1]; /* code from `entry`; one for the end */
};

/* One mapping of a pool. */
struct pi_trace {
	struct pi_itrace_pool *pool;
	void *mapping;
	int users;
};

struct pi_translated_thread {
	uint64_t regs[REGISTERS];
	uint64_t flags, pc;
	const uint8_t *next;   /* where the dispatcher sends it */
	uint64_t mask;	       /* the program's, while `masked` */
	_Atomic uint64_t held; /* signals that we blocked until the state is the program's */
	void (*dispatch)(struct pi_translated_thread *thread);
	const uint8_t *child_entry;
	uint32_t reason;
	uint32_t link; /* the offset of the branch that was not linked yet */
	uint32_t masked, on_signal_stack;
	_Atomic uint32_t child_pending;
	uint64_t step_frame[5];

	_Atomic int32_t tid;   /* 0: no signal is this thread's */
	_Atomic int32_t owner; /* 0: the region is free */
	struct pi_trace *trace;
	struct pi_itrace_slot *slot; /* the view in the region */
	uint8_t *ring, *code;
	uint32_t *table; /* probes, by the low 16 bits of the address */
	struct pi_translation *blocks;
	uint32_t block_count, code_used;
	_Atomic bool must_forget;
	bool called_exec; /* as its last system call */

	/* What a signal handler leaves for the dispatcher to log. */
	uint32_t cut;
	bool signalled;
	uint64_t stepped_from; /* 0 unless one instruction is being, or has been, stepped */
	bool stepping, trap_was_blocked;

	uint64_t signal_stack, signal_stack_size;
	uint32_t ticks;
	bool tick_held;
	siginfo_t *postponed;
	uint32_t postponed_count;
	bool is_blind; /* its mappings could not be read */
	uint32_t range_count;
	struct pi_mapped_range ranges[PI_MAX_RANGES]; /* of executable memory */
};

/* The registers of a thread that is on its way in or out. */
struct pi_detour {
	uint64_t regs[REGISTERS];
	uint64_t flags, pc;
};

/* gates_x86_64.S */
#pragma GCC visibility push(hidden)
extern const uint8_t pi_gates[], pi_gate_plain[], pi_gate_unlinked[], pi_gate_stale[],
	pi_gate_before_syscall[], pi_gate_enter[], pi_gate_syscall[], pi_gate_after_syscall[],
	pi_gate_clone[], pi_gate_after_clone[], pi_gate_step[], pi_gate_unmasked[], pi_gates_end[],
	pi_entrance[], pi_bypass[], pi_return[], pi_restorer[], pi_signal_entry[];
void pi_enter(void);
_Noreturn void pi_depart(struct pi_detour *detour, const void *vectors, _Atomic int32_t *owner,
			 uint64_t mask);
_Noreturn void pi_exit_thread(_Atomic int32_t *owner, uint64_t status);
_Noreturn void pi_return_from_signal(void *frame);
#pragma GCC visibility pop

/* The thread's own copy of a gate. */
static inline const uint8_t *pi_gate(const struct pi_translated_thread *thread, const uint8_t *gate)
{
	return thread->code + ((uintptr_t)gate - (uintptr_t)pi_gates);
}

static inline void *pi_pointer(uint64_t address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Returns the mask that it had. */
static inline uint64_t pi_set_mask(uint64_t mask)
{
	uint64_t before = 0;

	pi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof(mask));
	return before;
}

/* The calling thread if it is traced, else NULL. */
struct pi_translated_thread *pi_thread_self(void);

/* For pi_entrance: changes the detour's pc so that the thread goes on traced, if it can. */
void pi_thread_adopt(struct pi_detour *detour);

/* Blocks every signal until the dispatcher is left, and ends the holding of any. */
void pi_thread_mask(struct pi_translated_thread *thread);

/* Moves to the trace that has begun since its own ended. False if there is none for it. */
bool pi_thread_rejoin(struct pi_translated_thread *thread);

/* In the child of a fork. False if it is not to be traced. */
bool pi_thread_after_fork(struct pi_translated_thread *thread);

/* Lets the thread run on untraced, or ends it. */
_Noreturn void pi_thread_depart(struct pi_translated_thread *thread);
_Noreturn void pi_thread_exit(struct pi_translated_thread *thread, uint64_t status);

/* Has every thread forget its translations if it has any from this memory. */
void pi_threads_forget_range(uint64_t start, uint64_t size);

/* Guards the table of signal actions and the trace's users. Not for a signal handler. */
void pi_translator_lock(void);
void pi_translator_unlock(void);

/* Makes the pool at `path` the one that threads join. Returns 0 or -errno. */
int pi_trace_open(const char *path);

#endif
