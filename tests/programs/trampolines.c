/* trampolines FOLDER: calls its work through two pieces of generated code like Python's for perf,
 * and names them in a jitdump file. It moves the second. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

typedef void trampoline(void *argument, void *unused, void *unused_too, void *function);

/* sub rsp, 8; call rcx; add rsp, 8; ret */
static const uint8_t code[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3 };

struct record {
	uint32_t kind, size;
	uint64_t time, ids, vma, address, numbers[2];
	char rest[24];
};

FRAME void work(void)
{
	burn(300);
}

FRAME void evaluate(trampoline *inner)
{
	inner(NULL, NULL, NULL, work);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	uint8_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t start = (uintptr_t)page;
	const uint32_t header[10] = { 0x4A695444, 1, sizeof(header) };
	const struct record records[] = {
		{ 0, sizeof(*records), 0, 0, start, start, { sizeof(code), 1 }, "py::outer" },
		{ 0,
		  sizeof(*records),
		  0,
		  0,
		  start + 32,
		  start + 32,
		  { sizeof(code), 2 },
		  "py::inner" },
		{ 1,
		  sizeof(*records),
		  0,
		  0,
		  start + 64,
		  start + 32,
		  { start + 64, sizeof(code) },
		  "" },
	};
	char path[4096];

	CHECK(argc == 2 && page != MAP_FAILED);
	snprintf(path, sizeof(path), "%s/jit-%d.dump", argv[1], getpid());

	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	CHECK(write(fd, header, sizeof(header)) > 0 && write(fd, records, sizeof(records)) > 0);
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	memcpy(page + 64, code, sizeof(code));
	((trampoline *)page)(page + 64, NULL, NULL, evaluate);
	KEEP_FRAME();
	return 0;
}
