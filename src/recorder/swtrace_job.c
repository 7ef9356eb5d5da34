#include "recorder/swtrace_job.h"

#include <fcntl.h>

#include "base/clock.h"
#include "state/runtime_dir.h"
#include "state/swtrace/hook_log.h"
#include "state/swtrace/recorder_process.h"
#include "state/swtrace/save.h"

#define ROUND_NS (5 * PI_MS)
#define FLUSH_NS (250 * PI_MS)

static bool is_current(int control, const struct pi_swtrace_settings *settings)
{
	struct pi_swtrace_settings now;

	return !pi_swtrace_read_settings(control, &now) ||
	       (now.job == settings->job && now.generation == settings->generation);
}

static int stream(struct pi_hook_log *log, const struct pi_hook_pool *pool, int control,
		  const struct pi_swtrace_settings *settings, struct pi_err *err)
{
	struct timespec nap = pi_timespec(ROUND_NS);
	uint64_t flushed_ns = 0;

	for (bool last = false; !last; nanosleep(&nap, NULL)) {
		last = !is_current(control, settings);
		if (pi_harvest_take(&log->harvest, pool) < 0)
			return pi_fail(err, ENOMEM, "out of memory");
		pi_hook_log_add_all(log, pi_now());
		if (last)
			pi_hook_log_add_record(
				log, &(struct pi_record){ PI_RECORD_END, pi_now(), .end = { -1 } });
		else if (pi_now() - flushed_ns < FLUSH_NS)
			continue;
		flushed_ns = pi_now();

		int rc = pi_writer_flush(log->writer, err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot write %s", settings->file);
	}
	return 0;
}

int pi_swtrace_do_job(int dir, int ready, struct pi_err *err)
{
	PI_CLEANUP(pi_close)
	int control = pi_runtime_file_open(dir, PI_SWTRACE_CONTROL_FILE, O_RDONLY, err);
	struct pi_swtrace_settings settings;

	if (control < 0)
		return control;
	if (!pi_swtrace_read_settings(control, &settings))
		return pi_fail(err, EBADMSG, "the settings are damaged");
	if (!pi_swtrace_job_of(&settings).streams)
		return pi_system_major_probe(PI_MAJOR_TPROF, &settings, err);

	PI_CLEANUP(pi_hook_pool_unmap)
	struct pi_hook_pool pool = { .generation = settings.generation };
	int rc = pi_hook_pool_map(&pool, dir, err);
	PI_CLEANUP(pi_close)
	int fd = rc < 0 ? rc : pi_swtrace_open_stream(settings.file, O_WRONLY | O_APPEND, err);
	if (fd < 0)
		return fd;

	struct pi_hook_log log = { .writer = pi_writer_new(fd, NULL) };
	if (!log.writer)
		return pi_fail(err, ENOMEM, "out of memory");
	pi_hook_log_add_session(&log, pi_now());
	pi_hook_log_add_event(&log, pi_now());
	close(ready);
	rc = stream(&log, &pool, control, &settings, err);
	pi_writer_free(log.writer);
	pi_hook_log_clear(&log);
	return rc;
}

int pi_system_major_probe(int major, const struct pi_swtrace_settings *settings, struct pi_err *err)
{
	(void)major, (void)settings;
	return pi_fail(err, ENOTSUP,
		       "the recorder cannot yet trace processes that it did not start");
}
