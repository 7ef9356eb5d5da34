#include "unwind/first_frames.h"

#include "unwind/calls.h"

#define START_SIZE 64
#define SMALL_FRAME 64

/* The only code of glibc's loader that has no rule is where a process starts. */
static bool is_loader(const struct pi_loaded_module *module)
{
	const char *name = strrchr(module->path, '/');

	return name && strncmp(name, "/ld-", 4) == 0 && strncmp(name, "/ld-musl", 8) != 0;
}

/* No rule covers _start with musl, or with an old glibc such as that of JDK 8's launcher. */
static bool is_start(const struct pi_elf *elf, uint64_t address)
{
	return pi_elf_entry(elf) && address - pi_elf_entry(elf) < START_SIZE;
}

static bool is_clone(struct pi_elf *elf, uint64_t return_address)
{
	uint8_t code[PI_THREAD_EXIT_SIZE];

	return pi_elf_read(elf, return_address, code, sizeof(code)) && pi_is_thread_exit(code);
}

/* Creator and new thread share the code after the system call, so no rule can describe it. */
static bool was_just_cloned(struct pi_elf *elf, uint64_t address, const struct pi_walk *walk)
{
	uint8_t before[PI_CLONE_CALL_SIZE];

	return walk->interrupted &&
	       pi_elf_read(elf, address - sizeof(before), before, sizeof(before)) &&
	       pi_is_new_thread(before, &walk->regs);
}

/* These functions leave the frame pointer as they found it. From mcall on, no goroutine is
 * running. */
static bool is_go_start(struct pi_elf *elf, uint64_t address)
{
	static const char *const names[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					     "runtime.mcall" };
	struct pi_symbol symbol;

	if (!pi_elf_function_at(elf, address, &symbol))
		return false;
	for (size_t i = 0; i < PI_COUNT(names); i++) {
		size_t length = strlen(names[i]);
		if (strncmp(symbol.name, names[i], length) == 0 &&
		    (!symbol.name[length] || strcmp(symbol.name + length, ".abi0") == 0))
			return true;
	}
	return false;
}

bool pi_is_first_frame(const struct pi_mapping *mapping, uint64_t address,
		       const struct pi_walk *walk)
{
	struct pi_elf *elf = mapping->module->elf;
	bool no_frame_pointer = walk->regs.r[PI_FP] == 0;

	if (!elf)
		return false;
	address -= mapping->bias;
	/* Go keeps frame pointers, so their end marks the first frame even in a stripped file. */
	if (pi_elf_is_go(elf))
		return (no_frame_pointer && !walk->interrupted) || is_go_start(elf, address);
	/* Old libraries have an entry point too, at other code. _start and clone clear the frame
	 * pointer. */
	return is_loader(mapping->module) || was_just_cloned(elf, address, walk) ||
	       (no_frame_pointer && (is_start(elf, address) || is_clone(elf, address + 1)));
}

bool pi_step_to_first_frame(struct pi_process *process, struct pi_walk *walk)
{
	uint64_t sp = walk->regs.r[PI_SP], pc;

	for (uint64_t at = sp; at - sp < SMALL_FRAME && pi_stack_word(walk->stack, at, &pc);
	     at += 8) {
		const struct pi_mapping *mapping = pi_process_mapping_at(process, pc - 1);
		struct pi_elf *elf = mapping && mapping->module ? mapping->module->elf : NULL;
		uint8_t before[PI_LONGEST_CALL];
		if (!elf ||
		    !pi_elf_read(elf, pc - mapping->bias - sizeof(before), before,
				 sizeof(before)) ||
		    !pi_follows_call(before + sizeof(before)))
			continue;
		if (!is_start(elf, pc - mapping->bias) && !is_clone(elf, pc - mapping->bias))
			return false;
		pi_walk_return(walk, pc, at + 8, 0);
		return true;
	}
	return false;
}
