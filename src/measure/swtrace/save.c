#include "measure/swtrace/save.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "format/reader.h"
#include "format/replacing.h"
#include "measure/swtrace/hook_log.h"
#include "protocol/swtrace/recorder_process.h"
#include "protocol/swtrace/tally.h"
#include "sys/private_file.h"
#include "sys/runtime_dir.h"

/* All that is taken under the lock. Writing it out takes longer, and holds up no other command. */
struct snapshot {
	struct pi_hook_log log;
	uint64_t start_ns, end_ns, taken_ns;
	struct pi_err note;
	struct pi_system_tally tally;
	int system_files[3]; /* the older, the newer, and the instruction trace */
	int stream;	     /* if it is open, it has everything */
	struct stat stream_status;

	/* Each session in the system files numbers its generated code from 1. */
	uint64_t session_ns;
	uint32_t code_base, last_code;
};

/* Hooks get the last id, which leaves the others to the system majors. */
#define NO_SNAPSHOT                                                                          \
	{                                                                                    \
		.log.event = PI_MAX_EVENTS - 1, .system_files = { -1, -1, -1 }, .stream = -1 \
	}

static void release_cleanup(struct snapshot *snapshot)
{
	pi_hook_log_clear(&snapshot->log);
	for (size_t i = 0; i < PI_COUNT(snapshot->system_files); i++)
		pi_close(snapshot->system_files[i]);
	pi_close(snapshot->stream);
}

int pi_swtrace_open_stream(const char *path, int flags, struct pi_err *err)
{
	int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
	struct stat status;

	if (fd < 0 && errno != ELOOP && errno != ENXIO)
		return pi_fail(err, errno, "cannot write %s: %m", path);
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return fd;
	pi_close(fd);
	return pi_fail(err, EPERM, "cannot stream to %s, which is a link or not a file", path);
}

static void renumber_code(struct snapshot *snapshot, struct pi_record *record)
{
	uint32_t *number = record->type == PI_RECORD_SAMPLE ? &record->sample.code
			   : record->type == PI_RECORD_CODE ? &record->code.number
							    : NULL;

	if (record->type == PI_RECORD_SESSION && record->time_ns != snapshot->session_ns) {
		snapshot->session_ns = record->time_ns;
		snapshot->code_base = snapshot->last_code;
	}
	if (number && *number) {
		*number += snapshot->code_base;
		snapshot->last_code = PI_MAX(snapshot->last_code, *number);
	}
}

/* The file is a run of recordings, and may lack the first one's start or any one's end. */
static int merge_system_file(struct snapshot *snapshot, struct pi_reader *reader,
			     struct pi_err *err)
{
	struct pi_hook_log *log = &snapshot->log;
	struct pi_entry entry;
	int rc;

	pi_writer_switch_names(log->writer, pi_reader_names(reader));
	while ((rc = pi_reader_next(reader, &entry, err)) > 0) {
		struct pi_record *record = &entry.record;
		renumber_code(snapshot, record);
		if (record->type == PI_RECORD_SESSION && record->time_ns >= snapshot->taken_ns)
			break;
		if (record->type == PI_RECORD_SESSION || record->type == PI_RECORD_END)
			continue;
		pi_hook_log_add_until(log, record->time_ns);
		pi_hook_log_add_record(log, record);
	}
	pi_writer_switch_names(log->writer, NULL);
	return rc == -EBADMSG ? 0 : PI_MIN(rc, 0);
}

static int write_recording(struct snapshot *snapshot, int fd, struct pi_err *err)
{
	struct pi_hook_log *log = &snapshot->log;
	int rc = 0;

	if (!(log->writer = pi_writer_new(fd, NULL)))
		return pi_fail(err, ENOMEM, "out of memory");
	pi_hook_log_add_session(log, snapshot->start_ns);
	pi_hook_log_add_event(log, snapshot->start_ns);
	for (size_t i = 0; rc == 0 && i < PI_COUNT(snapshot->system_files); i++) {
		if (snapshot->system_files[i] < 0)
			continue;
		PI_CLEANUP(pi_reader_free)
		struct pi_reader *reader = pi_reader_new(snapshot->system_files[i]);
		rc = reader ? merge_system_file(snapshot, reader, err)
			    : pi_fail(err, ENOMEM, "out of memory");
	}
	pi_hook_log_add_all(log, snapshot->end_ns);
	pi_hook_log_add_note(
		log, snapshot->end_ns, "The system majors filled their buffer; the last ",
		snapshot->tally.dropped,
		" records were dropped. Give init a larger size, or the mode wrap or stream.");
	pi_hook_log_add_note(log, snapshot->end_ns,
			     "The system majors' buffer wrapped; the oldest ",
			     snapshot->tally.overwritten, " records were overwritten.");
	if (snapshot->note.msg[0])
		pi_hook_log_add_record(log, &(struct pi_record){ PI_RECORD_NOTE, snapshot->end_ns,
								 .note = { snapshot->note.msg } });
	pi_hook_log_add_record(log, &(struct pi_record){ PI_RECORD_END,
							 PI_MAX(snapshot->end_ns, log->last_ns),
							 .end = { -1 } });
	if (rc == 0)
		rc = pi_writer_flush(log->writer, err);
	pi_writer_free(pi_take(log->writer));
	return rc;
}

/* Adds the hooks that came after the recorder's last round. */
static int complete_stream(struct snapshot *snapshot, const char *path,
			   const struct pi_hook_pool *pool, struct pi_err *err)
{
	const struct pi_harvest *harvest = &snapshot->log.harvest;
	int fd = snapshot->stream = pi_swtrace_open_stream(path, O_RDWR | O_APPEND, err);

	if (fd < 0)
		return fd;
	if (pi_harvest_take(&snapshot->log.harvest, pool) < 0)
		return pi_fail(err, ENOMEM, "out of memory");

	bool needed = harvest->heap.count > 0 || harvest->dropped > 0 || snapshot->note.msg[0] ||
		      lseek(fd, 0, SEEK_END) == 0;
	int rc = needed ? write_recording(snapshot, fd, err) : 0;
	if (rc < 0)
		return pi_wrap(err, rc, "cannot write %s", path);
	return fstat(fd, &snapshot->stream_status) == 0 ? 0 : pi_fail(err, errno, "%s: %m", path);
}

static int collect(struct snapshot *snapshot, const struct pi_swtrace *facility, struct pi_err *err)
{
	const struct pi_swtrace_settings *settings = &facility->settings;
	PI_CLEANUP(pi_hook_pool_unmap)
	struct pi_hook_pool pool = { .generation = settings->generation,
				     .wraps = settings->mode == PI_SWTRACE_WRAP };
	struct pi_err error_flags;

	int rc = pi_hook_pool_map(&pool, facility->dir, err);
	if (rc < 0)
		return rc;
	if (pi_swtrace_recorder_error(facility->dir, &error_flags))
		pi_err_set(&snapshot->note,
			   "The recorder of the system majors or the stream stopped: %.900s.",
			   error_flags.msg);
	if (settings->mode == PI_SWTRACE_STREAM)
		return complete_stream(snapshot, settings->file, &pool, err);
	snapshot->tally = pi_system_tally_read(facility->dir);
	snapshot->system_files[0] =
		pi_runtime_file_open(facility->dir, PI_SWTRACE_OLDER_SYSTEM_FILE, O_RDONLY, NULL);
	snapshot->system_files[2] =
		pi_runtime_file_open(facility->dir, PI_SWTRACE_ITRACE_FILE, O_RDONLY, NULL);
	snapshot->system_files[1] =
		pi_runtime_file_open(facility->dir, PI_SWTRACE_SYSTEM_FILE, O_RDONLY, NULL);
	return pi_harvest_copy(&snapshot->log.harvest, &pool) < 0
		       ? pi_fail(err, ENOMEM, "out of memory")
		       : 0;
}

static int take_snapshot(struct snapshot *snapshot, struct pi_err *err)
{
	PI_CLEANUP(pi_swtrace_unlock) struct pi_swtrace facility = PI_SWTRACE_UNLOCKED;
	const struct pi_swtrace_settings *settings = &facility.settings;
	struct pi_err later;

	int rc = pi_swtrace_lock(&facility, err);
	if (rc == 0)
		rc = pi_swtrace_stop_recorder(&facility, err);
	if (rc < 0)
		return rc;

	uint64_t now = snapshot->taken_ns = pi_now();
	snapshot->start_ns = settings->first_on_ns ? settings->first_on_ns : now;
	snapshot->end_ns = settings->state == PI_SWTRACE_OFF && settings->first_on_ns
				   ? settings->last_off_ns
				   : now;
	if (settings->captured) {
		pi_err_set(&snapshot->note,
			   "The hooks are in the file of `pinspect record`, which took them.");
		return 0;
	}
	rc = collect(snapshot, &facility, err);

	int restarted = pi_swtrace_start_recorder(&facility, rc < 0 ? &later : err);
	return rc < 0 ? rc : restarted;
}

static int copy_stream(const struct snapshot *snapshot, int fd, struct pi_err *err)
{
	char bytes[16384];

	for (off_t done = 0, size = snapshot->stream_status.st_size; done < size;) {
		ssize_t got = pread(snapshot->stream, bytes,
				    PI_MIN(sizeof(bytes), (size_t)(size - done)), done);
		if (got == 0)
			return pi_fail(err, EIO, "the stream was emptied meanwhile");

		ssize_t written = got < 0 ? got : write(fd, bytes, (size_t)got);
		if (written < 0 && errno != EINTR)
			return pi_fail(err, errno, "%m");
		done += PI_MAX(written, 0);
	}
	return 0;
}

static int write_snapshot(struct snapshot *snapshot, int fd, struct pi_err *err)
{
	return (snapshot->stream >= 0 ? copy_stream(snapshot, fd, err)
				      : write_recording(snapshot, fd, err));
}

int pi_swtrace_save_to(int fd, struct pi_err *err)
{
	PI_CLEANUP(release) struct snapshot snapshot = NO_SNAPSHOT;
	int rc = take_snapshot(&snapshot, err);

	return rc < 0 ? rc : write_snapshot(&snapshot, fd, err);
}

/* Closes `fd`. If it is negative, errno says why. */
static int write_file(struct snapshot *snapshot, int fd, struct pi_err *err)
{
	if (fd < 0)
		return pi_fail(err, errno, "%m");

	int rc = write_snapshot(snapshot, fd, err);
	return close(fd) < 0 && rc == 0 ? pi_fail(err, errno, "%m") : rc;
}

static int replace_file(struct snapshot *snapshot, const char *path, struct pi_err *err)
{
	PI_CLEANUP(free) char *draft = NULL;

	if (asprintf(&draft, "%s.%d.%x", path, gettid(), (unsigned)snapshot->taken_ns) < 0) {
		draft = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}

	int rc = write_file(snapshot, pi_private_create(AT_FDCWD, draft), err);
	if (rc == 0 && rename(draft, path) < 0)
		rc = pi_fail(err, errno, "%m");
	if (rc < 0)
		unlink(draft);
	return rc;
}

int pi_swtrace_save(const char *path, struct pi_err *err)
{
	PI_CLEANUP(release) struct snapshot snapshot = NO_SNAPSHOT;
	struct stat old;

	if (!*path)
		return pi_fail(err, EINVAL, "the file has no name");

	bool is_link = lstat(path, &old) == 0 && S_ISLNK(old.st_mode);
	int rc = is_link ? 0 : pi_check_replaceable(AT_FDCWD, path, path, err);
	if (rc == 0)
		rc = take_snapshot(&snapshot, err);
	if (rc < 0)
		return rc;
	if (lstat(path, &old) < 0)
		rc = replace_file(&snapshot, path, err);
	else if (S_ISLNK(old.st_mode))
		rc = pi_fail(err, EPERM, "it is a link");
	else if (!S_ISREG(old.st_mode))
		rc = write_file(&snapshot, open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY),
				err);
	else if (old.st_dev != snapshot.stream_status.st_dev ||
		 old.st_ino != snapshot.stream_status.st_ino)
		rc = replace_file(&snapshot, path, err);
	return rc < 0 ? pi_wrap(err, rc, "cannot write %s", path) : 0;
}
