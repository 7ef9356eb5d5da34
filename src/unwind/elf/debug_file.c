#include "unwind/elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define DEBUG_FOLDER "/usr/lib/debug"

struct search {
	const char *build_id;
	uint32_t checksum; /* counts only where there is no build id */
	struct pi_elf_layout *debug;
};

/* The CRC-32 of zlib, which .gnu_debuglink uses. */
static bool has_checksum(struct pi_elf_layout *layout, uint32_t wanted)
{
	struct pi_elf_part whole = { .size = layout->file.size };
	uint32_t table[256];
	uint8_t bytes[16 << 10];
	uint32_t crc = UINT32_MAX;
	size_t count;

	for (uint32_t i = 0; i < PI_COUNT(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = (table[i] >> 1) ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	for (uint64_t at = 0;
	     (count = pi_elf_part_read(layout, &whole, at, bytes, 1, sizeof(bytes))); at += count)
		for (size_t i = 0; i < count; i++)
			crc = table[(crc ^ bytes[i]) & 0xff] ^ (crc >> 8);
	return ~crc == wanted;
}

static bool is_wanted(const struct search *search)
{
	const struct pi_elf_part *parts = search->debug->parts;

	/* A link may well name the stripped file itself. */
	if (parts[PI_ELF_SYMTAB].size == 0 && parts[PI_ELF_DEBUG_FRAME].size == 0 &&
	    parts[PI_ELF_DEBUG_INFO].size == 0)
		return false;
	if (search->build_id[0])
		return strcmp(search->build_id, search->debug->build_id) == 0;
	return has_checksum(search->debug, search->checksum);
}

__attribute__((format(printf, 2, 3))) static bool try_path(const struct search *search,
							   const char *format, ...)
{
	char path[PATH_MAX];
	struct pi_err ignored;
	struct stat st;
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	/* The program chooses this path, and merely opening a device can have effects. */
	if (length < 0 || length >= PATH_MAX || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return false;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return false;
	if (pi_paged_file_open(&search->debug->file, fd, &ignored) == 0 &&
	    pi_elf_layout_read(search->debug, &ignored) == 0 && is_wanted(search))
		return true;
	pi_elf_layout_clear(search->debug);
	return false;
}

bool pi_elf_debug_file_open(struct pi_elf_layout *stripped, const char *root, const char *path,
			    struct pi_elf_layout *debug)
{
	struct search search = { .build_id = stripped->build_id, .debug = debug };

	if (search.build_id[0] && try_path(&search, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
					   root, search.build_id, search.build_id + 2))
		return true;

	const struct pi_elf_part *link = &stripped->parts[PI_ELF_DEBUG_LINK];
	const char *name = pi_elf_part_string(stripped, link, 0);
	if (!name || strchr(name, '/') ||
	    !pi_elf_part_entry(stripped, link, strlen(name) / 4 + 1, &search.checksum, 4))
		return false;

	const char *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash + 1 - path) : 0;
	return try_path(&search, "%s%.*s%s", root, folder, path, name) ||
	       try_path(&search, "%s%.*s.debug/%s", root, folder, path, name) ||
	       try_path(&search, "%s" DEBUG_FOLDER "%.*s%s", root, folder, path, name);
}

bool pi_is_plumbing(const char *path)
{
	static const char *const starts[] = { "/libc.so", "/libc-2.", "/libpthread", "/ld-",
					      "/libpinspect" };
	const char *name = strrchr(path, '/');

	for (size_t i = 0; name && i < PI_COUNT(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return !name;
}
