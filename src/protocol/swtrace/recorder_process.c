#include "protocol/swtrace/recorder_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "sys/runtime_dir.h"

#define TIMEOUT_NS (20 * PI_SECOND)
#define NAP_NS PI_MS

const char *pi_swtrace_program;

struct pi_swtrace_job pi_swtrace_job_of(const struct pi_swtrace_settings *settings)
{
	struct pi_swtrace_job job = { 0 };

	if (settings->captured)
		return job;
	job.streams = settings->mode == PI_SWTRACE_STREAM && pi_swtrace_is_on(settings->state);
	for (int major = 0; settings->state == PI_SWTRACE_ON && major < PI_MAJORS; major++)
		if (settings->majors[major] && pi_is_system_major(major))
			job.majors |= PI_MAJOR_BIT(major);
	if (job.majors & PI_MAJOR_BIT(PI_MAJOR_TPROF))
		job.tick = settings->tick;
	return job;
}

int pi_swtrace_become_recorder(int dir, struct pi_err *err)
{
	int fd = pi_runtime_file_open(dir, PI_SWTRACE_RECORDER_FILE, O_WRONLY | O_CREAT, err);

	if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
		return fd;
	close(fd);
	return pi_fail(err, EBUSY, "the trace facility already has a recorder");
}

bool pi_swtrace_has_recorder(int dir)
{
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(dir, PI_SWTRACE_RECORDER_FILE, O_RDONLY, NULL);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void pi_swtrace_report_error(int dir, const char *text)
{
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(dir, PI_SWTRACE_RECORDER_FILE, O_WRONLY | O_CREAT | O_APPEND,
				      NULL);

	if (fd >= 0 && lseek(fd, 0, SEEK_END) == 0)
		dprintf(fd, "%s", text);
}

bool pi_swtrace_recorder_error(int dir, struct pi_err *error_flags)
{
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(dir, PI_SWTRACE_RECORDER_FILE, O_RDONLY, NULL);
	ssize_t size = fd < 0 ? 0 : read(fd, error_flags->msg, sizeof(error_flags->msg) - 1);

	error_flags->msg[PI_MAX(size, 0)] = '\0';
	return size > 0;
}

int pi_swtrace_stop_recorder(struct pi_swtrace *facility, struct pi_err *err)
{
	uint64_t deadline = pi_now() + TIMEOUT_NS;
	struct timespec nap = pi_timespec(NAP_NS);

	facility->settings.job = deadline;

	int rc = pi_swtrace_commit(facility, err);
	while (rc == 0 && !facility->settings.captured && pi_swtrace_has_recorder(facility->dir)) {
		if (pi_now() > deadline)
			return pi_fail(
				err, EBUSY,
				"the trace facility's recorder does not end; is it stopped?");
		nanosleep(&nap, NULL);
	}
	return rc;
}

static const char *find_command(char path[PATH_MAX])
{
	static const char tail[] = "/../bin/pinspect";
	Dl_info library;

	if (pi_swtrace_program)
		return pi_swtrace_program;
	if (dladdr((void *)find_command, &library) && realpath(library.dli_fname, path) &&
	    strlen(path) < PATH_MAX - sizeof(tail)) {
		memcpy(strrchr(path, '/'), tail, sizeof(tail));
		if (access(path, X_OK) == 0)
			return path;
	}
	/* The $PATH of a setuid program is its caller's. */
	return getauxval(AT_SECURE) ? "/usr/bin/pinspect" : "pinspect";
}

/* The recorder gets none of our environment, so nothing is preloaded. Returns 0 or an errno. */
static int spawn(const char *command, const char *role, int dir, pid_t *pid)
{
	char *const arguments[] = { "pinspect", "swtrace", (char *)role, NULL };
	posix_spawn_file_actions_t actions;

	int code = posix_spawn_file_actions_init(&actions);
	if (code != 0)
		return code;
	code = posix_spawn_file_actions_adddup2(&actions, dir, PI_SWTRACE_SERVE_DIR);
	if (code == 0)
		code = posix_spawnp(pid, command, &actions, NULL, arguments,
				    (char *const[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

int pi_swtrace_run_command(int dir, const char *role, struct pi_err *err)
{
	char path[PATH_MAX];
	const char *command = find_command(path);
	pid_t pid;

	int code = spawn(command, role, dir, &pid);
	if (code != 0)
		return pi_fail(err, ENOTSUP, "cannot run %s: %s", command, strerror(code));
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return 0;
}

int pi_swtrace_start_recorder(struct pi_swtrace *facility, struct pi_err *err)
{
	struct pi_swtrace_job job = pi_swtrace_job_of(&facility->settings);

	if (!pi_swtrace_needs_recorder(&facility->settings) ||
	    pi_swtrace_has_recorder(facility->dir))
		return 0;

	if (pi_swtrace_run_command(facility->dir, PI_SWTRACE_SERVE, err) < 0) {
		pi_swtrace_report_error(facility->dir, err->msg);
		return job.streams ? -ENOTSUP : 0;
	}
	/* The program may have taken its exit status, so ask the lock. */
	if (!job.streams || pi_swtrace_has_recorder(facility->dir))
		return 0;
	if (!pi_swtrace_recorder_error(facility->dir, err))
		pi_err_set(err, "pinspect did not start to record");
	return -EIO;
}
