#include "format/segments/shortcuts.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

/* The clocks of a series are matched only so closely. */
#define CLOCK_SLACK_NS (100 * PI_MS)

static void look_for_directory(struct pi_shortcuts *shortcuts, const struct pi_chunk_reader *file)
{
	off_t position = lseek(file->fd, 0, SEEK_CUR) - (off_t)file->input.count;
	struct stat status;

	shortcuts->has_looked = true;
	if (position >= 0 && fstat(file->fd, &status) == 0 && status.st_size > position)
		pi_directory_load(&shortcuts->directory, file->fd, (uint64_t)position,
				  file->limit ?: (uint64_t)(status.st_size - position));
}

static bool is_unwanted(const struct pi_shortcuts *shortcuts,
			const struct pi_directory_entry *entry)
{
	const struct pi_skipping *skipping = &shortcuts->skipping;
	bool is_early = shortcuts->start_ns + entry->last_ns + CLOCK_SLACK_NS < skipping->from_ns;
	bool is_late = skipping->to_ns &&
		       shortcuts->start_ns + entry->first_ns > skipping->to_ns + CLOCK_SLACK_NS;

	/* A recording that was joined to others does not begin when the file does. */
	return skipping->all || (shortcuts->directory.start == 0 && (is_early || is_late));
}

static bool switch_to_digest(struct pi_shortcuts *shortcuts, struct pi_chunk_reader *file,
			     const struct pi_directory_entry *entry)
{
	const struct pi_directory *directory = &shortcuts->directory;
	PI_LOCAL_BUFFER(digest);

	if ((shortcuts->skipping.checks && !pi_directory_is_intact(directory, entry)) ||
	    !pi_directory_read_digest(directory, entry, &digest) ||
	    !pi_chunk_reader_skip(file, entry->size, entry->chain))
		return false;
	pi_chunk_reader_take(&shortcuts->digest, &digest);
	return true;
}

static struct pi_read_ahead *place_of(struct pi_shortcuts *shortcuts,
				      const struct pi_directory_entry *entry)
{
	return &shortcuts->ahead[(size_t)(entry - shortcuts->directory.entries.items) %
				 PI_COUNT(shortcuts->ahead)];
}

/* Starts on the segments after `current`, and takes the stacks of that one if they were begun. */
static void decode_ahead(struct pi_shortcuts *shortcuts, const struct pi_directory_entry *current,
			 struct pi_names *names)
{
	const struct pi_directory *directory = &shortcuts->directory;
	const struct pi_directory_entry *end = pi_vector_end(&directory->entries);
	struct pi_read_ahead *own = place_of(shortcuts, current);
	cpu_set_t cpus;
	int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
			    ? PI_MIN(CPU_COUNT(&cpus) - 1, PI_SEGMENTS_AHEAD)
			    : PI_SEGMENTS_AHEAD;

	for (const struct pi_directory_entry *entry = current + 1;
	     entry < end && entry - current <= count; entry++) {
		struct pi_read_ahead *ahead = place_of(shortcuts, entry);

		if (ahead->entry == entry || is_unwanted(shortcuts, entry))
			continue;
		pi_read_ahead_clear(ahead);
		pi_read_ahead_start(ahead, directory, entry);
	}
	if (own->entry == current && pi_read_ahead_finish(own, names))
		shortcuts->stacks = own;
}

int pi_shortcuts_read(struct pi_shortcuts *shortcuts, struct pi_chunk_reader *file, bool is_damaged,
		      struct pi_names *names, struct pi_chunk *chunk, struct pi_err *err)
{
	const struct pi_directory_entry *entry = NULL;
	int rc = 0;

	if (!shortcuts->has_looked && file->fd >= 0)
		look_for_directory(shortcuts, file);
	do {
		if (pi_shortcuts_in_digest(shortcuts) &&
		    (rc = pi_chunk_read(&shortcuts->digest, chunk, err)) != 0)
			break;
		pi_chunk_reader_clear(&shortcuts->digest);
		entry = is_damaged ? NULL : pi_directory_find(&shortcuts->directory, file->offset);
	} while (entry && is_unwanted(shortcuts, entry) &&
		 switch_to_digest(shortcuts, file, entry));

	bool is_of_file = rc == 0;
	if (is_of_file)
		rc = pi_chunk_read(file, chunk, err);
	if (rc <= 0 || !chunk->begins_segment)
		return rc;
	if (shortcuts->stacks)
		pi_read_ahead_clear(pi_take(shortcuts->stacks));
	if (is_of_file && entry)
		decode_ahead(shortcuts, entry, names);
	return rc;
}

void pi_shortcuts_end_file(struct pi_shortcuts *shortcuts)
{
	for (size_t i = 0; i < PI_COUNT(shortcuts->ahead); i++)
		pi_read_ahead_clear(&shortcuts->ahead[i]);
	pi_chunk_reader_clear(&shortcuts->digest);
	pi_directory_clear(&shortcuts->directory);
	shortcuts->stacks = NULL;
	shortcuts->has_looked = false;
}
