#include "sys/program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/machine.h"
#include "base/util.h"

/* The kernel follows as many interpreters. */
#define MAX_SCRIPT_DEPTH 5

#define MAX_NOTES 16
#define GO_BUILD_ID 4

#define MAX_DYNAMIC_ENTRIES 64
#define LAUNCHER_LIBRARY "libjli.so"

union head {
	Elf64_Ehdr elf;
	char text[256];
};

static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
	uint64_t alignment = segment->p_align == 8 ? 8 : 4;
	uint64_t at = 0;

	for (int i = 0; i < MAX_NOTES && at < segment->p_filesz; i++) {
		struct {
			Elf64_Nhdr header;
			char owner[4];
		} note;
		if (pread(fd, &note, sizeof(note), (off_t)(segment->p_offset + at)) != sizeof(note))
			break;
		if (note.header.n_type == GO_BUILD_ID && memcmp(note.owner, "Go", 3) == 0)
			return true;
		at = PI_ALIGN_UP(at + sizeof(note.header) + note.header.n_namesz, alignment);
		at = PI_ALIGN_UP(at + note.header.n_descsz, alignment);
	}
	return false;
}

static bool read_segment(int fd, const Elf64_Ehdr *header, unsigned index, Elf64_Phdr *segment)
{
	return pread(fd, segment, sizeof(*segment),
		     (off_t)(header->e_phoff + index * sizeof(*segment))) == sizeof(*segment);
}

static enum pi_program_kind kind_of_elf(int fd, const Elf64_Ehdr *header)
{
	bool has_loader = false, is_go = false;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != PI_MACHINE)
		return PI_PROGRAM_FOREIGN;
	for (unsigned i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr segment;
		char loader[256] = "";
		if (!read_segment(fd, header, i, &segment))
			return PI_PROGRAM_UNKNOWN;
		is_go |= segment.p_type == PT_NOTE && has_go_note(fd, &segment);
		if (segment.p_type != PT_INTERP)
			continue;
		if (pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) < 0)
			return PI_PROGRAM_UNKNOWN;
		if (strstr(loader, "ld-musl"))
			return PI_PROGRAM_FOREIGN;
		has_loader = true;
	}
	if (!has_loader)
		return PI_PROGRAM_STATIC;
	return is_go ? PI_PROGRAM_GO : PI_PROGRAM_DYNAMIC;
}

static bool changes_identity(const struct stat *file)
{
	return ((file->st_mode & S_ISUID) && file->st_uid != getuid()) ||
	       ((file->st_mode & S_ISGID) && file->st_gid != getgid());
}

/* Opening a device or a FIFO can have effects, so those give -1. */
static int open_program(int dirfd, const char *path, struct stat *file, union head *head)
{
	if (fstatat(dirfd, path, file, AT_EMPTY_PATH) < 0 || !S_ISREG(file->st_mode))
		return -1;

	int fd = *path ? openat(dirfd, path, O_RDONLY | O_CLOEXEC)
		       : fcntl(dirfd, F_DUPFD_CLOEXEC, 0);
	memset(head, 0, sizeof(*head));
	if (fd >= 0 && pread(fd, head, sizeof(*head) - 1, 0) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

enum pi_program_kind pi_program_kind(int dirfd, const char *path)
{
	union head head;

	for (int depth = 0; depth < MAX_SCRIPT_DEPTH; depth++) {
		struct stat file;
		PI_CLEANUP(pi_close) int fd = open_program(dirfd, path, &file, &head);
		if (fd < 0)
			break;
		if (memcmp(head.text, ELFMAG, SELFMAG) == 0)
			return changes_identity(&file) ? PI_PROGRAM_PRIVILEGED
						       : kind_of_elf(fd, &head.elf);
		if (strncmp(head.text, "#!", 2) != 0)
			break;
		char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		path = interpreter;
		dirfd = AT_FDCWD;
	}
	return PI_PROGRAM_UNKNOWN;
}

/* The first of that type, and of the loaded ones the first that holds the address. */
static bool find_segment(int fd, const Elf64_Ehdr *header, uint32_t type, uint64_t address,
			 Elf64_Phdr *segment)
{
	for (unsigned i = 0; i < header->e_phnum && read_segment(fd, header, i, segment); i++)
		if (segment->p_type == type &&
		    (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
			return true;
	return false;
}

static bool needs_libjli(int fd, const Elf64_Ehdr *header)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES] = { 0 };
	Elf64_Phdr segment;
	uint64_t strings = 0;

	if (!find_segment(fd, header, PT_DYNAMIC, 0, &segment) ||
	    pread(fd, entries, PI_MIN(sizeof(entries), segment.p_filesz), (off_t)segment.p_offset) <
		    0)
		return false;
	for (size_t i = 0; i < PI_COUNT(entries); i++)
		strings = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : strings;
	if (!find_segment(fd, header, PT_LOAD, strings, &segment))
		return false;
	strings += segment.p_offset - segment.p_vaddr;
	for (size_t i = 0; i < PI_COUNT(entries); i++) {
		char name[sizeof(LAUNCHER_LIBRARY)];
		if (entries[i].d_tag == DT_NEEDED &&
		    pread(fd, name, sizeof(name), (off_t)(strings + entries[i].d_un.d_val)) ==
			    sizeof(name) &&
		    memcmp(name, LAUNCHER_LIBRARY, sizeof(name)) == 0)
			return true;
	}
	return false;
}

bool pi_program_is_java_launcher(int dirfd, const char *path)
{
	struct stat file;
	union head head;
	PI_CLEANUP(pi_close) int fd = open_program(dirfd, path, &file, &head);

	return fd >= 0 && memcmp(head.text, ELFMAG, SELFMAG) == 0 &&
	       kind_of_elf(fd, &head.elf) == PI_PROGRAM_DYNAMIC && needs_libjli(fd, &head.elf);
}

bool pi_program_find(const char *name, char path[PATH_MAX])
{
	const char *folders = strchr(name, '/') ? "" : getenv("PATH");
	size_t name_size = strlen(name) + 1;

	if (!folders)
		folders = "/bin:/usr/bin";
	for (size_t length;; folders += length + 1) {
		struct stat file;
		length = strcspn(folders, ":");
		if (length + 1 + name_size <= PATH_MAX) {
			char *end = mempcpy(path, folders, length);
			if (length > 0)
				*end++ = '/';
			memcpy(end, name, name_size);
			if (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
			    access(path, X_OK) == 0)
				return true;
		}
		if (!folders[length])
			return false;
	}
}
