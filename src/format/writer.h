/*
 * writer.h: turns records into a recording. Not thread-safe.
 *
 * The writer starts a new segment by itself when its tables grow large, and repeats there the
 * session, the events and the names of the processes and threads that the segment uses.
 */
#ifndef PI_FORMAT_WRITER_H
#define PI_FORMAT_WRITER_H

#include "base/error.h"
#include "base/util.h"
#include "format/names.h"
#include "format/record.h"
#include "format/segments/digester.h"

struct pi_writer;

/* Borrows `fd`, which may be a pipe, and `names`, to which samples refer. NULL: out of memory. */
struct pi_writer *pi_writer_new(int fd, const struct pi_names *names);

/* Does not flush. Accepts NULL. */
void pi_writer_free(struct pi_writer *writer);

/* Copies the record, whose strings may be any bytes. A failure shows at the next flush. */
void pi_writer_add(struct pi_writer *writer, const struct pi_record *record);

/* Adds a sample whose first `kept` frames are known to be those of its thread's last one. */
void pi_writer_add_changed(struct pi_writer *writer, const struct pi_record *record, uint32_t kept);

/* The begin or the end of a nested task that has no id. */
struct pi_task_step {
	uint64_t time_ns;
	uint32_t name, domain; /* of a begin */
	bool begins;
};

#define PI_MAX_STEPS 512

/* Adds the steps' records, at a tenth of the usual cost. Overwrites the steps. */
void pi_writer_add_steps(struct pi_writer *writer, uint32_t pid, uint32_t tid,
			 struct pi_task_step *steps, size_t count);

/* A hook with a number and nothing else. */
struct pi_plain_hook {
	uint64_t time_ns;
	int32_t minor, value;
	uint8_t major;
};

/* Adds the hook `first`, then the records of up to PI_MAX_STEPS more hooks of its thread. */
void pi_writer_add_hooks(struct pi_writer *writer, const struct pi_record *first,
			 const struct pi_plain_hook *hooks, size_t count);

/* Releases what is remembered of a thread that has ended, or with tid 0 of a whole process. */
void pi_writer_forget(struct pi_writer *writer, uint32_t pid, uint32_t tid);

/* Ends the segment; later samples refer to `names`. The old table may be freed afterwards. */
void pi_writer_switch_names(struct pi_writer *writer, const struct pi_names *names);

/* Before the first record: large segments get digests, and the end record their directory. */
void pi_writer_make_digests(struct pi_writer *writer, pi_digest_maker *make);

/* Before the end record: waits for the last digests. If it `hurries`, only for a short one. */
void pi_writer_finish_digests(struct pi_writer *writer, bool hurries);

/* Writes all that was added as whole chunks. After a failure nothing more is written. */
PI_MUST_CHECK int pi_writer_flush(struct pi_writer *writer, struct pi_err *err);

/* Whether it was the file that failed, as on a full disk, so that another may still work. */
bool pi_writer_lost_file(const struct pi_writer *writer);

/* The bytes of the whole chunks that the file has. */
uint64_t pi_writer_size(const struct pi_writer *writer);

/* After a flush: goes on in another file, which begins with this session and repeats the events and
 * the names that it needs. Samples that did not reach the last file count as lost in this one,
 * which also gets their CPU time and cost. Returns their weight. */
uint64_t pi_writer_switch_file(struct pi_writer *writer, int fd, const struct pi_record *session);

#endif
