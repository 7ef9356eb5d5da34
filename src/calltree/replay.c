/* Makes a recording of the trees in a call trace, for the commands that read profiles. */
#include <sys/mman.h>

#include "calltree/player.h"
#include "calltree/receiver.h"
#include "format/reader.h"

/* The session and the event come first. */
#define RECORDS_TO_PEEK 2

struct replay {
	struct pi_player player;
	struct pi_names *names;
	struct pi_writer *writer;
	uint64_t time_ns;
	bool unwritten;
};

static bool is_trace(int fd)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	struct pi_entry entry;
	struct pi_err ignored;

	for (int i = 0; reader && i < RECORDS_TO_PEEK; i++) {
		if (pi_reader_next(reader, &entry, &ignored) <= 0)
			break;
		if (entry.record.type == PI_RECORD_EVENT)
			return strcmp(entry.record.event.engine, PI_TRACE_ENGINE) == 0;
	}
	return false;
}

static int write_trees(struct replay *replay, struct pi_err *err)
{
	struct pi_call_profile profile = pi_player_profile(&replay->player);

	if (replay->unwritten &&
	    !pi_call_profile_record(&profile, replay->writer, replay->names, replay->time_ns))
		return pi_fail(err, ENOMEM, "out of memory");
	replay->unwritten = false;
	return 0;
}

static int take(struct replay *replay, const struct pi_record *record, struct pi_err *err)
{
	struct pi_record event = pi_calls_event(true, record->time_ns);
	bool begins =
		record->type == PI_RECORD_CALL_SETUP && record->call_setup.action == PI_CALLS_BEGIN;
	int rc = begins || record->type == PI_RECORD_END ? write_trees(replay, err) : 0;

	replay->time_ns = record->time_ns;
	replay->unwritten |= begins;
	if (record->type == PI_RECORD_EVENT)
		pi_writer_add(replay->writer, &event);
	else if (record->type == PI_RECORD_SESSION || record->type == PI_RECORD_PROCESS ||
		 record->type == PI_RECORD_NOTE)
		pi_writer_add(replay->writer, record);
	return rc < 0 ? rc : pi_player_play(&replay->player, record, err);
}

/* A trace that is not complete gives a recording that is not, and says why. */
static void finish(struct replay *replay, const struct pi_file_health *health)
{
	struct pi_record record = { .type = PI_RECORD_NOTE, .time_ns = replay->time_ns };

	for (size_t i = 0; i < health->warning_count; i++) {
		record.note.text = health->warnings[i];
		pi_writer_add(replay->writer, &record);
	}
	record.type = PI_RECORD_END;
	record.end.wait_status = -1;
	if (health->complete)
		pi_writer_add(replay->writer, &record);
}

static int convert(struct replay *replay, int from, struct pi_err *err)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(from);
	struct pi_entry entry;
	int rc = reader && replay->writer ? 0 : pi_fail(err, ENOMEM, "out of memory");

	while (rc == 0 && (rc = pi_reader_next(reader, &entry, err)) > 0)
		rc = take(replay, &entry.record, err);
	if (rc == 0)
		rc = write_trees(replay, err);
	if (rc < 0)
		return rc;
	finish(replay, pi_reader_health(reader));
	return pi_writer_flush(replay->writer, err);
}

int pi_call_trace_replay(int fd, struct pi_err *err)
{
	off_t start = lseek(fd, 0, SEEK_CUR);
	bool found = start >= 0 && is_trace(fd);

	if (lseek(fd, start, SEEK_SET) < 0 || !found)
		return -ENOMSG;

	PI_CLEANUP(pi_close) int out = memfd_create("call-trees", MFD_CLOEXEC);
	PI_CLEANUP(free) struct replay *replay = calloc(1, sizeof(*replay));
	if (out < 0 || !replay)
		return pi_fail(err, errno, "cannot play it back: %m");
	replay->player.builds_trees = true;
	replay->player.tree_bytes = (size_t)PI_DEFAULT_TREE_MB << 20;
	replay->names = pi_names_new();
	replay->writer = replay->names ? pi_writer_new(out, replay->names) : NULL;

	int rc = convert(replay, fd, err);
	pi_writer_free(replay->writer);
	pi_names_free(replay->names);
	pi_player_clear(&replay->player);
	if (rc < 0)
		return rc;
	rc = out;
	out = -1;
	lseek(rc, 0, SEEK_SET);
	return rc;
}
