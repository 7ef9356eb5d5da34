/* Spends its time in frames that are hard to leave on aarch64. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "../programs/work.h"

static volatile sig_atomic_t handled;

FRAME void handler(int number)
{
	(void)number;
	burn(100);
	handled = 1;
}

/* Only the link register, and so only the signal frame, knows who called it. */
FRAME void leaf(void)
{
	while (!handled)
		;
}

FRAME void call_leaf(void)
{
	CHECK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 50000 }, NULL) ==
	      0);
	leaf();
	KEEP_FRAME();
}

static void signal_in_leaf(void)
{
	CHECK(signal(SIGVTALRM, handler) != SIG_ERR);
	call_leaf();
}

/* The vDSO's trampoline, with the rule that it had before Linux 5.8, which skips a frame. */
void old_trampoline(void);
__asm__(".text\n"
	".cfi_startproc\n"
	".cfi_signal_frame\n"
	".cfi_def_cfa x29, 0\n"
	".cfi_offset x29, 0\n"
	".cfi_offset x30, 8\n"
	"	nop\n"
	".type old_trampoline, %function\n"
	"old_trampoline:\n"
	"	mov x8, 139\n"
	"	svc 0\n"
	".size old_trampoline, 8\n"
	".cfi_endproc\n");

static void signal_with_old_trampoline(void)
{
	const unsigned long has_restorer = 0x04000000;
	const struct {
		void (*handler)(int);
		unsigned long flags;
		void (*restorer)(void);
		uint64_t mask;
	} action = { handler, has_restorer, old_trampoline, 0 };

	CHECK(syscall(SYS_rt_sigaction, SIGVTALRM, &action, NULL, sizeof(action.mask)) == 0);
	call_leaf();
}

/*
 * It signs its return address, and its frame is larger than the frame record. It counts down before
 * and after its call, so the link register is first right and then stale.
 */
__attribute__((visibility("hidden"))) extern const char template[], template_end[];
__asm__(".section .rodata\n"
	".balign 4\n"
	"template:\n"
	"	paciasp\n"
	"	stp x29, x30, [sp, -64]!\n"
	"	mov x29, sp\n"
	"	str x19, [sp, 16]\n"
	"	mov x19, x1\n"
	"1:	subs x1, x1, 1\n"
	"	b.ne 1b\n"
	"	blr x0\n"
	"2:	subs x19, x19, 1\n"
	"	b.ne 2b\n"
	"	ldr x19, [sp, 16]\n"
	"	ldp x29, x30, [sp], 64\n"
	"	autiasp\n"
	"	ret\n"
	"template_end:\n"
	".text\n");

FRAME void called_back(void)
{
	compute(50000);
}

FRAME void run_generated(void)
{
	size_t size = (size_t)(template_end - template);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	memcpy(code, template, size);
	__builtin___clear_cache(code, code + size);

	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	CHECK(map);
	fprintf(map, "%lx %zx generated\n", (unsigned long)code, size);
	CHECK(fclose(map) == 0);

	while (cpu_ms() < 200)
		((void (*)(void (*)(void), long))code)(called_back, 100000);
}

/* No path leads to this library, so its names are only in our memory. */
FRAME void run_pathless(void)
{
	int file = open("/pinspect/programs/libplugin_a.so", O_RDONLY);
	int copy = memfd_create("plugin", 0);
	CHECK(file >= 0 && copy >= 0 && sendfile(copy, file, NULL, 1 << 30) > 0);

	char path[64];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	void *library = dlopen(path, RTLD_NOW);
	CHECK(library && close(copy) == 0);
	uint64_t (*plugin)(uint64_t) = (uint64_t(*)(uint64_t))dlsym(library, "plugin_a");
	CHECK(plugin);

	double start = cpu_ms();
	while (cpu_ms() - start < 300)
		plugin(1);
	print_truth("run_pathless", cpu_ms() - start);
	/* The emulated recorder may still be busy with its first files, and must find us alive. */
	usleep(700000);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "signal-in-leaf", signal_in_leaf },
		{ "old-trampoline", signal_with_old_trampoline },
		{ "generated", run_generated },
		{ "pathless", run_pathless },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
