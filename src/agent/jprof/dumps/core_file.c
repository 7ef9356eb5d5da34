/* The layout of a core file, as in the kernel's fs/binfmt_elf.c. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "agent/jprof/dumps/core.h"
#include "sys/maps.h"

/* Only what is used of these gets memory. */
#define PATHS_SIZE (32u << 20)
#define MOST_AREAS (PN_XNUM - 2)
#define COPY_SIZE (1u << 20)

extern const Elf64_Ehdr __ehdr_start;

struct core {
	_Alignas(8) char buffer[COPY_SIZE];
	int fd, proc_dir, memory, rc;
	uint64_t at, page;
	size_t count;
	struct pi_mapping_info areas[MOST_AREAS];
	char paths[PATHS_SIZE];
};

/* After a failure, nothing more is written. */
static void put(struct core *core, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size && core->rc == 0;) {
		ssize_t wrote = pwrite(core->fd, (const char *)bytes + done, size - done,
				       (off_t)(core->at + done));
		core->rc = wrote < 0 ? -errno : 0;
		done += (size_t)wrote;
	}
	core->at += size;
}

static size_t read_file(struct core *core, const char *name, char *out, size_t room)
{
	PI_CLEANUP(pi_close) int fd = openat(core->proc_dir, name, O_RDONLY | O_CLOEXEC);
	size_t size = 0;

	for (ssize_t got; fd >= 0 && (got = read(fd, out + size, room - size)) > 0;)
		size += (size_t)got;
	return size;
}

static int list_areas(struct core *core)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_at(core->proc_dir, "maps");
	char *path = core->paths;

	for (struct pi_mapping_info area; pi_maps_next(&maps, &area);) {
		size_t size = strlen(area.path) + 1;
		if (core->count == MOST_AREAS || size > (size_t)(core->paths + PATHS_SIZE - path))
			return -E2BIG;
		if (area.start == (uintptr_t)core)
			area.readable = area.writable = false;
		area.path = memcpy(path, area.path, size);
		path += size;
		core->areas[core->count++] = area;
	}
	return core->count > 0 ? 0 : -EACCES;
}

/* Code and shared files can be read from their files, and reading a device may have effects. */
static uint64_t stored_size(const struct pi_mapping_info *area)
{
	bool is_file = area->path[0] == '/';
	bool is_memory = !strncmp(area->path, "/memfd:", 7) || !strncmp(area->path, "/dev/zero", 9);

	if (!area->readable || !strncmp(area->path, "[vvar", 5) ||
	    (!is_memory && (area->shared || !strncmp(area->path, "/dev/", 5))))
		return 0;
	if (is_file && !is_memory && area->executable && !area->writable)
		return area->offset == 0 ? (uint64_t)getpagesize() : 0;
	return area->end - area->start;
}

static void begin_note(struct core *core, uint32_t type, size_t size)
{
	static const char owner[8] = "CORE";

	core->at = PI_ALIGN_UP(core->at, 4);
	put(core, &(Elf64_Nhdr){ sizeof("CORE"), (uint32_t)size, type }, sizeof(Elf64_Nhdr));
	put(core, owner, sizeof(owner));
}

static void put_note(struct core *core, uint32_t type, const void *bytes, size_t size)
{
	begin_note(core, type, size);
	put(core, bytes, size);
}

static void put_thread(struct core *core, pid_t tid)
{
	struct elf_prstatus status = { .pr_pid = tid };
	elf_fpregset_t floats;
	struct iovec general = { &status.pr_reg, sizeof(status.pr_reg) };
	struct iovec floating = { &floats, sizeof(floats) };

	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &general) < 0)
		return;
	status.pr_fpvalid = ptrace(PTRACE_GETREGSET, tid, (long)NT_PRFPREG, &floating) == 0;
	put_note(core, NT_PRSTATUS, &status, sizeof(status));
	if (status.pr_fpvalid)
		put_note(core, NT_PRFPREG, &floats, sizeof(floats));
}

static void put_process(struct core *core)
{
	struct elf_prpsinfo info = { .pr_sname = 'R', .pr_pid = getppid() };
	size_t size = read_file(core, "cmdline", info.pr_psargs, sizeof(info.pr_psargs) - 1);

	for (size_t i = 0; i + 1 < size; i++)
		info.pr_psargs[i] = info.pr_psargs[i] ?: ' ';
	read_file(core, "comm", info.pr_fname, sizeof(info.pr_fname) - 1);
	*strchrnul(info.pr_fname, '\n') = '\0';
	put_note(core, NT_PRPSINFO, &info, sizeof(info));
	put_note(core, NT_AUXV, core->buffer, read_file(core, "auxv", core->buffer, COPY_SIZE));
}

static void put_files(struct core *core)
{
	const struct pi_mapping_info *end = core->areas + core->count;
	uint64_t head[] = { 0, core->page };
	size_t size = sizeof(head);

	for (const struct pi_mapping_info *area = core->areas; area < end; area++)
		if (area->path[0] == '/') {
			head[0]++;
			size += 3 * sizeof(uint64_t) + strlen(area->path) + 1;
		}
	begin_note(core, NT_FILE, size);
	put(core, head, sizeof(head));
	for (const struct pi_mapping_info *area = core->areas; area < end; area++)
		if (area->path[0] == '/')
			put(core, (uint64_t[]){ area->start, area->end, area->offset / core->page },
			    3 * sizeof(uint64_t));
	for (const struct pi_mapping_info *area = core->areas; area < end; area++)
		if (area->path[0] == '/')
			put(core, area->path, strlen(area->path) + 1);
}

static bool is_blank(const char *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Pages of zeros, and those that cannot be read, become holes in the file. */
static void put_memory(struct core *core, uint64_t address, uint64_t end)
{
	while (address < end && core->rc == 0) {
		ssize_t got = pread(core->memory, core->buffer, PI_MIN(end - address, COPY_SIZE),
				    (off_t)address);
		size_t size = got > 0 ? (size_t)got & ~(core->page - 1) : 0;
		for (size_t from = 0, to = 0; from < size; from = to) {
			bool is_hole = is_blank(core->buffer + from, core->page);
			do
				to += core->page;
			while (to < size && is_blank(core->buffer + to, core->page) == is_hole);
			if (is_hole)
				core->at += to - from;
			else
				put(core, core->buffer + from, to - from);
		}
		core->at += size ? 0 : core->page;
		address += size ?: core->page;
	}
}

static void put_headers(struct core *core, uint64_t notes, uint64_t notes_end)
{
	Elf64_Ehdr header = { .e_type = ET_CORE,
			      .e_machine = __ehdr_start.e_machine,
			      .e_version = EV_CURRENT,
			      .e_phoff = sizeof(header),
			      .e_ehsize = sizeof(header),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = (uint16_t)(core->count + 1) };
	Elf64_Phdr segment = { PT_NOTE, .p_offset = notes, .p_filesz = notes_end - notes,
			       .p_align = 4 };
	uint64_t offset = PI_ALIGN_UP(notes_end, core->page);

	memcpy(header.e_ident, __ehdr_start.e_ident, EI_OSABI);
	core->at = 0;
	put(core, &header, sizeof(header));
	put(core, &segment, sizeof(segment));
	for (const struct pi_mapping_info *area = core->areas; area < core->areas + core->count;
	     area++) {
		segment = (Elf64_Phdr){
			.p_type = PT_LOAD,
			.p_flags = (area->readable) * PF_R | (area->writable) * PF_W |
				   (area->executable) * PF_X,
			.p_offset = offset,
			.p_vaddr = area->start,
			.p_filesz = stored_size(area),
			.p_memsz = area->end - area->start,
			.p_align = core->page,
		};
		put(core, &segment, sizeof(segment));
		offset += segment.p_filesz;
	}
	core->at = PI_ALIGN_UP(notes_end, core->page);
}

static int put_all(struct core *core, const struct pi_stopped_thread *threads, size_t count)
{
	uint64_t notes = core->at = sizeof(Elf64_Ehdr) + (core->count + 1) * sizeof(Elf64_Phdr);

	put_process(core);
	for (size_t i = 0; i < count; i++)
		put_thread(core, threads[i].tid);
	put_files(core);
	put_headers(core, notes, PI_ALIGN_UP(core->at, 4));
	for (const struct pi_mapping_info *area = core->areas; area < core->areas + core->count;
	     area++)
		put_memory(core, area->start, area->start + stored_size(area));
	return core->rc ?: ftruncate(core->fd, (off_t)core->at) < 0 ? -errno : 0;
}

int pi_core_file_write(int fd, int proc_dir, const struct pi_stopped_thread *threads, size_t count)
{
	PI_CLEANUP(pi_close) int memory = openat(proc_dir, "mem", O_RDONLY | O_CLOEXEC);

	if (memory < 0)
		return -errno;

	/* Shared, so that the kernel joins it to no other area, and it stays out of the file. */
	struct core *core = mmap(NULL, sizeof(*core), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (core == MAP_FAILED)
		return -errno;
	core->fd = fd;
	core->proc_dir = proc_dir;
	core->memory = memory;
	core->page = (uint64_t)getpagesize();

	int rc = list_areas(core) ?: put_all(core, threads, count);
	munmap(core, sizeof(*core));
	return rc;
}
