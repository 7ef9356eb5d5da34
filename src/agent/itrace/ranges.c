#include "agent/itrace/ranges.h"

#include <fcntl.h>
#include <string.h>

/* A line of /proc/self/maps, as far as it has been read. */
struct line {
	enum {
		START,
		END,
		MODE,
		OFFSET,
		DEVICE,
		INODE,
		PATH
	} field;
	uint64_t numbers[PATH];
	bool readable, writable, executable, shared;
};

static void take_character(struct line *line, char c)
{
	if (line->field == PATH)
		return;
	if (c == ' ' || (c == '-' && line->field == START)) {
		line->field++;
	} else if (line->field == MODE) {
		line->readable |= c == 'r';
		line->writable |= c == 'w';
		line->executable |= c == 'x';
		line->shared |= c == 's';
	} else {
		line->numbers[line->field] = line->numbers[line->field] << 4 |
					     (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10);
	}
}

static bool find_mapping(struct pi_translated_thread *thread, uint64_t address, struct line *line)
{
	long fd = pi_syscall(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	char text[2048] = "";
	bool done = false;

	thread->is_blind = fd < 0;
	*line = (struct line){ 0 };
	for (long size;
	     fd >= 0 && !done && (size = pi_syscall(SYS_read, fd, text, sizeof(text))) > 0;)
		for (long i = 0; i < size && !done; i++)
			if (text[i] != '\n')
				take_character(line, text[i]);
			else if (!(done = address < line->numbers[END]))
				*line = (struct line){ 0 };
	if (fd >= 0)
		pi_syscall(SYS_close, fd);
	return done && address >= line->numbers[START];
}

const struct pi_mapped_range *pi_range_at(struct pi_translated_thread *thread, uint64_t address)
{
	struct line line;

	for (uint32_t i = 0; i < thread->range_count; i++)
		if (address >= thread->ranges[i].start && address < thread->ranges[i].end)
			return &thread->ranges[i];
	if (!find_mapping(thread, address, &line) || !line.readable || !line.executable)
		return NULL;
	/* The dispatcher has the thread forget everything before the table is full. */
	thread->ranges[thread->range_count] = (struct pi_mapped_range){
		line.numbers[START],
		line.numbers[END],
		.changes = line.writable || line.shared || line.numbers[INODE] == 0,
	};
	return &thread->ranges[thread->range_count++];
}

bool pi_ranges_overlap(const struct pi_translated_thread *thread, uint64_t start, uint64_t size)
{
	for (uint32_t i = 0; i < thread->range_count; i++)
		if (thread->ranges[i].start < start + size && start < thread->ranges[i].end)
			return true;
	return false;
}
