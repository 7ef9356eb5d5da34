#include "target/unwind/walk.h"

#include "target/hotspot/hotspot.h"
#include "target/unwind/calls.h"

/* Frames that take no stack, on top of the one a word that a stack can hold. */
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
	pi_walk_return(walk, pc, fp + 16, caller_fp);
	return PI_STEP_OK;
}

static enum pi_step step_without_rule(struct pi_process *process, struct pi_walk *walk)
{
	struct pi_regs caller = walk->regs;

	if (walk->interrupted && pi_leave_frameless(walk->stack, &caller) &&
	    pi_process_is_return_address(process, caller.r[PI_PC])) {
		walk->regs = caller;
		walk->interrupted = false;
		return PI_STEP_OK;
	}
	return step_by_frame_pointer(walk);
}

/* The only code of glibc's and musl's loaders that has no rule is where a process starts. */
static bool is_loader(const struct pi_loaded_module *module)
{
	const char *name = strrchr(module->path, '/');

	return module->elf && name && strncmp(name, "/ld-", 4) == 0;
}

static enum pi_step step_native(struct pi_process *process, const struct pi_mapping *mapping,
				uint64_t address, struct pi_walk *walk)
{
	const struct pi_native_site *site =
		pi_modules_site(process->modules, mapping->module, address - mapping->bias);

	if (!site || !pi_walk_add(walk, site->frame))
		return PI_STEP_NO_STACK;
	if (!site->rule)
		return is_loader(mapping->module) ? PI_STEP_END : step_without_rule(process, walk);
	walk->interrupted = site->signal_frame;
	return pi_cfi_step(site->rule, walk->stack, &walk->regs);
}

static enum pi_step step_generated(struct pi_process *process, const struct pi_symbol *symbol,
				   struct pi_walk *walk)
{
	struct pi_names *names = process->modules->names;
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE };

	if (symbol) {
		function.kind = PI_FUNCTION_JIT;
		function.name = pi_names_add_string(names, symbol->name, strlen(symbol->name));
	}
	struct pi_frame frame = { .function = pi_names_add_function(names, function) };
	if (!pi_walk_add(walk, pi_names_add_frame(names, frame)))
		return PI_STEP_NO_STACK;
	return step_without_rule(process, walk);
}

static enum pi_step step(struct pi_process *process, struct pi_walk *walk)
{
	uint64_t pc = walk->regs.r[PI_PC];
	/* A call may be the last instruction of its function. */
	uint64_t address = pc - !walk->interrupted;

	struct pi_hotspot *jvm = pi_process_hotspot_at(process, pc);
	if (jvm)
		return pi_hotspot_step(jvm, walk);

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

enum pi_stack_status pi_unwind(struct pi_process *process, const struct pi_regs *regs,
			       const struct pi_stack *stack, pi_frame_list *frames)
{
	struct pi_walk walk = { stack, *regs, true, frames };
	uint64_t steps = (stack->pieces[0].size + stack->pieces[1].size) / 8 + SPARE_STEPS;

	while (steps-- > 0) {
		uint64_t sp = walk.regs.r[PI_SP], pc = walk.regs.r[PI_PC];
		switch (step(process, &walk)) {
		case PI_STEP_OK:
			break;
		case PI_STEP_END:
			return PI_STACK_WHOLE;
		case PI_STEP_NO_STACK:
			return PI_STACK_TRUNCATED;
		case PI_STEP_FAILED:
			return PI_STACK_BROKEN;
		}
		/* Only a signal frame may lead to another stack. */
		if (!walk.interrupted && (walk.regs.r[PI_SP] < sp ||
					  (walk.regs.r[PI_SP] == sp && walk.regs.r[PI_PC] == pc)))
			break;
	}
	return PI_STACK_BROKEN;
}
