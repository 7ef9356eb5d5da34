#include "cli/input.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/mman.h>

#include "calls/player.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "import/import.h"

/* Unnamed, so that nothing is left behind. */
static int scratch_file(struct pi_err *err)
{
	int fd = memfd_create("pinspect-input", MFD_CLOEXEC);

	return fd < 0 ? pi_fail(err, errno, "make a temporary file: %m") : fd;
}

static int copy_rest(int fd, const struct pi_head *head, int copy, struct pi_err *err)
{
	char block[1 << 16];
	ssize_t size = (ssize_t)head->size;

	memcpy(block, head->bytes, head->size);
	for (; size > 0; size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block))))
		if (write(copy, block, (size_t)size) != size)
			return pi_fail(err, errno, "write to a temporary file: %m");
	return size < 0 ? pi_fail(err, errno, "%m") : 0;
}

static int play_back_trace(struct pi_input *input, const struct pi_query *query, struct pi_err *err)
{
	int trees = query->as_stored ? -ENOMSG : pi_call_trace_replay(input->fd, err);

	if (trees < 0)
		return trees == -ENOMSG ? 0 : trees;
	close(input->fd);
	input->fd = trees;
	return 0;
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

	bool foreign = pi_is_foreign(&head);
	if (foreign || ((query->rereads || pi_query_has_tasks(query)) &&
			lseek(input->fd, 0, SEEK_CUR) != (off_t)head.size)) {
		input->copy = scratch_file(err);
		if (input->copy < 0)
			return input->copy;
		rc = (foreign ? pi_import : copy_rest)(input->fd, &head, input->copy, err);
		if (rc < 0)
			return rc;
		lseek(input->copy, 0, SEEK_SET);
		head.size = 0;
	}
	input->scan = pi_scan_new(input->copy >= 0 ? input->copy : input->fd, query);
	if (!input->scan || !pi_reader_unread(input->scan->reader, head.bytes, head.size))
		return pi_fail(err, ENOMEM, "out of memory");
	input->scan->progress = pi_show_progress;
	return 0;
}

int pi_input_open_path(struct pi_input *input, const char *path, const struct pi_query *query)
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

int pi_input_open(struct pi_input *input, int argc, char **argv, const struct pi_query *query)
{
	if (argc - optind > 1)
		return pi_cli_usage_error(argv[0], "one recording at a time: '%s' is a second",
					  argv[optind + 1]);
	return pi_input_open_path(input, optind < argc ? argv[optind] : NULL, query);
}

int pi_input_conclude(const struct pi_input *input, int rc, const struct pi_err *err)
{
	const struct pi_file_health *health = pi_reader_health(input->scan->reader);

	pi_show_progress(-1, true);
	/* Where nothing was intact, the failure itself names the damage. */
	for (size_t i = 0; rc != -EBADMSG && i < health->warning_count; i++)
		pi_cli_message("warning: %s: %s", input->path, health->warnings[i]);
	if (rc < 0)
		pi_cli_message("%s: %s", input->path, err->msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}

void pi_input_close(struct pi_input *input)
{
	pi_scan_free(input->scan);
	pi_close(input->copy);
	close(input->fd);
}

int pi_parse_json_option(int argc, char **argv, const char *help, bool *as_json)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	*as_json = false;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return PI_EXIT_OK;
		}
		if (option != 'j')
			return pi_cli_bad_option(argv[0], option, argv);
		*as_json = true;
	}
	return PI_PROCEED;
}
