#include "sys/maps.h"

/* Returns the next character, or 0 at the end. */
static char take(struct pi_maps *maps)
{
	if (maps->at == maps->end) {
		ssize_t size =
			maps->fd < 0 ? 0 : maps->read(maps->fd, maps->text, sizeof(maps->text));
		maps->failed |= size < 0;
		if (size <= 0)
			return '\0';
		maps->at = 0;
		maps->end = (size_t)size;
	}
	return maps->text[maps->at++];
}

/* Also takes the character that ends the number. */
static uint64_t take_number(struct pi_maps *maps, unsigned base)
{
	uint64_t number = 0;

	for (char c; ((c = take(maps)) >= '0' && c <= '9') || (c >= 'a' && c <= 'f');)
		number = number * base + (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10);
	return number;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE ", and perhaps more blanks and a path. */
bool pi_maps_next(struct pi_maps *maps, struct pi_mapping_info *mapping)
{
	size_t length = 0;
	char c;

	mapping->start = take_number(maps, 16);
	mapping->end = take_number(maps, 16);
	mapping->readable = take(maps) == 'r';
	mapping->writable = take(maps) == 'w';
	mapping->executable = take(maps) == 'x';
	mapping->shared = take(maps) == 's';
	take(maps);
	mapping->offset = take_number(maps, 16);

	/* The device is encoded as by makedev(). */
	uint64_t major = take_number(maps, 16), minor = take_number(maps, 16);
	mapping->device =
		(major & 0xfff) << 8 | (major >> 12) << 44 | (minor & 0xff) | (minor >> 8) << 20;
	mapping->inode = take_number(maps, 10);
	while ((c = take(maps)) && c != '\n')
		if ((length > 0 || c != ' ') && length + 1 < sizeof(maps->path))
			maps->path[length++] = c;
	maps->path[length] = '\0';
	mapping->path = maps->path;
	return c != '\0';
}
