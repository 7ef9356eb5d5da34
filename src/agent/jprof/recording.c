#include "agent/jprof/recording.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "sys/command_line.h"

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
