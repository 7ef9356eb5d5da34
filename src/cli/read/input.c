#include "cli/read/input.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>

#include "calltree/player.h"
#include "cli/cli.h"
#include "cli/read/destination.h"
#include "cli/read/fleet_input.h"
#include "cli/read/operands.h"
#include "cli/read/progress.h"
#include "cli/read/query_options.h"
#include "read/interchange/import.h"

static int play_back_trace(struct pi_input *input, const struct pi_query *query, struct pi_err *err)
{
	int trees = query->as_stored ? -ENOMSG : pi_call_trace_replay(input->fd, err);

	if (trees < 0)
		return trees == -ENOMSG ? 0 : trees;
	close(input->fd);
	input->fd = trees;
	return 0;
}

static int prepare_scan(struct pi_scan *scan, bool rereadable, struct pi_err *err)
{
	scan->progress = pi_show_progress;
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
		rc = (int)pi_operand_convert(input->fd, &head, query, &input->copy, err);
		if (rc < 0)
			return rc;
		lseek(input->copy, 0, SEEK_SET);
		head.size = 0;
		rereadable = true;
	}
	input->scan = pi_scan_new(input->copy >= 0 ? input->copy : input->fd, query);
	if (!input->scan || !pi_reader_unread(input->scan->reader, head.bytes, head.size))
		return pi_fail(err, ENOMEM, "out of memory");
	return prepare_scan(input->scan, rereadable, err);
}

static int open_file(struct pi_input *input, const char *path, const struct pi_query *query)
{
	bool piped = path && strcmp(path, "-") == 0;
	struct pi_err err;

	*input = (struct pi_input){ .path = piped ? "standard input" : path, .copy = -1 };
	if (!path)
		input->path = PI_DEFAULT_FILE;
	input->fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(input->path, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0) {
		bool no_default = errno == ENOENT && !path;
		pi_cli_message("%s: %m%s", input->path,
			       no_default ? "; name a recording, or make one with 'pinspect record'"
					  : "");
		return PI_EXIT_FAILURE;
	}
	if (begin_scan(input, query, &err) < 0) {
		pi_cli_message("%s: %s", input->path, err.msg);
		pi_input_close(input);
		return PI_EXIT_FAILURE;
	}
	return PI_PROCEED;
}

static int refuse_period(const struct pi_input *input, const struct pi_period *period)
{
	const struct pi_series *series = input->series;
	bool too_early = period->until_ns && period->until_ns <= series->earliest_ns;

	if (too_early || period->since_ns > series->latest_ns)
		pi_cli_message(
			"%s: nothing was recorded %s %s; the %s is from %s", input->path,
			too_early ? "before" : "since",
			pi_clock_text(too_early ? period->until_ns : period->since_ns).text,
			too_early ? "first record" : "last change",
			pi_clock_text(too_early ? series->earliest_ns : series->latest_ns).text);
	else
		pi_cli_message("%s: nothing was recorded between %s and %s", input->path,
			       pi_clock_text(period->since_ns).text,
			       pi_clock_text(period->until_ns).text);
	return PI_EXIT_FAILURE;
}

static int open_series(struct pi_input *input, const char *const *paths, size_t count,
		       const struct pi_query *query, bool optional)
{
	struct pi_err err = { "out of memory" };
	int status = PI_EXIT_FAILURE;

	*input = (struct pi_input){ .path = count == 1 ? paths[0] : "these files",
				    .fd = -1,
				    .copy = -1,
				    .series = calloc(1, sizeof(*input->series)) };
	if (!input->series ||
	    pi_operands_gather(input->series, paths, count, query, &input->copy, &err) < 0) {
		pi_cli_message("%s", err.msg);
	} else if (input->series->parts.count == 0) {
		status = optional ? PI_EXIT_OK : refuse_period(input, &query->period);
	} else if (!(input->scan = pi_scan_of_series(input->series, query)) ||
		   prepare_scan(input->scan, true, &err) < 0) {
		pi_cli_message("out of memory");
	} else {
		return PI_PROCEED;
	}
	pi_input_close(input);
	return status;
}

int pi_input_open_paths(struct pi_input *input, const char *const *paths, size_t count,
			const struct pi_query *query, bool optional)
{
	const char *first = count > 0 ? paths[0] : PI_DEFAULT_FILE;
	struct stat file;

	if (pi_period_is_set(&query->period) && (query->from_ns || query->to_ns)) {
		pi_cli_message("choose either --since and --until, or --from and --to");
		return PI_EXIT_USAGE;
	}
	if (count > 1 || pi_period_is_set(&query->period) ||
	    (strcmp(first, "-") != 0 && stat(first, &file) == 0 && S_ISDIR(file.st_mode)))
		return open_series(input, count > 0 ? paths : &first, PI_MAX(count, 1), query,
				   optional);
	return open_file(input, count > 0 ? first : NULL, query);
}

int pi_input_open(struct pi_input *input, int argc, char **argv, const struct pi_query *query)
{
	int status = pi_fleet_check_query(query, (size_t)(argc - optind), argv[0]);

	if (status != PI_PROCEED)
		return status;
	if (pi_query_is_of_fleet(query))
		return pi_input_open_fleet(input, query, argv[0]);
	return pi_input_open_paths(input, (const char *const *)argv + optind,
				   (size_t)(argc - optind), query, false);
}

int pi_input_check_output(const struct pi_input *input, const char *path, struct pi_err *err)
{
	struct stat file;
	bool standard = !path || strcmp(path, "-") == 0;

	if (input->series && (standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) == 0 &&
	    pi_series_has_file(input->series, &file))
		return pi_fail(err, EINVAL, "%s is one of the recordings; write to another file",
			       standard ? "standard output" : path);
	return pi_destination_check(path, input->fd, err);
}

int pi_input_conclude(const struct pi_input *input, int rc, const struct pi_err *err)
{
	const struct pi_file_health *health = pi_reader_health(input->scan->reader);

	pi_show_progress(0, 0);
	/* Where nothing was intact, the failure itself names the damage. */
	for (size_t i = 0; rc != -EBADMSG && i < health->warning_count; i++)
		pi_cli_message("warning: %s%s%s", input->series ? "" : input->path,
			       input->series ? "" : ": ", health->warnings[i]);
	if (rc < 0)
		pi_cli_message("%s: %s", input->path, err->msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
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

int pi_parse_json_option(int argc, char **argv, const char *help, bool *as_json,
			 struct pi_query *query)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		PI_PERIOD_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	*as_json = false;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return PI_EXIT_OK;
		}
		*as_json |= option == 'j';

		int status =
			option == 'j' ? PI_PROCEED : pi_parse_query_option(query, option, argv);
		if (status != PI_PROCEED)
			return status;
	}
	return PI_PROCEED;
}
