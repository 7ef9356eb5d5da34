/* elf_files.h: the files that the tests of symbols and of unwinding read. */
#ifndef PI_TEST_ELF_FILES_H
#define PI_TEST_ELF_FILES_H

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

#include "../scratch.h"
#include "unwind/elf/elf.h"

/* Builds samples/symbols.c as the file "sample". */
static inline void build_sample(const char *options)
{
	shell("cc -O1 -fPIC -Wl,--build-id %s -o sample '%s/unit/unwind/samples/symbols.c'",
	      options, PI_TEST_SOURCES);
}

static inline struct pi_elf *open_below(const char *root, const char *path)
{
	struct pi_elf *elf = NULL;
	struct pi_err err;

	if (pi_elf_open(open(path, O_RDONLY), root, path, &elf, &err) < 0)
		fail_msg("%s", err.msg);
	return elf;
}

static inline struct pi_elf *open_elf(const char *path)
{
	return open_below("", path);
}

static inline uint64_t address_of(struct pi_elf *elf, const char *name)
{
	struct pi_symbol symbol = { 0 };

	if (!pi_elf_find_symbol(elf, name, &symbol))
		fail_msg("no symbol %s", name);
	return symbol.address;
}

static inline void drop_section_headers(const char *path)
{
	/* e_shoff is the 8 bytes at 40. */
	shell("dd if=/dev/zero of=%s bs=1 seek=40 count=8 conv=notrunc status=none", path);
}

static inline const char *libc_path(void)
{
	Dl_info info;

	assert_true(dladdr(gnu_get_libc_version(), &info));
	return info.dli_fname;
}

#endif
