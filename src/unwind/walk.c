#include "unwind/walk.h"

#include "unwind/blocked.h"
#include "unwind/calls.h"
#include "unwind/dwarf/cfi_cpu.h"
#include "unwind/fast_walk.h"
#include "unwind/first_frames.h"
#include "unwind/runtime.h"

/* A stack holds at most one frame for each word, plus this many frames that take no stack. */
#define SPARE_STEPS 16

/* A frame pointer further above the stack pointer than this is some other value. */
#define LARGEST_FRAME (1 << 20)

static enum pi_step step_by_frame_pointer(struct pi_walk *walk)
{
	uint64_t fp = walk->regs.r[PI_FP], caller_fp, pc;

	if (!(walk->regs.known >> PI_FP & 1) || fp % 8 || fp - walk->regs.r[PI_SP] > LARGEST_FRAME)
		return PI_STEP_FAILED;
	if (!pi_stack_word(walk->stack, fp, &caller_fp) || !pi_stack_word(walk->stack, fp + 8, &pc))
		return PI_STEP_NO_STACK;
	pi_walk_return(walk, pi_plain_return_address(pc), fp + 16, caller_fp);
	if (!PI_FRAME_RECORD_IS_ON_TOP)
		walk->regs.known &= ~(UINT64_C(1) << PI_SP);
	return PI_STEP_OK;
}

static enum pi_step step_without_rule(struct pi_process *process, struct pi_walk *walk)
{
	struct pi_regs caller = walk->regs;

	if (walk->interrupted && pi_leave_interrupted(&process->memory, walk->stack, &caller) &&
	    pi_process_is_return_address(process, caller.r[PI_PC])) {
		walk->regs = caller;
		walk->interrupted = false;
		return PI_STEP_OK;
	}
	if (!pi_walk_knows_fp(walk))
		pi_find_frame_pointer(process, NULL, walk);
	return step_by_frame_pointer(walk);
}

/* makecontext() lets a coroutine return to the first byte of a function of libc's. */
static bool is_context_start(struct pi_process *process, const struct pi_mapping *mapping,
			     const struct pi_walk *walk)
{
	const struct pi_native_site *site =
		walk->interrupted || !strstr(mapping->module->path, "/libc")
			? NULL
			: pi_modules_site(process->modules, mapping->module,
					  walk->regs.r[PI_PC] - mapping->bias);

	return site && site->rule &&
	       pi_names_frame(process->modules->names, site->frame)->position == 0;
}

static enum pi_step step_native_without_rule(struct pi_process *process,
					     const struct pi_mapping *mapping, uint64_t address,
					     struct pi_walk *walk)
{
	if (pi_is_first_frame(mapping, address, walk) || is_context_start(process, mapping, walk))
		return PI_STEP_END;

	bool is_go = mapping->module->elf && pi_elf_is_go(mapping->module->elf);
	enum pi_step result = step_without_rule(process, walk);
	if (result != PI_STEP_FAILED || walk->interrupted)
		return result;
	/* Go's runtime has switched stacks, and the frame pointer leads to the goroutine's. */
	if (is_go)
		return PI_STEP_NO_STACK;
	return pi_step_to_first_frame(process, walk) ? PI_STEP_OK : PI_STEP_FAILED;
}

static uint32_t generated_frame(struct pi_process *process, const struct pi_symbol *symbol,
				const struct pi_walk *walk)
{
	struct pi_names *names = process->modules->names;
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE };

	if (symbol) {
		function.kind = PI_FUNCTION_JIT;
		function.name = pi_names_add_string(names, symbol->name, strlen(symbol->name));
	}
	struct pi_frame frame = { .function = pi_names_add_function(names, function) };
	if (symbol)
		frame.position =
			(uint32_t)(walk->regs.r[PI_PC] - !walk->interrupted - symbol->address);
	return pi_names_add_frame(names, frame);
}

static enum pi_step step_native(struct pi_process *process, const struct pi_mapping *mapping,
				uint64_t address, struct pi_walk *walk)
{
	const struct pi_native_site *site =
		pi_modules_site(process->modules, mapping->module, address - mapping->bias);

	/* glibc ends some entries at a system call, and a thread in it is just past the end. */
	if (site && !site->rule && walk->interrupted) {
		const struct pi_native_site *before = pi_modules_site(
			process->modules, mapping->module, address - 1 - mapping->bias);
		site = before && before->rule && !site->named ? before : site;
	}

	/* Some code generators load their code as a library. The name that they gave it comes
	 * first. */
	struct pi_symbol symbol;
	bool is_generated = pi_jit_names_find(&process->jit_names, address, &symbol);
	if (!site || !pi_walk_add(walk, is_generated ? generated_frame(process, &symbol, walk)
						     : site->frame))
		return PI_STEP_NO_STACK;
	if (!site->rule)
		return step_native_without_rule(process, mapping, address, walk);
	if (!pi_walk_knows_fp(walk) && pi_cfi_needs_fp(site->rule) &&
	    !pi_find_frame_pointer(process, mapping, walk))
		return PI_STEP_NO_STACK;
	struct pi_cached_step cached = { .key = pi_step_key(walk->regs.r[PI_PC],
							    walk->interrupted) };
	walk->interrupted = site->signal_frame;

	enum pi_step result = pi_cfi_step(site->rule, walk->stack, &walk->regs);
	cached.kind = result == PI_STEP_END ? PI_KIND_FIRST : PI_KIND_NATIVE;
	if (!is_generated && !site->signal_frame &&
	    (result == PI_STEP_END || pi_cfi_shorten(site->rule, &cached.rule)))
		pi_step_cache_add(&process->steps, cached, &site->frame, 1);
	return result;
}

static enum pi_step step_generated(struct pi_process *process, const struct pi_symbol *symbol,
				   struct pi_walk *walk)
{
	if (!pi_walk_add(walk, generated_frame(process, symbol, walk)))
		return PI_STEP_NO_STACK;

	struct pi_regs caller = walk->regs;
	if (!symbol || !pi_leave_saver(&process->memory, symbol->address, walk->stack, &caller) ||
	    !pi_process_is_return_address(process, caller.r[PI_PC]))
		return step_without_rule(process, walk);
	walk->regs = caller;
	walk->interrupted = false;
	return PI_STEP_OK;
}

static enum pi_step step(struct pi_process *process, struct pi_walk *walk)
{
	uint64_t pc = walk->regs.r[PI_PC];
	/* A call may be the last instruction of its function. */
	uint64_t address = pc - !walk->interrupted;

	if (pi_process_is_runtime_code(process, pc))
		return process->runtime->step(process->runtime_state, walk);

	const struct pi_mapping *mapping = pi_process_mapping_at(process, address);
	if (mapping && mapping->module && mapping->module->elf)
		return step_native(process, mapping, address, walk);
	if (!mapping && !walk->interrupted)
		return PI_STEP_FAILED;

	struct pi_symbol symbol;
	bool named = pi_process_jit_symbol(process, address, &symbol);
	if (!named && mapping && mapping->module)
		return step_native(process, mapping, address, walk);
	return step_generated(process, named ? &symbol : NULL, walk);
}

uint32_t pi_frame_at(struct pi_process *process, uint64_t address)
{
	const struct pi_mapping *mapping = pi_process_mapping_at(process, address);
	struct pi_walk walk = { .regs.r[PI_PC] = address, .interrupted = true };
	struct pi_symbol symbol;

	if (!mapping || !mapping->module)
		return generated_frame(
			process, pi_process_jit_symbol(process, address, &symbol) ? &symbol : NULL,
			&walk);

	const struct pi_native_site *site =
		pi_modules_site(process->modules, mapping->module, address - mapping->bias);
	return site ? site->frame : 0;
}

uint64_t pi_walk_step_limit(const struct pi_stack *stack)
{
	return (stack->pieces[0].size + stack->pieces[1].size) / 8 + SPARE_STEPS;
}

bool pi_walk_slow(struct pi_process *process, struct pi_walk *walk, struct pi_unwound *reached)
{
	static const enum pi_stack_status statuses[] = { [PI_STEP_OK] = PI_STACK_BROKEN,
							 [PI_STEP_END] = PI_STACK_WHOLE,
							 [PI_STEP_NO_STACK] = PI_STACK_TRUNCATED,
							 [PI_STEP_FAILED] = PI_STACK_BROKEN };
	const uint64_t *r = walk->regs.r;
	uint64_t sp = r[PI_SP], pc = r[PI_PC];

	pi_walk_note_frame(walk, reached);

	enum pi_step result = step(process, walk);
	reached->status = statuses[result];
	/* Only a signal frame may lead to another stack. */
	return result != PI_STEP_OK ||
	       (!walk->interrupted && (r[PI_SP] < sp || (r[PI_SP] == sp && r[PI_PC] == pc)));
}

static void walk_up(struct pi_process *process, struct pi_walk *walk, struct pi_unwound *reached)
{
	for (uint64_t steps = pi_walk_step_limit(walk->stack); steps > 0; steps--)
		if (pi_walk_fast(process, walk, reached) || pi_walk_slow(process, walk, reached))
			return;
}

struct pi_unwound pi_unwind(struct pi_process *process, const struct pi_regs *regs,
			    const struct pi_stack *stack, pi_frame_list *frames)
{
	struct pi_walk walk = { stack, *regs, true, frames, NULL };
	struct pi_unwound result;

	walk_up(process, &walk, &result);
	return result;
}

struct pi_unwound pi_unwind_further(struct pi_process *process, const struct pi_unwound *unwound,
				    const struct pi_stack *stack, pi_frame_list *frames)
{
	struct pi_walk walk = { stack, unwound->last, unwound->interrupted, frames, NULL };
	struct pi_unwound result = *unwound;

	walk_up(process, &walk, &result);
	return result;
}

bool pi_is_signal_return(struct pi_process *process, uint64_t pc)
{
	const struct pi_mapping *mapping = pi_process_mapping_at(process, pc - 1);
	const struct pi_native_site *site =
		mapping && mapping->module
			? pi_modules_site(process->modules, mapping->module, pc - 1 - mapping->bias)
			: NULL;

	return site && site->signal_frame;
}
