/*
 * capture_replay FILE COMMAND...: makes a fixture of tests/unit/unwind/replay.h from a JVM that
 * prints a thread's id. The thread is stepped now and then, so that samples fall on every
 * instruction of prologues, epilogues and stubs. The linker's --wrap shows what unwinding reads.
 */
#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "../unit/unwind/replay.h"
#include "unwind/hotspot/callers.h"

#define STOPS 150
#define STEPS_A_STOP 120
#define STACK_SIZE 4096
#define MOST_SAMPLES 1200
/* The interpreter alone would fill the fixture. */
#define MOST_INTERPRETED 300

struct sample {
	struct replay_sample head;
	uint8_t stack[STACK_SIZE];
	char text[REPLAY_TEXT];
};

static PI_VECTOR(struct sample) samples;
static PI_VECTOR(struct replay_symbol) symbols;
static struct pi_map pages, seen_pcs;
static uint64_t libjvm_bias;
static bool logs;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
typeof(pi_memory_read) __real_pi_memory_read;
typeof(pi_memory_number) __real_pi_memory_number;
typeof(pi_memory_string) __real_pi_memory_string;
typeof(pi_memory_gather) __real_pi_memory_gather;
typeof(pi_elf_find_symbol) __real_pi_elf_find_symbol;

static void log_range(struct pi_memory *memory, uint64_t address, size_t size)
{
	for (size_t part; logs && size > 0; address += part, size -= part) {
		uint64_t offset = address % REPLAY_PAGE;
		uint8_t bytes[REPLAY_PAGE];
		part = PI_MIN(size, REPLAY_PAGE - offset);
		if (!__real_pi_memory_gather(memory, &(struct iovec){ (void *)address, part }, 1,
					     bytes, part))
			return;

		struct pi_map_slot *slot = pi_map_put(&pages, address - offset);
		struct replay_page *page = slot->pointer =
			slot->pointer ?: calloc(1, sizeof(*page));
		page->address = address - offset;
		memcpy(page->bytes + offset, bytes, part);
	}
}

bool __wrap_pi_memory_read(struct pi_memory *memory, uint64_t address, void *to, size_t size)
{
	log_range(memory, address, size);
	return __real_pi_memory_read(memory, address, to, size);
}

uint64_t __wrap_pi_memory_number(struct pi_memory *memory, uint64_t address, size_t size)
{
	log_range(memory, address, size);
	return __real_pi_memory_number(memory, address, size);
}

void __wrap_pi_memory_string(struct pi_memory *memory, uint64_t address, char *to, size_t size)
{
	__real_pi_memory_string(memory, address, to, size);
	log_range(memory, address, strlen(to) + 1);
}

size_t __wrap_pi_memory_gather(struct pi_memory *memory, const struct iovec *ranges, size_t count,
			       void *to, size_t size)
{
	for (size_t i = 0; i < count; i++)
		log_range(memory, (uintptr_t)ranges[i].iov_base, ranges[i].iov_len);
	return __real_pi_memory_gather(memory, ranges, count, to, size);
}

bool __wrap_pi_elf_find_symbol(struct pi_elf *elf, const char *name, struct pi_symbol *symbol)
{
	if (!__real_pi_elf_find_symbol(elf, name, symbol))
		return false;

	struct replay_symbol kept = { libjvm_bias + symbol->address, "" };
	snprintf(kept.name, sizeof(kept.name), "%s", name);
	return !logs || pi_vector_push(&symbols, kept);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Resumes the thread until it stops for us. The JVM's own signals are passed on. */
static void resume(pid_t tid, enum __ptrace_request request)
{
	int status;

	ptrace(request, tid, 0, 0);
	while (waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status) &&
	       WSTOPSIG(status) != SIGTRAP)
		ptrace(PTRACE_SINGLESTEP, tid, 0, (long)WSTOPSIG(status));
}

static struct pi_regs registers_of(pid_t tid)
{
	struct pi_regs regs = { .known = (UINT64_C(1) << PI_REGS) - 1 };
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }) < 0)
		err(1, "ptrace");
#if defined(__x86_64__)
	const uint64_t in_order[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
				      r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip };
	memcpy(regs.r, in_order, sizeof(regs.r));
#else
	memcpy(regs.r, &r, sizeof(regs.r));
#endif
	return regs;
}

static void take_sample(struct pi_process *process, pid_t tid)
{
	struct pi_regs regs = registers_of(tid);
	uint64_t pc = regs.r[PI_PC];

	if (!pi_process_is_runtime_code(process, pc) || pi_map_find(&seen_pcs, pc) ||
	    !pi_map_put(&seen_pcs, pc) || !pi_vector_extend(&samples, samples.count + 1))
		return;

	struct sample *sample = &samples.items[samples.count - 1];
	sample->head.regs = regs;
	sample->head.stack_size = (uint32_t)pi_memory_gather(
		&process->memory, &(struct iovec){ (void *)regs.r[PI_SP], STACK_SIZE }, 1,
		sample->stack, STACK_SIZE);
}

/* Leaves the thread stopped. */
static void take_samples(struct pi_process *process, pid_t tid)
{
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0)
		err(1, "ptrace");
	for (unsigned stop = 0; stop < STOPS; stop++) {
		if (stop > 0)
			ptrace(PTRACE_CONT, tid, 0, 0);
		/* The first stops are close together, since the first tiers do not last. */
		usleep(stop * stop);
		resume(tid, PTRACE_INTERRUPT);
		for (int step = 0; step < STEPS_A_STOP; step++) {
			take_sample(process, tid);
			resume(tid, PTRACE_SINGLESTEP);
		}
	}
}

static struct pi_unwound unwind(struct pi_process *process, const struct sample *sample,
				char text[REPLAY_TEXT])
{
	struct pi_stack stack = { .pieces = { { sample->head.regs.r[PI_SP], sample->head.stack_size,
						sample->stack } } };
	pi_frame_list frames = { 0 };
	struct pi_unwound unwound = pi_unwind(process, &sample->head.regs, &stack, &frames);

	replay_text(process->modules->names, &frames, text);
	free(frames.items);
	return unwound;
}

/* Keeps the samples that are in the program's loop, evenly over the run. */
static void choose_samples(struct pi_process *process)
{
	size_t kept = 0, interpreted = 0;

	for (size_t i = 0; i < samples.count; i++) {
		struct sample *sample = &samples.items[i];
		unwind(process, sample, sample->text);
		/* The JVM itself calls the stub that flushes the instruction cache. */
		if (!strstr(sample->text, "PrintStream") && !strstr(sample->text, "flush_icache") &&
		    (!pi_in_interpreter(pi_hotspot_of(process), sample->head.regs.r[PI_PC]) ||
		     interpreted++ < MOST_INTERPRETED))
			samples.items[kept++] = *sample;
	}
	samples.count = PI_MIN(kept, MOST_SAMPLES);
	for (size_t i = 0; i < samples.count; i++)
		samples.items[i] = samples.items[i * kept / samples.count];
}

static void write_fixture(const char *path)
{
	gzFile file = gzopen(path, "wb9");

	gzwrite(file, &(struct replay_head){ symbols.count, pages.count, samples.count },
		sizeof(struct replay_head));
	gzfwrite(symbols.items, sizeof(*symbols.items), symbols.count, file);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&pages, slot));)
		gzwrite(file, slot->pointer, sizeof(struct replay_page));
	for (const struct sample *sample = samples.items; sample < samples.items + samples.count;
	     sample++) {
		gzwrite(file, &sample->head, sizeof(sample->head));
		gzwrite(file, sample->stack, sample->head.stack_size);
		gzwrite(file, sample->text, sample->head.text_size);
	}
	if (gzclose(file) != Z_OK)
		errx(1, "cannot write %s", path);
}

static pid_t start(char **command, pid_t *tid)
{
	char line[32] = "";
	int output[2];

	if (pipe(output) < 0)
		err(1, "pipe");
	pid_t pid = fork();
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(output[1], STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	close(output[1]);
	if (read(output[0], line, sizeof(line) - 1) <= 0)
		errx(1, "the command printed no thread's id");
	*tid = (pid_t)strtol(line, NULL, 10);
	return pid;
}

int main(int argc, char **argv)
{
	struct pi_modules modules = { .names = pi_names_new() };
	pid_t tid, pid = argc > 2 ? start(argv + 2, &tid) : 0;
	struct pi_process *live = pi_process_new(pid, &modules),
			  *bare = pi_process_new(pid, &modules);

	if (!pid)
		errx(2, "usage: capture_replay FILE COMMAND...");
	pi_process_read_maps(live, true);
	pi_process_begin_round(live, 1);
	pi_process_find_runtime(live);
	take_samples(live, tid);
	kill(pid, SIGSTOP);
	pi_process_begin_round(live, 2);
	choose_samples(live);

	const struct pi_mapping *libjvm = pi_process_find_module(live, "/libjvm.so");
	libjvm_bias = libjvm->bias;
	logs = true;
	if (!replay_open_jvm(bare, libjvm->module->elf, libjvm->bias))
		errx(1, "the JVM cannot be read");
	for (struct sample *sample = samples.items; sample < samples.items + samples.count;
	     sample++) {
		char text[REPLAY_TEXT];
		struct pi_unwound unwound = unwind(bare, sample, text);
		if (strcmp(text, sample->text) != 0)
			errx(1, "without native frames, %s became %s", sample->text, text);
		sample->head.stack_size =
			PI_MIN(sample->head.stack_size,
			       unwound.last.r[PI_SP] - sample->head.regs.r[PI_SP]);
		sample->head.text_size = (uint32_t)strlen(text) + 1;
	}
	write_fixture(argv[1]);
	return 0;
}
