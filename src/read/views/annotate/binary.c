#include "read/views/annotate/binary.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "read/views/annotate/files.h"
#include "unwind/dwarf/cfi.h"
#include "unwind/elf/debug_file.h"

#define LARGEST_FUNCTION ((uint64_t)16 << 20)
#define LONGEST_INSTRUCTION 15

/* Our own vDSO is the recorded one if the build ids agree. */
static int open_vdso(struct pi_err *err)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size = image ? image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr) : 0;
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd >= 0 && image && write(fd, image, size) == (ssize_t)size)
		return fd;
	pi_close(fd);
	return pi_fail(err, EIO, "[vdso] cannot be read");
}

static int verify(const struct pi_binary *binary, const struct pi_binary_identity *identity,
		  struct pi_err *err)
{
	const char *found = binary->own.build_id;

	if (*identity->build_id && strcmp(found, identity->build_id) != 0)
		return pi_fail(err, ESTALE,
			       "%s has changed: its build id is %s, and the recorded one is %s",
			       identity->path, *found ? found : "missing", identity->build_id);
	if (!*identity->build_id && (*found || binary->modified_ns > identity->recorded_ns))
		return pi_fail(err, ESTALE, "%s may have changed: %s", identity->path,
			       *found ? "the recording has no build id to compare with its own"
				      : "it has no build id, and is newer than the recording");
	return 0;
}

static int open_file(struct pi_binary *binary, const struct pi_binary_identity *identity,
		     struct pi_err *err)
{
	const char *path = identity->path;
	int fd = strcmp(path, "[vdso]") == 0 ? open_vdso(err)
					     : pi_open_regular(path, &binary->modified_ns, err);

	if (fd < 0)
		return fd;

	int rc = pi_paged_file_open(&binary->own.file, fd, err);
	if (rc == 0)
		rc = pi_elf_layout_read(&binary->own, err);
	if (rc < 0)
		return pi_wrap(err, rc, "%s", path);
	rc = verify(binary, identity, err);
	return rc < 0 ? rc
		      : pi_elf_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), "", path, &binary->elf, err);
}

struct pi_binary *pi_binary_open(const struct pi_binary_identity *identity)
{
	struct pi_binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return NULL;
	binary->own.file.fd = binary->debug.file.fd = -1;
	if (open_file(binary, identity, &binary->problem) < 0)
		return binary;
	if (pi_elf_debug_file_open(&binary->own, "", identity->path, &binary->debug))
		binary->source = pi_source_open(binary->debug.file.fd, &binary->problem);
	if (!binary->source)
		binary->source = pi_source_open(binary->own.file.fd, &binary->problem);
	return binary;
}

void pi_binary_free(struct pi_binary *binary)
{
	if (!binary)
		return;
	pi_source_free(binary->source);
	pi_elf_free(binary->elf);
	pi_elf_layout_clear(&binary->own);
	pi_elf_layout_clear(&binary->debug);
	free(binary);
}

/* 0 if nothing in the file says. */
static uint64_t function_size(struct pi_elf *elf, uint64_t address)
{
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;
	struct pi_symbol symbol;

	if (pi_elf_function_at(elf, address, &symbol) && symbol.address == address)
		return symbol.size;

	bool found = pi_cfi_find(elf, address, &arena, &range) != NULL;
	pi_arena_clear(&arena);
	return found ? range.end - address : 0;
}

struct pi_record_bytes pi_binary_code(struct pi_binary *binary, uint64_t address, uint64_t last)
{
	struct pi_elf_part rest = pi_elf_layout_part_at(&binary->own, address);
	uint64_t size = function_size(binary->elf, address);

	if (size <= last)
		size = last + LONGEST_INSTRUCTION;
	size = PI_MIN(size, PI_MIN(rest.size, LARGEST_FUNCTION));

	const uint8_t *bytes = pi_paged_file_view(&binary->own.file, rest.offset, size);
	return (struct pi_record_bytes){ bytes, bytes ? (uint32_t)size : 0 };
}
