#include "unwind/symbols/jitdump.h"

#include <fnmatch.h>

#define MAGIC 0x4A695444
#define LONGEST_NAME 1024

/* Keeps one call short whatever the file's size. The next call goes on. */
#define MOST_RECORDS 20000

enum {
	CODE_LOAD,
	CODE_MOVE
};

struct record {
	uint32_t kind, size;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t vma, address;
	union {
		struct {
			uint64_t size, index;
			char name[LONGEST_NAME + 1];
		} load;
		struct {
			uint64_t to, size;
		} move;
	};
};

bool pi_is_jitdump(const char *path)
{
	return fnmatch("/*/jit-[0-9]*.dump", path, 0) == 0;
}

static void take(struct record *record, struct pi_jit_names *names)
{
	struct pi_symbol moved;

	if (record->kind == CODE_LOAD && *record->load.name) {
		pi_jit_names_add(names, record->address, record->load.size, record->load.name);
	} else if (record->kind == CODE_MOVE && pi_jit_names_find(names, record->address, &moved)) {
		PI_CLEANUP(free) char *name = strdup(moved.name);

		if (name)
			pi_jit_names_add(names, record->move.to, record->move.size, name);
	}
}

void pi_jitdump_read(int fd, uint64_t *offset, struct pi_jit_names *names)
{
	struct {
		uint32_t magic, version, size;
	} header;

	if (*offset == 0 && pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	    header.magic == MAGIC)
		*offset = header.size;
	for (int i = 0; *offset > 0 && i < MOST_RECORDS; i++) {
		struct record record = { 0 };
		size_t room = offsetof(struct record, load.name) + LONGEST_NAME;
		ssize_t size = pread(fd, &record, room, (off_t)*offset);

		if (size <= 0 || record.size < offsetof(struct record, pid) ||
		    (size_t)size < PI_MIN(record.size, room))
			return;
		if (record.size < room)
			memset((char *)&record + record.size, 0, room - record.size);
		take(&record, names);
		*offset += record.size;
	}
}
