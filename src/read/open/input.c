#include "read/open/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "calltree/player.h"
#include "format/part_name.h"
#include "read/fleet/fetch.h"
#include "read/interchange/import.h"
#include "read/open/files.h"

static int play_back_trace(struct pi_input *input, const struct pi_query *query, struct pi_err *err)
{
	int trees = query->as_stored ? -ENOMSG : pi_call_trace_replay(input->fd, err);

	if (trees < 0)
		return trees == -ENOMSG ? 0 : trees;
	close(input->fd);
	input->fd = trees;
	return 0;
}

static int prepare_scan(const struct pi_input *input, bool rereadable, struct pi_err *err)
{
	struct pi_scan *scan = input->scan;

	scan->progress = input->progress;
	return rereadable && !scan->query.keeps_intervals
		       ? pi_reader_unify_intervals(scan->reader, err)
		       : 0;
}

/* Whatever the input is, the scan gets a recording. */
static int begin_scan(struct pi_input *input, const struct pi_query *query, struct pi_err *err)
{
	int rc = play_back_trace(input, query, err);
	struct pi_head head;

	if (rc == 0)
		rc = pi_head_read(&head, input->fd, err);
	if (rc < 0)
		return rc;

	/* What is no recording may have no end, and is left for the reader to refuse. */
	bool rereadable = lseek(input->fd, 0, SEEK_CUR) == (off_t)head.size;
	if (pi_is_foreign(&head) ||
	    (!rereadable && (query->rereads || pi_query_has_tasks(query) ||
			     (pi_is_recording(&head) && !query->keeps_intervals)))) {
		rc = (int)pi_input_convert(input->fd, &head, query, &input->copy, err);
		if (rc < 0)
			return rc;
		lseek(input->copy, 0, SEEK_SET);
		head.size = 0;
		rereadable = true;
	}
	input->scan = pi_scan_new(input->copy >= 0 ? input->copy : input->fd, query);
	if (!input->scan || !pi_reader_unread(input->scan->reader, head.bytes, head.size))
		return pi_fail(err, ENOMEM, "out of memory");
	return prepare_scan(input, rereadable, err);
}

static int open_file(struct pi_input *input, bool is_default, const struct pi_query *query,
		     struct pi_err *err)
{
	bool piped = strcmp(input->path, "-") == 0;

	input->fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(input->path, O_RDONLY | O_CLOEXEC);
	if (piped)
		input->path = "standard input";
	if (input->fd < 0)
		return pi_fail(err, errno, "%s: %m%s", input->path,
			       errno == ENOENT && is_default
				       ? "; name a recording, or make one with 'pinspect record'"
				       : "");

	int rc = begin_scan(input, query, err);
	return rc < 0 ? pi_wrap(err, rc, "%s", input->path) : 0;
}

static int refuse_period(const struct pi_input *input, const struct pi_period *period,
			 struct pi_err *err)
{
	const struct pi_series *series = input->series;
	bool too_early = period->until_ns && period->until_ns <= series->earliest_ns;

	if (too_early || period->since_ns > series->latest_ns)
		return pi_fail(
			err, ERANGE, "%s: nothing was recorded %s %s; the %s is from %s",
			input->path, too_early ? "before" : "since",
			pi_clock_text(too_early ? period->until_ns : period->since_ns).text,
			too_early ? "first record" : "last change",
			pi_clock_text(too_early ? series->earliest_ns : series->latest_ns).text);
	return pi_fail(err, ERANGE, "%s: nothing was recorded between %s and %s", input->path,
		       pi_clock_text(period->since_ns).text, pi_clock_text(period->until_ns).text);
}

int pi_input_open(struct pi_input *input, const char *const *paths, size_t count,
		  const struct pi_query *query, struct pi_err *err)
{
	const char *first = count > 0 ? paths[0] : PI_DEFAULT_FILE;
	struct stat file;

	input->fd = input->copy = -1;
	input->path = count > 1 ? "these files" : first;
	if (count <= 1 && !pi_period_is_set(&query->period) &&
	    (strcmp(first, "-") == 0 || stat(first, &file) < 0 || !S_ISDIR(file.st_mode)))
		return open_file(input, count == 0, query, err);
	if (!(input->series = calloc(1, sizeof(*input->series))))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_input_gather(input, count > 0 ? paths : &first, PI_MAX(count, 1), query, err);
	if (rc < 0)
		return rc;
	if (input->series->parts.count == 0)
		return refuse_period(input, &query->period, err);
	input->scan = pi_scan_of_series(input->series, query);
	return input->scan ? prepare_scan(input, true, err) : pi_fail(err, ENOMEM, "out of memory");
}

int pi_input_open_fleet(struct pi_input *input, struct pi_database *database,
			const struct pi_selection *selection, const struct pi_query *query,
			struct pi_err *err)
{
	struct pi_query of_sums = *query;

	input->path = "the fleet";
	input->fd = -1;
	input->copy = memfd_create("pinspect-input", MFD_CLOEXEC);
	if (input->copy < 0)
		return pi_fail(err, errno, "make a temporary file: %m");
	if (!(input->sums = malloc(sizeof(*input->sums))))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_fleet_fetch(database, selection, query, input->copy, input->sums, err);
	if (rc < 0)
		return rc;
	lseek(input->copy, 0, SEEK_SET);
	of_sums.period = (struct pi_period){ 0 };
	of_sums.sums = input->sums;
	input->scan = pi_scan_new(input->copy, &of_sums);
	return input->scan ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

int pi_input_check_output(const struct pi_input *input, const char *path, struct pi_err *err)
{
	bool standard = !path || strcmp(path, "-") == 0;
	struct stat file, own;

	if ((standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) < 0 ||
	    !S_ISREG(file.st_mode))
		return 0;
	if (input->series ? pi_series_has_file(input->series, &file)
			  : fstat(input->fd, &own) == 0 && own.st_dev == file.st_dev &&
				    own.st_ino == file.st_ino)
		return pi_fail(err, EINVAL, "%s is %s; write to another file",
			       standard ? "standard output" : path,
			       input->series ? "one of the recordings" : "the recording itself");
	return 0;
}

static void warn_of_unmatched(const struct pi_input *input)
{
	const struct pi_scan *scan = input->scan;
	const struct pi_frame_choice *frames = &scan->query.frames;
	const char *function =
		"function; it takes a whole name, or a pattern such as '*Cart.total'";
	const struct {
		const char *option, *what;
		const struct pi_patterns *patterns;
		uint32_t matched;
	} options[] = {
		{ "--exclude", function, &frames->exclude, scan->frame_filter.excluded },
		{ "--hide", function, &frames->hide, scan->frame_filter.hidden },
		{ "--fold", "package, library or function", &frames->fold,
		  scan->frame_filter.folded },
		{ "--exclude-thread", "thread", &scan->query.excluded_threads,
		  scan->excluded_threads },
	};

	for (size_t i = 0; i < PI_COUNT(options); i++)
		for (size_t place = 0; place < options[i].patterns->count; place++)
			if (!(options[i].matched >> place & 1))
				pi_input_warn(input, "%s '%s' matches no sampled %s",
					      options[i].option, options[i].patterns->items[place],
					      options[i].what);
}

int pi_input_finish(const struct pi_input *input, int rc, struct pi_err *err)
{
	const struct pi_file_health *health = pi_reader_health(input->scan->reader);

	if (input->progress)
		input->progress(0, 0);
	/* Where nothing was intact, the failure itself names the damage. */
	for (size_t i = 0; rc != -EBADMSG && i < health->warning_count; i++)
		pi_input_warn(input, "%s%s%s", input->series ? "" : input->path,
			      input->series ? "" : ": ", health->warnings[i]);
	if (rc == 0 && input->scan->samples > 0)
		warn_of_unmatched(input);
	return rc < 0 ? pi_wrap(err, rc, "%s", input->path) : 0;
}

void pi_input_close(struct pi_input *input)
{
	pi_scan_free(input->scan);
	pi_close(input->copy);
	pi_close(input->fd);
	if (input->series)
		pi_series_clear(input->series);
	free(input->series);
	free(input->sums);
}
