#include "read/open/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "calltree/player.h"
#include "format/part_name.h"
#include "read/interchange/import.h"

#define MAX_WARNINGS 8

struct gathering {
	struct pi_input *input;
	const struct pi_query *query;
	size_t skipped;
	bool alone; /* there is one file, so its failure is the command's */
};

void pi_input_warn(const struct pi_input *input, const char *format, ...)
{
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	input->warn(text);
}

int64_t pi_input_convert(int fd, const struct pi_head *head, const struct pi_query *query,
			 int *scratch, struct pi_err *err)
{
	/* Unnamed, so that nothing is left behind. */
	if (*scratch < 0 && (*scratch = memfd_create("pinspect-input", MFD_CLOEXEC)) < 0)
		return pi_fail(err, errno, "make a temporary file: %m");

	off_t offset = lseek(*scratch, 0, SEEK_END);
	int rc = pi_is_foreign(head) ? pi_import(fd, head, query->event, *scratch, err)
				     : pi_head_copy(fd, head, *scratch, err);
	return rc < 0 ? rc : offset;
}

static int add_open_file(struct gathering *gathering, const char *path, int fd, bool reopens,
			 struct pi_err *err)
{
	PI_CLEANUP(pi_close)
	int trees = gathering->query->as_stored ? -ENOMSG : pi_call_trace_replay(fd, err);
	struct pi_head head;

	if (trees < 0 && trees != -ENOMSG)
		return trees;
	if (trees >= 0)
		fd = trees;

	int rc = pi_head_read(&head, fd, err);
	if (rc < 0)
		return rc;
	if (reopens && trees < 0 && !pi_is_foreign(&head))
		return pi_series_add(gathering->input->series, path, fd, 0, false, err);

	int64_t offset =
		pi_input_convert(fd, &head, gathering->query, &gathering->input->copy, err);
	return offset < 0 ? (int)offset
			  : pi_series_add(gathering->input->series, path, gathering->input->copy,
					  (uint64_t)offset, true, err);
}

static int add_file(struct gathering *gathering, const char *path, bool listed, struct pi_err *err)
{
	bool piped = strcmp(path, "-") == 0;
	PI_CLEANUP(pi_close) int fd = piped ? dup(STDIN_FILENO) : pi_series_open_path(path);
	struct stat file;

	/* A shell's pattern may have named what --keep has deleted since. */
	if (fd == -ENOENT && !listed && (gathering->alone || !pi_part_name_time(basename(path))))
		return pi_fail(err, ENOENT, "%s: %s", path, strerror(ENOENT));
	if (fd == -ENOENT && listed)
		return 0;
	if (piped)
		path = "standard input";

	int rc = fd < 0 ? pi_fail(err, -fd, "%s", strerror(-fd))
			: add_open_file(gathering, path, fd,
					!piped && fstat(fd, &file) == 0 && S_ISREG(file.st_mode),
					err);
	if (rc == -ENOMEM || (rc < 0 && gathering->alone && !listed))
		return pi_wrap(err, rc, "%s", path);
	if (rc < 0 && ++gathering->skipped <= MAX_WARNINGS)
		pi_input_warn(gathering->input, "left out %s: %s", path, err->msg);
	return 0;
}

static int add_folder(struct gathering *gathering, const char *path, struct pi_err *err)
{
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	DIR *folder = opendir(path);
	size_t found = 0;
	int rc = 0;

	if (!folder)
		return pi_fail(err, errno, "%s: %m", path);
	for (struct dirent *entry; rc == 0 && (entry = readdir(folder));) {
		PI_CLEANUP(free) char *file = NULL;
		struct stat status;
		if (!pi_is_recording_name(entry->d_name) ||
		    (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
		     !S_ISREG(status.st_mode)))
			continue;
		found++;
		if (asprintf(&file, "%s%s%s", path, slash, entry->d_name) < 0) {
			file = NULL;
			rc = pi_fail(err, ENOMEM, "out of memory");
		} else {
			rc = add_file(gathering, file, true, err);
		}
	}
	closedir(folder);
	if (found == 0 && gathering->alone)
		return pi_fail(err, ENOENT,
			       "%s: this folder holds no recording (*" PI_FINISHED
			       " or *.jfr); folders in it are not searched",
			       path);
	return rc;
}

static int check_kinds(const struct pi_series *series, const struct pi_query *query,
		       struct pi_err *err)
{
	for (size_t i = 0; i < series->parts.count; i++) {
		const struct pi_part *part = &series->parts.items[i];
		if ((part->imported || !part->start_ns) && pi_period_is_set(&query->period))
			return pi_fail(err, ENODATA, "%s has no times for --since and --until",
				       part->path);
		if (part->imported != series->parts.items[0].imported)
			return pi_fail(
				err, EINVAL,
				"%s is another tool's file, and cannot be added to recordings",
				(part->imported ? part : series->parts.items)->path);
	}
	return 0;
}

/* Collapsed stacks do not say what they count, so they cannot be added to the time of a pprof
 * file. */
static void warn_of_other_events(const struct pi_input *input)
{
	const struct pi_series *series = input->series;
	const struct pi_part *first = series->parts.items;

	for (const struct pi_part *part = first; part < first + series->parts.count; part++) {
		if (!part->imported || strcmp(part->first_event, first->first_event) == 0)
			continue;
		pi_input_warn(input,
			      "%s counts %s and %s counts %s, which do not add up; "
			      "choose one with -e",
			      first->path, first->first_event, part->path, part->first_event);
		return;
	}
}

int pi_input_gather(struct pi_input *input, const char *const *paths, size_t count,
		    const struct pi_query *query, struct pi_err *err)
{
	struct pi_series *series = input->series;
	struct gathering gathering = { input, query, .alone = count == 1 };
	struct stat file;
	int rc = 0;

	for (size_t i = 0; i < count && rc == 0; i++)
		rc = stat(paths[i], &file) == 0 && S_ISDIR(file.st_mode) &&
				     strcmp(paths[i], "-") != 0
			     ? add_folder(&gathering, paths[i], err)
			     : add_file(&gathering, paths[i], false, err);
	series->left_out = gathering.skipped;
	if (gathering.skipped > MAX_WARNINGS)
		pi_input_warn(input, "left out %zu more files", gathering.skipped - MAX_WARNINGS);
	if (rc == 0 && series->parts.count == 0)
		rc = pi_fail(err, ENODATA, "%s",
			     gathering.skipped ? "none of the files can be read"
					       : "nothing has been recorded there yet");
	if (rc == 0)
		rc = check_kinds(series, query, err);
	if (rc == 0 && !query->event)
		warn_of_other_events(input);
	if (rc == 0)
		pi_series_settle(series, &query->period);
	return rc;
}
