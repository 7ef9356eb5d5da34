/*
 * Unwinds this program's own stack after every single instruction, and compares with glibc's
 * backtrace(). That meets each step of prologues, epilogues, the PLT and lazy binding.
 */
#include "elf_files.h"

#if defined(__x86_64__)

#include <execinfo.h>
#include <link.h>
#include <search.h>
#include <signal.h>
#include <ucontext.h>

#include "unwind/dwarf/cfi.h"

#define MAX_FRAMES 64
#define TRAP_FLAG 0x100

static struct module {
	uint64_t bias, start, end;
	struct pi_elf *elf;
} modules[32];
static size_t module_count;
static struct pi_arena arena;
static uint64_t stack_top;
static volatile sig_atomic_t stepping;
static int steps, disagreements;

static int add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
	const char *path = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";

	(void)size;
	(void)unused;
	for (const Elf64_Phdr *segment = info->dlpi_phdr;
	     path[0] == '/' && segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		uint64_t start = info->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			modules[module_count++] =
				(struct module){ info->dlpi_addr, start, start + segment->p_memsz,
						 open_elf(path) };
	}
	return 0;
}

static const struct pi_cfi_rule *rule_at(uint64_t pc, struct pi_cfi_range *range)
{
	for (size_t i = 0; i < module_count; i++)
		if (pc >= modules[i].start && pc < modules[i].end)
			return pi_cfi_find(modules[i].elf, pc - modules[i].bias, &arena, range);
	return NULL;
}

/* Gives the number of callers, or 0 if it does not reach the first frame. */
static int walk(const ucontext_t *context, uint64_t *callers)
{
	static const int order[PI_REGS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					    REG_RBP, REG_RSP, REG_R8,  REG_R9,	REG_R10, REG_R11,
					    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	struct pi_regs regs = { .known = (1 << PI_REGS) - 1 };
	struct pi_cfi_range range = { .signal_frame = true };

	for (int i = 0; i < PI_REGS; i++)
		regs.r[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];

	/* Without the red zone, as the kernel copies it. */
	uint64_t sp = regs.r[PI_SP];
	struct pi_stack stack = { .pieces = { { sp, stack_top - sp, (const uint8_t *)sp } } };
	for (int count = 0; count < MAX_FRAMES; count++) {
		const struct pi_cfi_rule *rule =
			rule_at(regs.r[PI_PC] - !range.signal_frame, &range);
		enum pi_step result = rule ? pi_cfi_step(rule, &stack, &regs) : PI_STEP_FAILED;
		if (result != PI_STEP_OK)
			return result == PI_STEP_END ? count : 0;
		callers[count] = regs.r[PI_PC];
	}
	return 0;
}

static bool agrees(const ucontext_t *context, void *const *truth, int truth_count)
{
	uint64_t callers[MAX_FRAMES];
	int count = walk(context, callers);

	return count > 3 && count < truth_count &&
	       memcmp(callers, truth + truth_count - count, (size_t)count * sizeof(*callers)) == 0;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;
	ucontext_t here;
	void *truth[MAX_FRAMES];

	(void)number;
	(void)info;
	interrupted->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	if (!stepping)
		return;
	interrupted->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;

	int count = backtrace(truth, MAX_FRAMES);
	getcontext(&here);
	steps++;
	disagreements += !agrees(interrupted, truth, count) + !agrees(&here, truth, count);
}

static int compare(const void *a, const void *b)
{
	return *(const volatile char *)a - *(const volatile char *)b;
}

/* Its variable size makes the CFA depend on the frame pointer, which its callees must restore. */
__attribute__((noinline, no_sanitize("address", "undefined"))) static bool search(size_t count)
{
	char letters[count];

	for (size_t i = 0; i < count; i++)
		letters[i] = (char)('a' + i);
	/* This is the first call of lfind(), so the dynamic linker runs too. */
	return lfind("e", letters, &count, 1, compare) != NULL;
}

static void every_instruction_unwinds_as_backtrace_does(void **state)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	volatile size_t count = 9;
	void *first;

	(void)state;
	/* Its first call loads a library, which a signal handler must not. */
	backtrace(&first, 1);
	dl_iterate_phdr(add_module, NULL);
	assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
	stepping = true;
	raise(SIGTRAP);
	bool found = search(count);
	stepping = false;

	assert_true(found);
	assert_true(steps > 100);
	assert_int_equal(disagreements, 0);
	for (size_t i = 0; i < module_count; i++)
		pi_elf_free(modules[i].elf);
	pi_arena_clear(&arena);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_unwinds_as_backtrace_does),
	};

	/* The arguments lie above the first frame. */
	stack_top = (uint64_t)(arguments + count);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void stepping_needs_the_trap_flag_of_x86_64(void **state)
{
	(void)state;
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stepping_needs_the_trap_flag_of_x86_64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
