/*
 * Generates a loop, names it in /tmp/perf-PID.map as JIT compilers do, and spends its time there.
 * Prints the path of that file.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

/* Counts its argument down to zero, inside a frame with a frame pointer. */
#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
/* stp fp, lr, [sp, -16]!; mov fp, sp; 1: subs x0, x0, 1; b.ne 1b; ldp fp, lr, [sp], 16; ret */
static const uint32_t loop[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

int main(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));

	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	CHECK(map);
	fprintf(map, "%lx %zx script:count down\n", (unsigned long)code, sizeof(loop));
	CHECK(fclose(map) == 0);
	puts(path);

	while (cpu_ms() < 400)
		((void (*)(long))code)(1000000);
	return 0;
}
