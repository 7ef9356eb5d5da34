#include "record/launch/swtrace_job.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "measure/swtrace/save.h"
#include "protocol/swtrace/pool.h"
#include "protocol/swtrace/recorder_process.h"
#include "protocol/swtrace/tally.h"
#include "record/attach/attach.h"
#include "record/core/loop.h"
#include "record/sources/swtrace/system_majors.h"
#include "sys/heap.h"
#include "sys/runtime_dir.h"

/* The size of the file is checked against its limit at each flush. */
#define FLUSH_NS (250 * PI_MS)

struct job {
	int dir, control;
	int changes; /* an inotify descriptor for the settings, or -1 */
	int file;
	bool drops; /* the file was full, and is now /dev/null */
	struct pi_system_tally tally;
	uint64_t counted; /* the recorder's records that are in the tally */
	struct pi_swtrace_settings settings;
	uint32_t wanted, working; /* system majors */
	struct pi_hook_pool pool;
	struct pi_attach_targets targets;
	struct pi_attachment attachment;
	struct pi_recorder *recorder;
	struct pi_recording *recording; /* the recorder's */
};

static void end_job_cleanup(struct job *job)
{
	pi_recorder_free(job->recorder);
	pi_attachment_close(&job->attachment);
	pi_hook_pool_unmap(&job->pool);
	pi_close(job->control);
	pi_close(job->changes);
	pi_close(job->file);
}

static int read_job(struct job *job, struct pi_err *err)
{
	char path[32];

	job->control = pi_runtime_file_open(job->dir, PI_SWTRACE_CONTROL_FILE, O_RDONLY, err);
	if (job->control < 0)
		return job->control;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", job->control);
	job->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	inotify_add_watch(job->changes, path, IN_MODIFY);
	if (!pi_swtrace_read_settings(job->control, &job->settings))
		return pi_fail(err, EBADMSG, "the settings are damaged");
	job->wanted = pi_swtrace_job_of(&job->settings).majors;
	return 0;
}

static bool is_current(const struct job *job)
{
	struct pi_swtrace_settings now;
	struct stat status;

	/* With the runtime folder gone, nobody could ever end us. */
	if (fstat(job->control, &status) < 0 || status.st_nlink == 0)
		return false;
	return !pi_swtrace_read_settings(job->control, &now) ||
	       (now.job == job->settings.job && now.generation == job->settings.generation);
}

static int open_system_file(const struct job *job, struct pi_err *err)
{
	return pi_runtime_file_open(job->dir, PI_SWTRACE_SYSTEM_FILE, O_WRONLY | O_CREAT | O_APPEND,
				    err);
}

static uint64_t file_size(const struct job *job)
{
	struct stat status;

	return fstat(job->file, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Puts another file behind the descriptor that the recorder writes to. */
static int switch_file(struct job *job, int opened, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = opened;

	return dup3(fd, job->file, O_CLOEXEC) < 0 ? pi_fail(err, errno, "dup3: %m") : 0;
}

/* We go on recording, since that is the only way to count what is dropped. */
static int drop_the_rest(struct job *job, struct pi_err *err)
{
	int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

	job->drops = true;
	return fd < 0 ? pi_fail(err, errno, "open /dev/null: %m") : switch_file(job, fd, err);
}

/* Drops the older half of what the system majors have. */
static int wrap(struct job *job, struct pi_err *err)
{
	struct pi_system_tally *tally = &job->tally;

	if (job->recorder)
		pi_writer_switch_names(job->recording->writer, job->recording->modules.names);
	if (renameat(job->dir, PI_SWTRACE_SYSTEM_FILE, job->dir, PI_SWTRACE_OLDER_SYSTEM_FILE) < 0)
		return pi_fail(err, errno, "rename " PI_SWTRACE_SYSTEM_FILE ": %m");
	tally->overwritten += tally->older;
	tally->older = tally->newer;
	tally->newer = 0;

	int fd = open_system_file(job, err);
	return fd < 0 ? fd : switch_file(job, fd, err);
}

static int make_room(struct job *job, struct pi_err *err)
{
	if (job->settings.mode == PI_SWTRACE_WRAP)
		return file_size(job) < job->settings.size / 2 ? 0 : wrap(job, err);
	return file_size(job) < job->settings.size ? 0 : drop_the_rest(job, err);
}

/* Updates the tally of records. Call it when the recorder has nothing unwritten. */
static int update_tally(struct job *job, bool goes_on, struct pi_err *err)
{
	if (job->settings.mode == PI_SWTRACE_STREAM)
		return 0;

	struct pi_totals totals = job->recorder ? job->recording->totals : (struct pi_totals){ 0 };
	uint64_t records = totals.samples + totals.traced + totals.sched + totals.lost;
	*(job->drops ? &job->tally.dropped : &job->tally.newer) += records - job->counted;
	job->counted = records;

	int rc = goes_on ? make_room(job, err) : 0;
	return rc < 0 ? rc : pi_system_tally_write(job->dir, &job->tally, err);
}

/* Leaves out the majors that do not work here. Once there is a recorder, adds a note for each. */
static void probe_majors(struct job *job)
{
	for (int major = 0; major < PI_MAJORS; major++) {
		struct pi_err why_not;
		if (!pi_is_system_major(major) ||
		    !(job->wanted & ~job->working & PI_MAJOR_BIT(major)))
			continue;
		if (pi_system_major_probe(major, &job->settings, &why_not) == 0)
			job->working |= job->recorder ? 0 : PI_MAJOR_BIT(major);
		else if (job->recorder)
			pi_recording_note(job->recording, 0, "Major %d was not traced: %s.", major,
					  why_not.msg);
	}
}

static int open_output(struct job *job, struct pi_plan *plan, struct pi_err *err)
{
	if (job->settings.mode != PI_SWTRACE_STREAM) {
		job->file = open_system_file(job, err);
		job->tally = pi_system_tally_read(job->dir);
		/* The tally is written now, since a job may be over before its first flush. */
		return job->file < 0 ? job->file : update_tally(job, true, err);
	}
	job->file = pi_swtrace_open_stream(job->settings.file, O_WRONLY | O_APPEND, err);
	job->pool.generation = job->settings.generation;
	plan->hook_pool = &job->pool;
	pi_planned_event_named(PI_HOOKS_EVENT, &plan->events[plan->count++]);
	return job->file < 0 ? job->file : pi_hook_pool_map(&job->pool, job->dir, err);
}

static int start(struct job *job, struct pi_err *err)
{
	struct pi_plan plan = { .engine = PI_ENGINE_OUTSIDE,
				.attached = true,
				.commands = PI_COMMANDS_PROGRAM };

	probe_majors(job);
	pi_plan_system_majors(&plan, job->working, &job->settings.tick);
	job->targets.cgroup = job->settings.scope[0] ? job->settings.scope : NULL;

	int rc = open_output(job, &plan, err);
	if (rc == 0 && job->working)
		rc = pi_attachment_open(&job->attachment, &job->targets, &plan, err);
	if (rc == 0)
		rc = pi_recorder_new(&plan, job->file, &job->recorder, err);
	if (rc < 0)
		return rc;
	job->recording = pi_recorder_recording(job->recorder);
	pi_recorder_begin(job->recorder, "swtrace", pi_now());
	probe_majors(job);
	return job->working ? pi_attachment_start(&job->attachment, job->recording, err) : 0;
}

static int step(void *context, bool has_changes, bool flushes, struct pi_err *err)
{
	struct job *job = context;
	char events[256];

	while (has_changes && read(job->changes, events, sizeof(events)) > 0)
		continue;
	if (!is_current(job))
		return 1;
	if (flushes && job->working)
		pi_attachment_refresh(&job->attachment, job->recording);
	return flushes ? pi_recorder_flush(job->recorder, err) ?: update_tally(job, true, err) : 0;
}

static int record(struct job *job, struct pi_err *err)
{
	struct pi_loop loop = {
		FLUSH_NS, { job->changes, UINT64_MAX }, .step = step, .context = job
	};

	pi_heap_end_huge_pages();
	job->recording->next_flush_ns = pi_now() + FLUSH_NS;
	int rc = pi_recorder_run(job->recorder, &loop, err);
	if (rc == 0)
		rc = pi_recorder_finish(
			job->recorder, -1,
			job->working ? pi_attachment_cpu_ns(&job->attachment, job->recording) : 0,
			err);
	return rc < 0 ? rc : update_tally(job, false, err);
}

int pi_swtrace_do_job(int dir, int ready, struct pi_err *err)
{
	PI_CLEANUP(end_job)
	struct job job = { .dir = dir, .control = -1, .changes = -1, .file = -1 };

	int rc = read_job(&job, err);
	if (rc == 0)
		rc = start(&job, err);
	if (rc < 0)
		return rc;
	close(ready);
	return record(&job, err);
}
