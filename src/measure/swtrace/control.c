#include "measure/swtrace/control.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "agent/swtrace/hook.h"
#include "base/clock.h"
#include "base/ticks.h"
#include "format/replacing.h"
#include "measure/swtrace/save.h"
#include "protocol/swtrace/recorder_process.h"
#include "sys/private_file.h"

/* Room for the largest hook, and for a few threads. */
#define LEAST_BLOCKS 32
#define MOST_BLOCKS (1u << 20)

#define DEFAULT_TICK_NS (10 * PI_MS)

/* `record` drains less often than a stream's own recorder does. */
#define CAPTURE_SIZE (8 << 20)

#define LOCKED(facility) \
	PI_CLEANUP(pi_swtrace_unlock) struct pi_swtrace facility = PI_SWTRACE_UNLOCKED

/* Removes the facility's files, but for the control file and those that begin with `kept`. */
static void remove_files(int dir, const char *kept)
{
	int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		pi_close(fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strstr(entry->d_name, PI_SWTRACE_FILE_PREFIX) == entry->d_name &&
		    !(kept && strstr(entry->d_name, kept) == entry->d_name))
			unlinkat(dir, entry->d_name, 0);
	closedir(listing);
}

/* A recorder that does not end in time can do no harm, since its files go too. */
static int tear_down(struct pi_swtrace *facility, struct pi_err *err)
{
	memset(&facility->settings, 0, sizeof(facility->settings));

	int rc = pi_swtrace_stop_recorder(facility, err);
	remove_files(facility->dir, NULL);
	pi_swtrace_prepare_hooks();
	return rc == -EBUSY ? 0 : rc;
}

/* The scope is stored, so that a later process without the variable does not widen the trace. */
static int note_scope(struct pi_swtrace_settings *settings, struct pi_err *err)
{
	const char *scope = secure_getenv("PINSPECT_SCOPE");

	if (!scope || !*scope)
		return 0;
	if (strlen(scope) >= sizeof(settings->scope))
		return pi_fail(err, ENAMETOOLONG, "$PINSPECT_SCOPE is too long");
	strcpy(settings->scope, scope);
	return 0;
}

static int empty_stream(const char *file, struct pi_err *err)
{
	PI_CLEANUP(pi_close)
	int fd = pi_swtrace_open_stream(file, O_WRONLY | O_CREAT, err);
	int rc = fd < 0 ? fd : pi_check_replaceable(AT_FDCWD, file, file, err);

	if (rc < 0)
		return rc;

	PI_CLEANUP(pi_close) int emptied = pi_private_overwrite(file);
	return emptied < 0 ? pi_fail(err, -emptied, "cannot write %s: %m", file) : 0;
}

static int name_stream(struct pi_swtrace_settings *settings, const char *file, struct pi_err *err)
{
	char *path = settings->file;

	if (*file != '/' && !getcwd(path, sizeof(settings->file)))
		return pi_fail(err, errno, "find the current folder: %m");
	if (strlen(path) + 1 + strlen(file) >= sizeof(settings->file))
		return pi_fail(err, ENAMETOOLONG, "the path of %s is too long", file);
	strcpy(stpcpy(path + strlen(path), *path && path[1] ? "/" : ""), file);
	return 0;
}

static void set_defaults(struct pi_swtrace_settings *settings)
{
	settings->state = PI_SWTRACE_OFF;
	settings->implicit = false;
	settings->tick = (struct pi_tprof_tick){ "cpu", DEFAULT_TICK_NS };
	memset(settings->majors, 0, sizeof(settings->majors));
}

/* Replaces whatever there was. The caller commits. */
static int set_up(struct pi_swtrace *facility, struct pi_swtrace_settings *settings, int size,
		  struct pi_err *err)
{
	if (size < PI_SWTRACE_LEAST_SIZE || size > PI_SWTRACE_MOST_SIZE)
		size = PI_SWTRACE_DEFAULT_SIZE;

	long processors = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t blocks = PI_ALIGN_UP((uint64_t)size, PI_BLOCK_SIZE) / PI_BLOCK_SIZE *
			  (uint64_t)PI_MAX(processors, 1);
	blocks = PI_MIN(PI_MAX(blocks, LEAST_BLOCKS), MOST_BLOCKS);

	int rc = tear_down(facility, err);
	if (rc < 0)
		return rc;
	set_defaults(settings);
	settings->size = blocks * PI_BLOCK_SIZE;
	settings->tick_scale = pi_ticks_measure_scale();
	settings->generation = pi_clock_ns(CLOCK_REALTIME) | 1;
	facility->settings = *settings;
	return pi_hook_pool_create(facility->dir, settings->generation, (uint32_t)blocks, err);
}

static int check_init(int mode, const char *file, struct pi_err *err)
{
	if (mode < 0 || mode >= PI_SWTRACE_MODES)
		return pi_fail(err, EINVAL, "there is no trace mode %d", mode);
	if (file && !*file)
		return pi_fail(err, EINVAL, "the stream's file has no name");
	if (file && mode != PI_SWTRACE_STREAM)
		return pi_fail(err, EINVAL, "only a stream has a file");
	return 0;
}

int pi_swtrace_init(int size, int mode, const char *file, struct pi_err *err)
{
	struct pi_swtrace_settings fresh = { .mode = (uint8_t)mode };
	LOCKED(facility);

	int rc = check_init(mode, file, err);
	if (rc == 0)
		rc = pi_swtrace_lock_any(&facility, err);
	if (rc < 0)
		return rc;
	if (pi_swtrace_is_on(facility.settings.state) && !facility.settings.implicit)
		return pi_fail(err, EBUSY,
			       "tracing is on; turn it off before initialising it again");
	if (facility.settings.captured) {
		set_defaults(&facility.settings);
		return pi_swtrace_commit(&facility, err);
	}
	rc = note_scope(&fresh, err);
	if (rc == 0 && mode == PI_SWTRACE_STREAM)
		rc = name_stream(&fresh, file ? file : PI_SWTRACE_DEFAULT_FILE, err);
	if (rc == 0 && mode == PI_SWTRACE_STREAM)
		rc = empty_stream(fresh.file, err);
	if (rc == 0)
		rc = set_up(&facility, &fresh, size, err);
	return rc < 0 ? rc : pi_swtrace_commit(&facility, err);
}

int pi_swtrace_terminate(struct pi_err *err)
{
	LOCKED(facility);
	int rc = pi_swtrace_lock(&facility, err);

	if (rc < 0 && !facility.damaged)
		return rc;
	if (!facility.settings.captured)
		return tear_down(&facility, err);
	facility.settings.state = PI_SWTRACE_ABSENT;
	return pi_swtrace_commit(&facility, err);
}

int pi_swtrace_discard(struct pi_err *err)
{
	LOCKED(facility);
	struct pi_swtrace_settings *settings = &facility.settings;
	int rc = pi_swtrace_lock(&facility, err);

	/* `record` keeps everything, and has most of it already. */
	if (rc < 0 || settings->captured)
		return rc;

	PI_CLEANUP(pi_hook_pool_unmap)
	struct pi_hook_pool pool = { .generation = settings->generation };
	settings->first_on_ns = pi_swtrace_is_on(settings->state) ? pi_now() : 0;
	settings->last_off_ns = 0;
	rc = pi_hook_pool_map(&pool, facility.dir, err);
	if (rc == 0)
		rc = pi_swtrace_stop_recorder(&facility, err);
	if (rc < 0)
		return rc;
	pi_hook_pool_discard(&pool);
	remove_files(facility.dir, PI_SWTRACE_POOL_PREFIX);
	rc = settings->mode == PI_SWTRACE_STREAM ? empty_stream(settings->file, err) : 0;
	return rc < 0 ? rc : pi_swtrace_start_recorder(&facility, err);
}

/* Commits a change, with a new recorder if the job is no longer `before`. */
static int apply(struct pi_swtrace *facility, struct pi_swtrace_job before, struct pi_err *err)
{
	struct pi_swtrace_job job = pi_swtrace_job_of(&facility->settings);

	if (job.majors == before.majors && job.streams == before.streams &&
	    job.tick.interval == before.tick.interval && !strcmp(job.tick.event, before.tick.event))
		return pi_swtrace_commit(facility, err);

	int rc = pi_swtrace_stop_recorder(facility, err);
	return rc < 0 ? rc : pi_swtrace_start_recorder(facility, err);
}

int pi_swtrace_set_major(int major, unsigned flags, struct pi_err *err)
{
	if (!pi_is_major(major) && major != PI_ALL_MAJORS)
		return pi_fail(err, EINVAL, "%d is not a major code: those are 2 to 255", major);
	if (pi_is_system_major(major) && (flags & PI_HOOK_METRICS))
		return pi_fail(err, EINVAL, "major %d is the system's, and carries no metrics",
			       major);

	LOCKED(facility);
	int rc = pi_swtrace_lock(&facility, err);
	if (rc < 0)
		return rc;

	struct pi_swtrace_job before = pi_swtrace_job_of(&facility.settings);
	for (int i = PI_FIRST_MAJOR; i < PI_MAJORS; i++)
		if (i == major || major == PI_ALL_MAJORS)
			facility.settings.majors[i] =
				(uint8_t)(pi_is_system_major(i) ? flags & PI_MAJOR_ENABLED : flags);
	return apply(&facility, before, err);
}

static int turn_off(struct pi_swtrace *facility, struct pi_err *err)
{
	struct pi_swtrace_job before = pi_swtrace_job_of(&facility->settings);

	if (facility->settings.state == PI_SWTRACE_OFF)
		return 0;
	facility->settings.state = PI_SWTRACE_OFF;
	facility->settings.last_off_ns = pi_now();
	return apply(facility, before, err);
}

/* While it is on, this only replaces a recorder that has died. */
static int turn_on(struct pi_swtrace *facility, struct pi_err *err)
{
	struct pi_swtrace_settings *settings = &facility->settings;
	struct pi_err ignored;

	if (settings->state != PI_SWTRACE_OFF)
		return pi_swtrace_start_recorder(facility, err);

	int rc = note_scope(settings, err);
	if (rc < 0)
		return rc;
	pi_swtrace_prepare_hooks();
	settings->state = PI_SWTRACE_ON;
	settings->first_on_ns = settings->first_on_ns ? settings->first_on_ns : pi_now();
	rc = apply(facility, (struct pi_swtrace_job){ 0 }, err);
	if (rc < 0)
		turn_off(facility, &ignored);
	return rc;
}

int pi_swtrace_set_on(bool on, struct pi_err *err)
{
	LOCKED(facility);
	int rc = pi_swtrace_lock(&facility, err);

	return rc < 0 ? rc : (on ? turn_on : turn_off)(&facility, err);
}

int pi_swtrace_set_suspended(bool suspended, struct pi_err *err)
{
	LOCKED(facility);
	int rc = pi_swtrace_lock(&facility, err);

	if (rc < 0)
		return rc;
	if (facility.settings.state == PI_SWTRACE_OFF)
		return pi_fail(err, PI_NOT_ON, "tracing is not on");

	struct pi_swtrace_job before = pi_swtrace_job_of(&facility.settings);
	facility.settings.state = suspended ? PI_SWTRACE_SUSPENDED : PI_SWTRACE_ON;
	return apply(&facility, before, err);
}

int pi_swtrace_set_tick(const char *event, uint64_t interval, struct pi_err *err)
{
	LOCKED(facility);
	struct pi_tprof_tick *tick = &facility.settings.tick;
	int rc = pi_swtrace_lock(&facility, err);

	if (rc < 0)
		return rc;

	struct pi_swtrace_job before = pi_swtrace_job_of(&facility.settings);
	*tick = (struct pi_tprof_tick){ .interval = interval };
	memcpy(tick->event, event, strnlen(event, sizeof(tick->event) - 1));
	return apply(&facility, before, err);
}

int pi_swtrace_capture(struct pi_hook_pool *pool, struct pi_err *err)
{
	struct pi_swtrace_settings fresh = { .mode = PI_SWTRACE_STREAM, .captured = true };
	LOCKED(facility);
	struct pi_swtrace_settings *settings = &facility.settings;

	int rc = pi_swtrace_lock_any(&facility, err);
	if (rc == 0 && settings->generation != 0)
		return pi_fail(err, EBUSY, "the trace facility is in use%s",
			       settings->captured ? " by another pinspect record"
						  : "; `pinspect swtrace free` releases it");
	if (rc == 0)
		rc = set_up(&facility, &fresh, CAPTURE_SIZE, err);
	if (rc < 0)
		return rc;
	settings->state = PI_SWTRACE_ON;
	settings->implicit = true;
	memset(settings->majors + PI_FIRST_MAJOR, PI_MAJOR_ENABLED, PI_MAJORS - PI_FIRST_MAJOR);
	pool->generation = settings->generation;

	int recorder = pi_swtrace_become_recorder(facility.dir, err);
	rc = recorder < 0 ? recorder : pi_hook_pool_map(pool, facility.dir, err);
	if (rc == 0)
		rc = pi_swtrace_commit(&facility, err);
	if (rc == 0)
		return recorder;
	pi_close(recorder);
	remove_files(facility.dir, NULL);
	return rc;
}

void pi_swtrace_end_capture(int recorder)
{
	LOCKED(facility);
	struct pi_err ignored;
	bool ours = pi_swtrace_lock_any(&facility, &ignored) == 0 && facility.settings.captured;

	/* Closing would not do, since our children may have it open too. */
	fcntl(recorder, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	close(recorder);
	if (ours)
		tear_down(&facility, &ignored);
}
