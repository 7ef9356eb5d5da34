#include "target/unwind/walk.h"

#include "target/hotspot/hotspot.h"
#include "target/unwind/calls.h"
#include "target/unwind/cfi_cpu.h"
#include "target/unwind/resting.h"

/* Frames that take no stack, on top of the one a word that a stack can hold. */
#define SPARE_STEPS 16

/* A frame pointer further above the stack pointer than this is some other value. */
#define LARGEST_FRAME (1 << 20)

/* How far below a frame its callee keeps the return address: interpreted locals lie between. */
#define RETURN_SLOT_REACH 4096

#define START_SIZE 64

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

/* The only code of glibc's and musl's loaders that has no rule is where a process starts. */
static bool is_loader(const struct pi_loaded_module *module)
{
	const char *name = strrchr(module->path, '/');

	return module->elf && name && strncmp(name, "/ld-", 4) == 0;
}

/* Programs that were linked with an old glibc, such as JDK 8's launcher, have no rule in _start. */
static bool is_start(const struct pi_mapping *mapping, uint64_t address, const struct pi_walk *walk)
{
	uint64_t entry = mapping->module->elf ? pi_elf_entry(mapping->module->elf) : 0;

	/* Old libraries have an entry too, at other code. _start clears the frame pointer. */
	return entry && address - mapping->bias - entry < START_SIZE && walk->regs.r[PI_FP] == 0;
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
	if (!site || !pi_walk_add(walk, site->frame))
		return PI_STEP_NO_STACK;
	if (!site->rule)
		return is_loader(mapping->module) || is_start(mapping, address, walk)
			       ? PI_STEP_END
			       : step_without_rule(process, walk);
	if (!pi_walk_knows_fp(walk) && pi_cfi_needs_fp(site->rule) &&
	    !pi_find_frame_pointer(process, mapping, walk))
		return PI_STEP_NO_STACK;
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
	if (symbol)
		frame.position =
			(uint32_t)(walk->regs.r[PI_PC] - !walk->interrupted - symbol->address);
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

static enum pi_stack_status walk_up(struct pi_process *process, struct pi_walk *walk, uint64_t *sp,
				    uint64_t *pc)
{
	const struct pi_stack_piece *pieces = walk->stack->pieces;
	const uint64_t *r = walk->regs.r;

	for (uint64_t steps = (pieces[0].size + pieces[1].size) / 8 + SPARE_STEPS; steps > 0;
	     steps--) {
		*sp = r[PI_SP];
		*pc = r[PI_PC];
		switch (step(process, walk)) {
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
		if (!walk->interrupted && (r[PI_SP] < *sp || (r[PI_SP] == *sp && r[PI_PC] == *pc)))
			break;
	}
	return PI_STACK_BROKEN;
}

struct pi_unwound pi_unwind(struct pi_process *process, const struct pi_regs *regs,
			    const struct pi_stack *stack, pi_frame_list *frames)
{
	struct pi_walk walk = { stack, *regs, true, frames };
	struct pi_unwound result;

	result.status = walk_up(process, &walk, &result.last_sp, &result.last_pc);
	return result;
}

bool pi_unwound_goes_on_in(const struct pi_unwound *unwound, const struct pi_stack *stack,
			   const struct pi_stack *other)
{
	uint64_t word;

	for (uint64_t slot = unwound->last_sp - 8;
	     unwound->last_sp - slot <= RETURN_SLOT_REACH && pi_stack_word(stack, slot, &word);
	     slot -= 8)
		if (word == unwound->last_pc)
			return pi_stack_word(other, slot, &word) && word == unwound->last_pc;
	return false;
}
