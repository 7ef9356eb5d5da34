/* reader.h: gives the intact records of a recording, in one pass, and says what was not intact. No
 * byte of the file is trusted. Not thread-safe. */
#ifndef PI_FORMAT_READER_H
#define PI_FORMAT_READER_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/util.h"
#include "format/names.h"
#include "format/record.h"
#include "format/segments/skipping.h"

#define PI_MAX_WARNINGS 8

/* Its strings are valid UTF-8. They, its bytes and frames are valid until the next entry is
 * read. */
struct pi_entry {
	struct pi_record record;
	/* For work in proportion to what changed: a sample's first `kept` frames are those of the
	 * previous sample in the same thread state. Thread states are small numbers. */
	uint32_t thread_state, kept;
	bool repeated;	  /* an earlier segment had it; only after damage, or from a lone segment */
	bool provisional; /* a sample that a later file may take back; it comes after the end */
};

/* Final once the last entry has been read. */
struct pi_file_health {
	bool complete; /* nothing is damaged or missing, and the recorder finished */
	uint64_t bytes, segments;
	uint64_t files, hosts, machines; /* of a series; a machine is one boot or PID namespace */
	bool growing;			 /* one of its files is being written */
	uint64_t unknown_records;	 /* from a later release; skipped */
	size_t warning_count;
	char warnings[PI_MAX_WARNINGS][320];
};

struct pi_reader;
struct pi_series;

/* Borrows `fd`, which may be a pipe. NULL when memory is out. */
struct pi_reader *pi_reader_new(int fd);

/* Borrows the series, and reads its files as one recording; see merger.h. A file that fails is a
 * warning. NULL when memory is out. */
struct pi_reader *pi_reader_of_series(const struct pi_series *series);

/* Takes over the bytes of one segment, and gives its records as they are stored. */
struct pi_reader *pi_reader_of_segment(struct pi_buffer *segment);

/* Appends the pid and tid of each thread of the current segment, in the order of their numbers. */
bool pi_reader_list_threads(const struct pi_reader *reader, pi_ids *ids);

/* Before the first entry. False if digests cannot serve, since intervals differ. */
bool pi_reader_skip(struct pi_reader *reader, struct pi_skipping skipping);

/* The bytes that it has got through. */
uint64_t pi_reader_position(const struct pi_reader *reader);

/* Before the first entry: gives back what the caller has read from `fd`. False: out of memory. */
bool pi_reader_unread(struct pi_reader *reader, const void *bytes, size_t size);

/* Before the first entry, and not for a pipe: looks through the input for the intervals of its
 * events, and from then on gives each event's samples in one of them; see scaler.h. */
PI_MUST_CHECK int pi_reader_unify_intervals(struct pi_reader *reader, struct pi_err *err);

/* Takes the intervals from `other`, for a further pass over its input. */
void pi_reader_copy_intervals(struct pi_reader *reader, const struct pi_reader *other);

/* How much weight has stood for one sample of the event as it was taken, on average. */
double pi_reader_weight_factor(const struct pi_reader *reader, const char *event);

/* Accepts NULL. */
void pi_reader_free(struct pi_reader *reader);
PI_DEFINE_CLEANUP(struct pi_reader *, pi_reader_free)

/* Returns 1 and an entry, 0 at the end, or -errno. Damage is a failure only if no record at all is
 * intact. After damage, the records that name the session, events, processes and threads can come
 * more than once. */
PI_MUST_CHECK int pi_reader_next(struct pi_reader *reader, struct pi_entry *entry,
				 struct pi_err *err);

/* One table for the whole file, which grows as entries are read. The reader owns both results. */
struct pi_names *pi_reader_names(const struct pi_reader *reader);
const struct pi_file_health *pi_reader_health(const struct pi_reader *reader);

#endif
