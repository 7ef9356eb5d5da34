#include "jprof/agent/recording.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "recorder/command_line.h"
#include "state/jprof_link.h"

int pi_jprof_recording_begin(struct pi_jprof_recording *recording, int fd,
			     const struct pi_record *event, struct pi_err *err)
{
	struct utsname system = { 0 };
	char command[PI_COMMAND_LINE_SIZE];
	bool full = pi_jprof.options->full_commands;

	recording->pid = (uint32_t)getpid();
	recording->names = pi_names_new();
	recording->writer = recording->names ? pi_writer_new(fd, recording->names) : NULL;
	if (!recording->writer)
		return pi_fail(err, ENOMEM, "out of memory");
	uname(&system);
	pi_command_line_of(0, full ? PI_COMMANDS_FULL : PI_COMMANDS_MASKED, command);
	pi_writer_add(recording->writer,
		      &(struct pi_record){ .type = PI_RECORD_SESSION,
					   .time_ns = event->time_ns,
					   .session = { pi_clock_ns(CLOCK_REALTIME), command,
							system.nodename, system.release, PI_VERSION,
							(uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
							.full_commands = full } });
	pi_writer_add(recording->writer, event);
	pi_writer_add(recording->writer,
		      &(struct pi_record){ .type = PI_RECORD_PROCESS,
					   .time_ns = event->time_ns,
					   .pid = recording->pid,
					   .process = { (uint32_t)getppid(),
							program_invocation_short_name, command } });
	return 0;
}

int pi_jprof_recording_end(struct pi_jprof_recording *recording, struct pi_err *err)
{
	int rc = 0;

	if (recording->writer) {
		pi_writer_add(recording->writer, &(struct pi_record){ .type = PI_RECORD_END,
								      .time_ns = pi_now(),
								      .end.wait_status = -1 });
		rc = pi_writer_flush(recording->writer, err);
	}
	pi_writer_free(pi_take(recording->writer));
	pi_names_free(pi_take(recording->names));
	return rc;
}

static int write_trees(const struct pi_call_profile *profile, int fd, struct pi_err *err)
{
	struct pi_record event = pi_calls_event(profile->setup->sources != 0, pi_now());
	struct pi_jprof_recording recording = { 0 };
	struct pi_err later;
	int rc = pi_jprof_recording_begin(&recording, fd, &event, err);

	if (rc == 0 &&
	    !pi_call_profile_record(profile, recording.writer, recording.names, pi_now()))
		rc = pi_fail(err, ENOMEM, "out of memory");

	int ended = pi_jprof_recording_end(&recording, rc ? &later : err);
	return rc ?: ended;
}

int pi_jprof_hand_over(const struct pi_call_profile *profile, unsigned number, struct pi_err *err)
{
	const char *folder = pi_jprof.options->recording;
	PI_CLEANUP(pi_close) int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char unfinished[64] = ".", *name = unfinished + 1;

	/* The recorder has gone, and wants nothing any more. */
	if (dir < 0)
		return 0;
	snprintf(name, sizeof(unfinished) - 1, PI_JPROF_TREES, getpid(), number);

	PI_CLEANUP(pi_close)
	int fd = openat(dir, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int rc = fd < 0 ? pi_fail(err, errno, "%m") : write_trees(profile, fd, err);
	if (rc == 0 && renameat(dir, unfinished, dir, name) < 0)
		rc = pi_fail(err, errno, "%m");
	return rc < 0 ? pi_wrap(err, rc, "cannot leave the call trees in %s", folder) : 0;
}
