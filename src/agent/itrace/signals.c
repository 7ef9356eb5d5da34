/* A fault is traced back to the program's instruction. Any other signal that finds the thread in
 * our code is sent again and blocked, until the dispatcher has the program's state in hand. */
#include "agent/itrace/signals.h"

#include <errno.h>
#include <string.h>

#include "agent/itrace/postponed.h"
#include "agent/itrace/ring.h"
#include "agent/itrace/syscalls.h"
#include "agent/itrace/translate.h"

#define SIGNALS 64
#define KERNEL_SA_RESTORER 0x04000000

/* As the kernel has it. */
struct action {
	const void *handler;
	uint64_t flags;
	const void *restorer;
	uint64_t mask;
};

/* The program's, for the signals whose handler in the kernel is ours. */
static struct action actions[SIGNALS + 1];

static const int context_index[REGISTERS] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
					      REG_RSI, REG_RDI, REG_R8,	 REG_R9,  REG_R10, REG_R11,
					      REG_R12, REG_R13, REG_R14, REG_R15 };

static long swap_action(long number, const struct action *action, struct action *before)
{
	return pi_syscall(SYS_rt_sigaction, number, action, before, sizeof(uint64_t));
}

static bool has_handler(const struct action *action)
{
	return (uintptr_t)action->handler > (uintptr_t)SIG_IGN;
}

static bool may_be_fault(long number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGTRAP || number == SIGSYS;
}

/* Faults with no handler are ours too, so that the trace and the core end at the right place. */
static long install(long number, const struct action *wanted)
{
	struct action ours = *wanted;

	if (!has_handler(wanted)) {
		if (!may_be_fault(number) || (wanted->handler && number != SIGTRAP))
			return swap_action(number, wanted, NULL);
		ours = (struct action){ .flags = KERNEL_SA_RESTORER | SA_RESTART | SA_ONSTACK,
					.restorer = pi_restorer };
	}
	ours.handler = pi_signal_entry;
	ours.flags = (ours.flags | SA_SIGINFO) & ~(uint64_t)SA_RESETHAND;
	actions[number] = *wanted;
	return swap_action(number, &ours, NULL);
}

void pi_signals_take_over(void)
{
	struct action action = { 0 };

	for (int number = 1; number <= SIGNALS; number++)
		if (swap_action(number, NULL, &action) == 0 && action.handler != pi_signal_entry &&
		    (has_handler(&action) || may_be_fault(number)))
			install(number, &action);
}

void pi_signals_give_back(void)
{
	struct action action = { 0 };

	for (int number = 1; number <= SIGNALS; number++)
		if (swap_action(number, NULL, &action) == 0 && action.handler == pi_signal_entry)
			swap_action(number, &actions[number], NULL);
}

long pi_signals_change(long number, const void *action, void *before, uint64_t mask_size)
{
	struct action wanted, old = { 0 };

	if (mask_size != sizeof(wanted.mask))
		return -EINVAL;
	if (action && pi_copy_safely(&wanted, action, sizeof(wanted)) < sizeof(wanted))
		return -EFAULT;
	number = (int)number;

	pi_translator_lock();
	/* The kernel checks the number, and then that `before` can be written. */
	long rc = swap_action(number, NULL, &old);
	if (rc == 0 && old.handler == pi_signal_entry)
		old = actions[number];
	if (rc == 0 && action && wanted.handler != pi_signal_entry)
		rc = install(number, &wanted);
	if (rc == 0 && before && (rc = swap_action(number, NULL, before)) == 0)
		memcpy(before, &old, sizeof(old));
	pi_translator_unlock();
	return rc;
}

static void note_stack(struct pi_translated_thread *thread, const stack_t *stack, uint64_t sp)
{
	if (sp - (uintptr_t)stack->ss_sp >= stack->ss_size)
		return;
	thread->signal_stack = (uintptr_t)stack->ss_sp;
	thread->signal_stack_size = stack->ss_size;
	thread->on_signal_stack = true;
}

void pi_signals_find_stack(struct pi_translated_thread *thread, uint64_t sp)
{
	stack_t stack = { 0 };

	pi_syscall(SYS_sigaltstack, NULL, &stack);
	note_stack(thread, &stack, sp);
}

static uint64_t *mask_of(ucontext_t *context)
{
	return (uint64_t *)&context->uc_sigmask;
}

static void block(int number)
{
	uint64_t bit = pi_signal_bit(number);

	pi_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof(bit));
}

static const void *hold(struct pi_translated_thread *thread, int number, const siginfo_t *info,
			ucontext_t *context)
{
	block(number);
	pi_postpone(thread, info);
	*mask_of(context) |= pi_signal_bit(number);
	thread->held |= pi_signal_bit(number);
	thread->slot->go = 0;
	return pi_return;
}

/* Where the program wants the signal to go. */
static const void *destination(struct pi_translated_thread *thread, int number,
			       const siginfo_t *info)
{
	static const struct action by_default = { 0 };
	struct action action = actions[number];

	if (has_handler(&action)) {
		if (action.flags & SA_RESETHAND)
			install(number, &by_default);
		return action.handler;
	}
	if (action.handler && info->si_code <= 0)
		return pi_return;
	if (thread) {
		pi_ring_put(thread, PI_WORD_CUT + thread->cut);
		pi_ring_wait_for_recorder(thread);
	}
	block(number);
	swap_action(number, &by_default, NULL);
	pi_signal_self(number, info);
	return NULL;
}

static bool is_in_gate(const struct pi_translated_thread *thread, uint64_t pc, const uint8_t *from,
		       const uint8_t *to)
{
	return pc >= (uintptr_t)pi_gate(thread, from) && pc < (uintptr_t)pi_gate(thread, to);
}

static void end_step(struct pi_translated_thread *thread, ucontext_t *context)
{
	thread->stepping = false;
	context->uc_mcontext.gregs[REG_EFL] &= ~PI_TRAP_FLAG;
	if (thread->trap_was_blocked)
		*mask_of(context) |= pi_signal_bit(SIGTRAP);
}

/* Each of the next two makes the context the program's, if it can. */
static bool recover_at_gate(struct pi_translated_thread *thread, ucontext_t *context)
{
	greg_t *regs = context->uc_mcontext.gregs;
	uint64_t pc = (uint64_t)regs[REG_RIP];
	bool unmasked = pc == (uintptr_t)pi_gate(thread, pi_gate_unmasked);
	bool calls = thread->next == pi_gate(thread, pi_gate_syscall) ||
		     thread->next == pi_gate(thread, pi_gate_clone);

	if (pc == (uintptr_t)pi_gate(thread, pi_gate_after_syscall)) {
		regs[REG_RIP] = regs[REG_RCX] = (greg_t)thread->pc;
		return true;
	}
	/* The kernel moves back to the instruction when it restarts a call. */
	if (!unmasked && !is_in_gate(thread, pc, pi_gate_syscall, pi_gate_after_syscall) &&
	    !is_in_gate(thread, pc, pi_gate_clone, pi_gate_after_clone))
		return false;
	if (calls)
		pi_syscall_undo(thread);
	if (thread->stepping) {
		end_step(thread, context);
		thread->stepped_from = 0;
	}
	for (int i = 0; i < REGISTERS; i++)
		regs[context_index[i]] = (greg_t)thread->regs[i];
	regs[REG_RIP] = (greg_t)thread->pc;
	*mask_of(context) &= ~thread->held;
	return true;
}

static bool recover_fault(struct pi_translated_thread *thread, const struct pi_translation *block,
			  ucontext_t *context)
{
	greg_t *regs = context->uc_mcontext.gregs;

	if (block) {
		uint64_t offset = (uint64_t)regs[REG_RIP] - (uintptr_t)thread->code - block->entry;
		uint32_t done = block->count;
		while (block->places[done].code > offset)
			done--;
		const struct pi_translated_place *place = &block->places[done];
		if (place->borrowed >= 0 && offset > place->code)
			regs[context_index[place->borrowed]] =
				(greg_t)thread->regs[place->borrowed];
		regs[REG_RIP] = (greg_t)block->address + place->source;
		thread->cut = block->count - done;
	} else if (thread->stepping) {
		end_step(thread, context);
		thread->stepped_from = 0;
	} else {
		return false;
	}
	*mask_of(context) &= ~thread->held;
	return true;
}

static const void *deliver(struct pi_translated_thread *thread, int number, const siginfo_t *info,
			   ucontext_t *context)
{
	const struct action action = actions[number];
	greg_t *regs = context->uc_mcontext.gregs;
	const void *handler = destination(thread, number, info);

	if (!handler)
		return pi_return;
	if (handler == pi_return) {
		thread->pc = (uint64_t)regs[REG_RIP];
		regs[REG_RIP] = (greg_t)pi_gate(thread, pi_gate_enter);
		return pi_return;
	}
	/* What the handler blocks by its own wish must stay blocked. */
	thread->held &= ~(action.mask | (action.flags & SA_NODEFER ? 0 : pi_signal_bit(number)));
	note_stack(thread, &context->uc_stack, (uintptr_t)context);
	thread->signalled = true;
	thread->pc = (uintptr_t)handler;
	return pi_gate(thread, pi_gate_enter);
}

static const void *route_fault(struct pi_translated_thread *thread, int number, siginfo_t *info,
			       ucontext_t *context)
{
	greg_t *regs = context->uc_mcontext.gregs;
	uint64_t pc = (uint64_t)regs[REG_RIP], offset = pc - (uintptr_t)thread->code;
	const struct pi_translation *block = pi_cache_holder(thread, offset);

	if (thread->stepping && number == SIGTRAP && info->si_code == TRAP_TRACE) {
		end_step(thread, context);
		thread->pc = pc;
		regs[REG_RIP] = (greg_t)pi_gate(thread, pi_gate_enter);
		return pi_return;
	}
	/* The source that a block compares itself with has gone. */
	if (block && offset < block->entry + block->places[0].code) {
		thread->must_forget = true;
		regs[REG_RIP] = (greg_t)(thread->code + block->stale);
		return pi_return;
	}
	if (!recover_at_gate(thread, context) && !recover_fault(thread, block, context))
		return destination(NULL, number, info) ?: pi_return;
	if (info->si_addr == pi_pointer(pc))
		info->si_addr = pi_pointer((uint64_t)regs[REG_RIP]);
	return deliver(thread, number, info, context);
}

const void *pi_signal_route(int number, siginfo_t *info, ucontext_t *context)
{
	struct pi_translated_thread *thread = pi_thread_self();

	if (!thread)
		return destination(NULL, number, info) ?: pi_return;
	if (may_be_fault(number) && info->si_code > 0)
		return route_fault(thread, number, info, context);

	/* A tick that was held has been counted already. */
	const struct pi_itrace_pool *pool = thread->trace->pool;
	if (pi_is_sampling_tick(info, pool->tick_signal)) {
		if (!thread->tick_held && !pi_tick_passes(&thread->ticks, pool->skip_count))
			return pi_return;
		thread->tick_held = !recover_at_gate(thread, context);
		if (!thread->tick_held)
			return deliver(thread, number, info, context);
	} else if (recover_at_gate(thread, context)) {
		pi_dequeue_postponed(thread, info);
		/* A held tick of a real-time signal comes back by a stand-in. */
		if (pi_is_sampling_tick(info, pool->tick_signal))
			thread->tick_held = false;
		return deliver(thread, number, info, context);
	}
	return hold(thread, number, info, context);
}
