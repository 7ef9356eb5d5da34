#include "agent/itrace/dispatch.h"

#include <string.h>

#include "agent/itrace/ring.h"
#include "agent/itrace/signals.h"
#include "agent/itrace/syscalls.h"
#include "agent/itrace/translate.h"

/* Linux's selectors for 64-bit programs. */
#define USER_CODE 0x33
#define USER_DATA 0x2b

static void begin_step(struct pi_translated_thread *thread)
{
	const uint64_t frame[] = { thread->pc, USER_CODE, thread->flags | PI_TRAP_FLAG,
				   thread->regs[RSP], USER_DATA };

	/* A trap that is blocked would kill the process. */
	pi_thread_mask(thread);
	thread->trap_was_blocked = thread->mask & pi_signal_bit(SIGTRAP);
	thread->mask &= ~pi_signal_bit(SIGTRAP);
	memcpy(thread->step_frame, frame, sizeof(frame));
	thread->stepping = true;
	thread->stepped_from = thread->pc;
	thread->next = pi_gate(thread, pi_gate_step);
}

static void log_step(struct pi_translated_thread *thread)
{
	uint64_t from = thread->stepped_from, moved = thread->pc - from;
	uint8_t bytes[PI_LONGEST_INSTRUCTION] = { 0 };
	size_t size = pi_copy_safely(bytes, pi_pointer(from), sizeof(bytes));
	uint32_t length = pi_instruction_shape(bytes, size).length;

	if (length == 0)
		length = moved >= 1 && moved <= sizeof(bytes) ? (uint32_t)moved : 1;
	pi_ring_define(thread, PI_STEPPED_BLOCK, from, bytes, length);
	pi_ring_put(thread, PI_STEPPED_BLOCK);
	thread->stepped_from = 0;
}

static void log_interruption(struct pi_translated_thread *thread)
{
	if (thread->stepped_from)
		log_step(thread);
	if (thread->cut)
		pi_ring_put(thread, PI_WORD_CUT + thread->cut);
	if (thread->signalled)
		pi_ring_put(thread, PI_WORD_SIGNAL);
	thread->cut = 0;
	thread->signalled = false;
}

static void go_to_block(struct pi_translated_thread *thread)
{
	const struct pi_translation *block = pi_cache_find(thread, thread->pc);

	if (!block || thread->reason == PI_LEFT_STALE) {
		const struct pi_translation *stale = block;
		block = pi_translate(thread, thread->pc);
		if (stale && block)
			pi_cache_retire(thread, stale);
	}
	/* Stepping all of it would kill the program once it blocked SIGTRAP. */
	if (!block && thread->is_blind) {
		thread->trace->pool->blinded++;
		pi_thread_depart(thread);
	}
	if (!block) {
		begin_step(thread);
		return;
	}
	if (thread->reason == PI_LEFT_UNLINKED)
		pi_cache_link(thread, thread->link, block);
	pi_ring_prepare(thread);
	thread->next = thread->code + block->entry;
}

void pi_dispatch(struct pi_translated_thread *thread)
{
	if (thread->reason == PI_LEFT_SYSCALL && pi_syscall_begin(thread))
		return;
	if (thread->reason == PI_LEFT_UNDONE)
		pi_syscall_undo(thread);
	while (thread->reason == PI_LEFT_CLONED && (long)thread->regs[RAX] > 0 &&
	       thread->child_pending)
		pi_syscall(SYS_sched_yield);
	log_interruption(thread);
	if (thread->regs[RSP] - thread->signal_stack >= thread->signal_stack_size)
		thread->on_signal_stack = false;

	/* A caller sets its reason first and then clears `go`, so no reason is missed. */
	thread->slot->go = 1;
	if (pi_itrace_is_stopped(thread->trace->pool)) {
		if (!pi_thread_rejoin(thread))
			pi_thread_depart(thread);
		thread->slot->go = 1;
	}
	if (atomic_exchange(&thread->must_forget, false) || pi_cache_is_full(thread)) {
		bool is_first = thread->code_used == 0;
		pi_cache_forget(thread);
		thread->reason = PI_LEFT_PLAIN;
		if (is_first)
			pi_ring_wait_for_recorder(thread);
	}
	go_to_block(thread);
	if (thread->held)
		pi_thread_mask(thread);
}
