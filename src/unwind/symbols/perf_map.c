/* Lines are hashed, so appending needs no sorting. A range is filed at the first level whose cells
 * are at least as long as it is, under the cell in which it starts. So at each level, only the cell
 * of an address and the one before it can hold ranges that contain it. */
#include "unwind/symbols/perf_map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/vector.h"
#include "sys/hex.h"

#define CHAIN_BITS 17
#define CHAINS (1U << CHAIN_BITS)
#define LEVELS 7

/* Keeps one call short whatever the file's size. The next call goes on. */
#define MAX_REFRESH_BYTES (UINT64_C(256) << 20)

/* Lines are numbered from 1. */
struct line {
	uint64_t start;
	uint64_t offset; /* in the file */
	uint32_t size;
	uint32_t older; /* the next in its chain */
};

/* Bytes that were read before, by which a rewritten file is told from one that grew. */
struct excerpt {
	uint64_t offset;
	size_t size;
	char bytes[128];
};

struct pi_perf_map {
	char *path;
	uid_t owner;
	int fd;
	struct stat seen;
	uint64_t consumed; /* bytes up to the first unfinished line */
	bool in_long_line, behind;
	struct excerpt head, tail;
	PI_VECTOR(struct line) lines; /* a ring once it is full */
	uint32_t last_number;
	uint32_t *chains; /* the newest line of each */
	unsigned levels_used;
	char text[PI_PERF_MAP_MAX_LINE_BYTES + 1];
};

struct pi_perf_map *pi_perf_map_new(const char *path, uid_t owner)
{
	struct pi_perf_map *map = calloc(1, sizeof(*map));

	if (!map)
		return NULL;
	map->owner = owner;
	map->fd = -1;
	map->path = strdup(path);
	if (!map->path) {
		free(map);
		return NULL;
	}
	return map;
}

void pi_perf_map_free(struct pi_perf_map *map)
{
	if (!map)
		return;
	pi_close(map->fd);
	free(map->lines.items);
	free(map->chains);
	free(map->path);
	free(map);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && is_blank(*at))
		at++;
	return at;
}

static bool read_field(const char **at, const char *end, uint64_t *number)
{
	*at = skip_blanks(*at, end);
	if (end - *at > 2 && (*at)[0] == '0' && ((*at)[1] == 'x' || (*at)[1] == 'X'))
		*at += 2;
	return pi_read_hex(at, end, number) && *at < end && is_blank(**at);
}

/* The name runs on to `end`. */
static bool parse_line(const char *at, const char *end, struct pi_symbol *symbol)
{
	if (!read_field(&at, end, &symbol->address) || !read_field(&at, end, &symbol->size))
		return false;
	symbol->name = skip_blanks(at, end);
	return symbol->name < end && symbol->size > 0 && symbol->size <= UINT32_MAX &&
	       symbol->size - 1 <= UINT64_MAX - symbol->address;
}

/* Cells are 256 bytes long at the first level, and 4 GB at the last. */
static unsigned cell_shift(unsigned level)
{
	return 8 + 4 * level;
}

static uint32_t *chain_of(const struct pi_perf_map *map, unsigned level, uint64_t cell)
{
	return &map->chains[((cell * LEVELS + level) * UINT64_C(0x9E3779B97F4A7C15)) >>
			    (64 - CHAIN_BITS)];
}

static struct line *numbered(const struct pi_perf_map *map, uint32_t number)
{
	return &map->lines.items[(number - 1) % PI_PERF_MAP_MAX_LINES];
}

static void add_line(struct pi_perf_map *map, const char *text, size_t length, uint64_t offset)
{
	struct pi_symbol symbol;
	unsigned level = 0;

	if (!parse_line(text, text + PI_MIN(length, PI_PERF_MAP_MAX_LINE_BYTES), &symbol) ||
	    map->last_number == UINT32_MAX)
		return;
	if (!map->chains)
		map->chains = calloc(CHAINS, sizeof(*map->chains));
	if (!map->chains || (map->lines.count < PI_PERF_MAP_MAX_LINES &&
			     !pi_vector_push(&map->lines, (struct line){ 0 })))
		return;

	while ((symbol.size - 1) >> cell_shift(level))
		level++;
	map->levels_used |= 1U << level;
	uint32_t *chain = chain_of(map, level, symbol.address >> cell_shift(level));
	*numbered(map, ++map->last_number) =
		(struct line){ symbol.address, offset, (uint32_t)symbol.size, *chain };
	*chain = map->last_number;
}

/* Takes the lines of text that starts at `consumed`, and gives the bytes that it is done with. */
static size_t add_lines(struct pi_perf_map *map, const char *text, size_t size)
{
	size_t used = 0;

	while (used < size) {
		const char *newline = memchr(text + used, '\n', size - used);
		size_t length = newline ? (size_t)(newline - text) - used : size - used;
		if (!newline && length < PI_PERF_MAP_MAX_LINE_BYTES)
			break;
		if (!map->in_long_line)
			add_line(map, text + used, length, map->consumed + used);
		map->in_long_line = !newline;
		used += length + (newline != NULL);
	}
	return used;
}

static void keep_excerpt(struct excerpt *excerpt, uint64_t offset, const char *text, size_t size)
{
	excerpt->offset = offset;
	excerpt->size = size;
	memcpy(excerpt->bytes, text, size);
}

static bool still_holds(int fd, const struct excerpt *excerpt)
{
	char now[sizeof(excerpt->bytes)];

	return pread(fd, now, excerpt->size, (off_t)excerpt->offset) == (ssize_t)excerpt->size &&
	       memcmp(now, excerpt->bytes, excerpt->size) == 0;
}

static void read_appended(struct pi_perf_map *map)
{
	uint64_t limit = map->consumed + MAX_REFRESH_BYTES;
	char text[64 << 10];

	while (map->consumed < limit) {
		ssize_t size = pread(map->fd, text, sizeof(text), (off_t)map->consumed);
		size_t used = size > 0 ? add_lines(map, text, (size_t)size) : 0;
		if (used == 0)
			break;
		size_t kept = PI_MIN(used, sizeof(map->tail.bytes));
		if (map->consumed == 0)
			keep_excerpt(&map->head, 0, text, kept);
		map->consumed += used;
		keep_excerpt(&map->tail, map->consumed - kept, text + used - kept, kept);
	}
	map->behind = map->consumed >= limit;
}

/* True if there was anything to forget. */
static bool forget(struct pi_perf_map *map)
{
	bool had_lines = map->last_number > 0;

	free(pi_take(map->chains));
	map->lines.count = 0;
	map->last_number = 0;
	map->levels_used = 0;
	map->consumed = 0;
	map->in_long_line = false;
	map->head.size = 0;
	map->tail.size = 0;
	return had_lines;
}

static bool is_trusted(const struct pi_perf_map *map, const struct stat *st)
{
	return S_ISREG(st->st_mode) && (st->st_uid == map->owner || st->st_uid == 0);
}

/* True if the path leads to another file than before, which is now the open one. */
static bool open_if_new(struct pi_perf_map *map)
{
	struct stat st;

	if (lstat(map->path, &st) < 0 || !is_trusted(map, &st) ||
	    (map->fd >= 0 && st.st_dev == map->seen.st_dev && st.st_ino == map->seen.st_ino))
		return false;

	/* The file may have been swapped for something else since lstat(). */
	int fd = open(map->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
	if (fd < 0 || fstat(fd, &st) < 0 || !is_trusted(map, &st)) {
		pi_close(fd);
		return false;
	}
	pi_close(map->fd);
	map->fd = fd;
	return true;
}

bool pi_perf_map_refresh(struct pi_perf_map *map)
{
	bool is_new = open_if_new(map);
	bool changed = false;
	struct stat st;

	if (map->fd < 0 || fstat(map->fd, &st) < 0)
		return false;
	if (!is_new && !map->behind && st.st_size == map->seen.st_size &&
	    pi_timespec_ns(st.st_mtim) == pi_timespec_ns(map->seen.st_mtim))
		return false;
	map->seen = st;
	if (is_new || !still_holds(map->fd, &map->head) || !still_holds(map->fd, &map->tail))
		changed = forget(map);

	uint32_t before = map->last_number;
	read_appended(map);
	return changed || map->last_number != before;
}

/* The number of the chain's newest line that contains the address, or else `best`. */
static uint32_t search_chain(const struct pi_perf_map *map, uint32_t number, uint64_t address,
			     uint32_t best)
{
	for (; number > best; number = numbered(map, number)->older)
		if (address - numbered(map, number)->start < numbered(map, number)->size)
			return number;
	return best;
}

static bool read_symbol(struct pi_perf_map *map, const struct line *line, struct pi_symbol *symbol)
{
	ssize_t size = pread(map->fd, map->text, PI_PERF_MAP_MAX_LINE_BYTES, (off_t)line->offset);
	struct pi_symbol found;

	if (size <= 0)
		return false;

	char *end = memchr(map->text, '\n', (size_t)size);
	if (!end && size == PI_PERF_MAP_MAX_LINE_BYTES)
		end = map->text + size;
	/* The file may have been rewritten since the last refresh. */
	if (!end || !parse_line(map->text, end, &found) || found.address != line->start ||
	    found.size != line->size)
		return false;
	while (is_blank(end[-1]))
		end--;
	*end = '\0';
	*symbol = found;
	return true;
}

bool pi_perf_map_find(struct pi_perf_map *map, uint64_t address, struct pi_symbol *symbol)
{
	uint32_t forgotten = map->last_number - (uint32_t)map->lines.count;
	uint32_t best = forgotten;

	for (unsigned level = 0; level < LEVELS; level++) {
		uint64_t cell = address >> cell_shift(level);
		if (map->levels_used >> level & 1) {
			best = search_chain(map, *chain_of(map, level, cell), address, best);
			best = search_chain(map, *chain_of(map, level, cell - 1), address, best);
		}
	}
	return best > forgotten && read_symbol(map, numbered(map, best), symbol);
}
