#include "record/output/rotation.h"

#include <stdio.h>

#include "base/period.h"

#define RETRY_NS PI_SECOND

/* A disk that is always nearly full must not fill the log as well. */
#define QUIET_NS (60 * PI_SECOND)

static struct pi_writer *writer_of(struct pi_recorder *recorder)
{
	return pi_recorder_recording(recorder)->writer;
}

static bool report_error(struct pi_rotation *rotation, const char *what, const char *outlook)
{
	char text[sizeof(struct pi_err) + 200];

	if (pi_now() < rotation->quiet_until_ns)
		return false;
	rotation->quiet_until_ns = pi_now() + QUIET_NS;
	snprintf(text, sizeof(text), "%s; %s", what, outlook);
	rotation->rules.on_message(text);
	return true;
}

/* Files end at regular times, unless one ended early or we were held up. */
static void plan_next_file(struct pi_rotation *rotation)
{
	uint64_t now = pi_now(), length = rotation->rules.file.ns;
	bool on_time = now - rotation->due_ns < length / 2;

	rotation->due_ns = length ? (on_time ? rotation->due_ns : now) + length : UINT64_MAX;
}

int pi_rotation_open(struct pi_rotation *rotation, const char *path,
		     const struct pi_rotation_rules *rules, struct pi_err *err)
{
	*rotation = (struct pi_rotation){ .rules = *rules, .file.fd = -1 };
	/* A larger file could be deleted as soon as it is finished, before anyone has read it. */
	if (rules->keep.bytes)
		rotation->rules.file.bytes =
			PI_MIN(rules->file.bytes ?: UINT64_MAX, rules->keep.bytes / 2);
	plan_next_file(rotation);
	return pi_folder_open(&rotation->folder, path, err)
		       ?: pi_folder_add(&rotation->folder, &rotation->file, err);
}

static void finish_file(struct pi_rotation *rotation, struct pi_recorder *recorder)
{
	struct pi_err err;

	if (rotation->file.fd >= 0 &&
	    pi_folder_finish(&rotation->folder, &rotation->file,
			     recorder ? pi_writer_size(writer_of(recorder)) : 0, &err) < 0)
		report_error(rotation, err.msg, "its samples may be missing");
}

static void prune(struct pi_rotation *rotation, struct pi_recorder *recorder)
{
	uint64_t pending = rotation->file.fd >= 0 ? pi_writer_size(writer_of(recorder)) : 0;
	struct pi_err err;

	if (pi_folder_prune(&rotation->folder, rotation->rules.keep, pending, &err) < 0)
		report_error(rotation, err.msg, "the folder may outgrow --keep");
}

void pi_rotation_close(struct pi_rotation *rotation, struct pi_recorder *recorder)
{
	if (!rotation->folder.path)
		return;
	finish_file(rotation, recorder);
	/* A command that never started must not delete anything. */
	if (recorder && pi_writer_size(writer_of(recorder)) > 0)
		prune(rotation, recorder);
	pi_folder_close(&rotation->folder);
}

bool pi_rotation_is_due(const struct pi_rotation *rotation, struct pi_recorder *recorder)
{
	uint64_t most = rotation->rules.file.bytes;

	return rotation->folder.path && (pi_now() >= rotation->due_ns ||
					 (most && rotation->file.fd >= 0 && !rotation->stuck &&
					  pi_writer_size(writer_of(recorder)) >= most));
}

static void begin_outage(struct pi_rotation *rotation, const struct pi_err *cause)
{
	struct pi_err what;

	if (rotation->outage_ns)
		return;
	rotation->outage_ns = pi_clock_ns(CLOCK_REALTIME);
	rotation->cause = *cause;
	pi_err_set(&what, "cannot write to %s: %s", rotation->folder.path, cause->msg);
	rotation->told_outage = report_error(rotation, what.msg,
					     "samples count as lost until that is possible again");
}

/* Turns a flush that failed on the file into an outage, and ends the outage after a good one. */
static int absorb(struct pi_rotation *rotation, struct pi_recorder *recorder, int rc,
		  const struct pi_err *err)
{
	if (rc < 0 && !pi_writer_lost_file(writer_of(recorder)))
		return rc;
	if (rc < 0 && rotation->file.fd >= 0) {
		begin_outage(rotation, err);
		finish_file(rotation, recorder);
		rotation->due_ns = pi_now() + RETRY_NS;
	}
	if (rc == 0 && rotation->outage_ns) {
		if (rotation->told_outage)
			rotation->rules.on_message("files are being written again");
		rotation->outage_ns = 0;
	}
	prune(rotation, recorder);
	return 0;
}

int pi_rotation_flush(struct pi_rotation *rotation, struct pi_recorder *recorder,
		      struct pi_err *err)
{
	return absorb(rotation, recorder, pi_recorder_flush(recorder, err), err);
}

int pi_rotation_rotate(struct pi_rotation *rotation, struct pi_recorder *recorder, uint64_t cpu_ns,
		       struct pi_err *err)
{
	struct pi_folder_file next;

	rotation->stuck = pi_folder_add(&rotation->folder, &next, err) < 0;
	if (rotation->stuck) {
		if (rotation->file.fd >= 0)
			report_error(rotation, err->msg, "the present one goes on");
		rotation->due_ns = pi_now() + RETRY_NS;
		return 0;
	}

	int rc = pi_recorder_end_file(recorder, cpu_ns, err);
	if (rc < 0 && pi_writer_lost_file(writer_of(recorder))) {
		begin_outage(rotation, err);
		rc = 0;
	}
	finish_file(rotation, recorder);
	rotation->file = next;
	pi_recorder_begin_file(recorder, next.fd);
	if (rotation->outage_ns)
		pi_recording_note(
			pi_recorder_recording(recorder), PI_NOT_REPEATED,
			"Nothing could be written from %s until this file began: %s. What "
			"was sampled meanwhile counts as lost here.",
			pi_clock_text(rotation->outage_ns).text, rotation->cause.msg);
	plan_next_file(rotation);
	/* The new file is flushed at once, so that readers can tell where the previous file
	 * ends. */
	return rc < 0 ? rc
		      : absorb(rotation, recorder, pi_writer_flush(writer_of(recorder), err), err);
}
