#include "format/series.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "format/part_name.h"
#include "format/reader.h"

/* The session and an event come first. */
#define RECORDS_TO_PEEK 2

/* A record may be this much older than its file, or newer than the next. */
#define OVERLAP_NS PI_SECOND

/* `record --keep` deletes the oldest first, so those are held open until we are done. */
#define HELD_FILES 32

int pi_series_open_path(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 && errno == ENOENT && pi_is_unfinished_name(path)) {
		PI_CLEANUP(free)
		char *finished = strndup(path, strlen(path) - strlen(PI_UNFINISHED));
		fd = finished ? open(finished, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
	}
	return fd < 0 ? -errno : fd;
}

int pi_part_open(const struct pi_part *part)
{
	int fd = part->fd < 0 ? pi_series_open_path(part->path)
			      : fcntl(part->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return part->fd < 0 ? fd : -errno;
	lseek(fd, (off_t)part->offset, SEEK_SET);
	return fd;
}

static int peek(struct pi_part *part, int fd, struct pi_err *err)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	struct pi_entry entry;
	int rc = reader ? 1 : pi_fail(err, ENOMEM, "out of memory");

	lseek(fd, (off_t)part->offset, SEEK_SET);
	for (int i = 0; i < RECORDS_TO_PEEK && rc > 0; i++) {
		const struct pi_record *record = &entry.record;
		rc = pi_reader_next(reader, &entry, err);
		if (rc > 0 && record->type == PI_RECORD_EVENT && !*part->first_event) {
			part->imported = strcmp(record->event.engine, PI_IMPORTED_ENGINE) == 0;
			snprintf(part->first_event, sizeof(part->first_event), "%s",
				 record->event.name);
		}
		if (rc <= 0 || record->type != PI_RECORD_SESSION || i > 0)
			continue;
		part->start_ns = record->session.realtime_ns;
		part->run = record->session.run;
		part->number = record->session.part;
	}
	return PI_MIN(rc, 0);
}

int pi_series_add(struct pi_series *series, const char *path, int fd, uint64_t offset, bool lent,
		  struct pi_err *err)
{
	/* Asked first: what is finished after this has its whole size below. */
	bool growing = !lent && pi_is_unfinished_name(path) && pi_is_being_written(fd);
	struct stat file;

	if (fstat(fd, &file) < 0)
		return pi_fail(err, errno, "%m");

	struct pi_part part = { .fd = -1,
				.offset = offset,
				.size = (uint64_t)file.st_size - offset,
				.device = file.st_dev,
				.inode = file.st_ino,
				.growing = growing };
	int rc = peek(&part, fd, err);
	if (rc < 0)
		return growing && (rc == -ENODATA || rc == -EBADMSG) ? 0 : rc;

	uint64_t written_ns = pi_timespec_ns(file.st_mtim);
	part.end_ns = written_ns + OVERLAP_NS >= part.start_ns ? written_ns : INT64_MAX;
	if (!(part.path = strdup(path)) ||
	    !pi_vector_reserve(&series->parts, series->parts.count + 1)) {
		free(part.path);
		return pi_fail(err, ENOMEM, "out of memory");
	}
	part.fd = lent ? fd : -1;
	part.lent = lent;
	series->parts.items[series->parts.count++] = part;
	return 0;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_run(const void *left, const void *right)
{
	const struct pi_part *a = left, *b = right;

	return COMPARE(a->run, b->run) ?: COMPARE(a->number, b->number);
}

/* A rotated file is also known in a copy, such as a .part that rsync has left beside the whole. */
static int by_identity(const struct pi_part *a, const struct pi_part *b)
{
	int order = COMPARE(a->start_ns, b->start_ns) ?: by_run(a, b);

	if (order || a->run)
		return order;
	return COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode) ?: COMPARE(a->offset, b->offset);
}

/* One file under two names sorts side by side, with the longer copy first. */
static int by_start(const void *left, const void *right)
{
	const struct pi_part *a = left, *b = right;

	return by_identity(a, b) ?: COMPARE(b->size, a->size);
}

/* A copy has a later time of change, but a rotated file still ends where the next one begins. */
static void tighten_ends(struct pi_series *series)
{
	struct pi_part *parts = series->parts.items;

	qsort(parts, series->parts.count, sizeof(*parts), by_run);
	for (size_t i = 1; i < series->parts.count; i++)
		if (parts[i].run && parts[i].run == parts[i - 1].run &&
		    parts[i].start_ns > parts[i - 1].start_ns)
			parts[i - 1].end_ns = PI_MIN(parts[i - 1].end_ns, parts[i].start_ns);
}

static bool touches(const struct pi_part *part, const struct pi_period *period, bool is_first)
{
	return part->end_ns + OVERLAP_NS > period->since_ns &&
	       (!period->until_ns ||
		part->start_ns < period->until_ns + (is_first || !part->run ? 0 : OVERLAP_NS));
}

void pi_series_settle(struct pi_series *series, const struct pi_period *period)
{
	struct pi_part *parts = series->parts.items;
	size_t kept = 0;

	if (series->parts.count == 0)
		return;
	tighten_ends(series);
	qsort(parts, series->parts.count, sizeof(*parts), by_start);
	series->earliest_ns = parts[0].start_ns;
	for (size_t i = 0; i < series->parts.count; i++) {
		struct pi_part part = parts[i];
		series->latest_ns = PI_MAX(series->latest_ns, part.end_ns);
		if ((kept > 0 && by_identity(&parts[kept - 1], &part) == 0) ||
		    !touches(&part, period, kept == 0)) {
			free(part.path);
			continue;
		}
		if (kept < HELD_FILES && !part.lent)
			part.fd = pi_series_open_path(part.path);
		series->bytes += part.size;
		parts[i] = parts[kept];
		parts[kept++] = part;
	}
	series->dropped = series->parts.count - kept;
	series->parts.count = kept;
}

bool pi_series_has_file(const struct pi_series *series, const struct stat *file)
{
	for (size_t i = 0; i < series->parts.count + series->dropped; i++)
		if (series->parts.items[i].device == file->st_dev &&
		    series->parts.items[i].inode == file->st_ino)
			return true;
	return false;
}

void pi_series_clear(struct pi_series *series)
{
	for (size_t i = 0; i < series->parts.count; i++) {
		free(series->parts.items[i].path);
		if (!series->parts.items[i].lent)
			pi_close(series->parts.items[i].fd);
	}
	free(series->parts.items);
	*series = (struct pi_series){ 0 };
}
