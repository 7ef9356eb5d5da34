/* The event `hooks`: streams the trace facility's hooks into the recording. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "measure/swtrace/control.h"
#include "measure/swtrace/hook_log.h"
#include "protocol/swtrace/recorder_process.h"
#include "record/core/targets.h"
#include "sys/runtime_dir.h"

/* A command's own folder has this prefix, and then the pid of its `record`. */
#define FOLDER_PREFIX "record-hooks-"

/* One thread cannot fill a buffer of the default size in less time than this. */
#define TIMEOUT_NS (5 * PI_MS)

struct pi_hooks {
	struct pi_recording *recording;
	const struct pi_hook_pool *pool;
	struct pi_hook_log log;
	uint32_t pid_space;
	bool out_of_memory; /* in this round */

	/* Unless the plan has a pool, the facility is ours. */
	struct pi_hook_pool own_pool;
	int lock;
	char *folder; /* if it is a command's own */
};

static DIR *open_listing(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		pi_close(fd);
	return listing;
}

static void remove_unless_recorded(int parent, const char *name)
{
	DIR *listing = open_listing(parent, name);

	if (!listing)
		return;
	if (!pi_swtrace_has_recorder(dirfd(listing))) {
		for (const struct dirent *entry; (entry = readdir(listing));)
			unlinkat(dirfd(listing), entry->d_name, 0);
		unlinkat(parent, name, AT_REMOVEDIR);
	}
	closedir(listing);
}

/* Removes the buffers that a killed `record` has left behind. */
static void sweep(int dir)
{
	DIR *listing = open_listing(dir, ".");

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (strncmp(entry->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0)
			continue;
		pid_t pid = (pid_t)strtol(entry->d_name + strlen(FOLDER_PREFIX), NULL, 10);
		if (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH)
			remove_unless_recorded(dir, entry->d_name);
	}
	closedir(listing);
}

static int make_folder(struct pi_hooks *hooks, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(err);
	PI_CLEANUP(free) char *folder = NULL;
	char link[32], parent[PATH_MAX];

	if (dir < 0)
		return dir;
	sweep(dir);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", dir);
	if (!realpath(link, parent) ||
	    asprintf(&folder, "%s/" FOLDER_PREFIX "%d-XXXXXX", parent, getpid()) < 0)
		folder = NULL;
	if (!folder || !mkdtemp(folder))
		return pi_fail(err, errno, "make a folder in the runtime folder: %m");
	hooks->folder = pi_take(folder);
	return setenv(PI_SWTRACE_DIR_VARIABLE, hooks->folder, 1) == 0
		       ? 0
		       : pi_fail(err, ENOMEM, "out of memory");
}

/* Announces a known process through the recorder, which has more to say of it. */
static bool announce(void *context, const struct pi_block_owner *owner, uint64_t time_ns)
{
	struct pi_hooks *hooks = context;
	struct pi_target *target = NULL;

	/* A command's hooks may reach us before its agent's hello does. */
	if (owner->pid_space == hooks->pid_space)
		target = hooks->recording->settings.socket && !hooks->recording->plan.attached &&
					 (pid_t)owner->pid > 0
				 ? pi_target_of(hooks->recording, (pid_t)owner->pid)
				 : pi_map_get(&hooks->recording->targets, owner->pid);
	if (target)
		pi_target_announce(hooks->recording, target, owner->tid,
				   pi_map_get(&target->threads, owner->tid) &&
						   hooks->recording->takes_sideband
					   ? NULL
					   : owner->thread_name,
				   time_ns);
	return target != NULL;
}

/* A command gets a facility of its own, through our environment. */
static int open_hooks(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct pi_hooks *hooks = *state = calloc(1, sizeof(*hooks));

	if (!hooks)
		return pi_fail(err, ENOMEM, "out of memory");
	hooks->recording = recording;
	hooks->log = (struct pi_hook_log){ .writer = recording->writer,
					   .event = (uint32_t)pi_plan_find(&recording->plan,
									   &pi_hooks_source),
					   .announce = announce,
					   .context = hooks };
	hooks->pid_space = pi_own_pid_space();
	hooks->pool = hooks->recording->plan.hook_pool;
	if (hooks->pool)
		return 0;

	int rc = hooks->recording->plan.attached ? 0 : make_folder(hooks, err);
	hooks->lock = rc < 0 ? rc : pi_swtrace_capture(&hooks->own_pool, err);
	if (hooks->lock < 0)
		return pi_wrap(err, hooks->lock, "cannot record hooks");
	hooks->pool = &hooks->own_pool;
	return 0;
}

static void close_hooks(void *state)
{
	struct pi_hooks *hooks = state;

	if (hooks->pool == &hooks->own_pool)
		pi_swtrace_end_capture(hooks->lock);
	if (hooks->folder)
		remove_unless_recorded(AT_FDCWD, hooks->folder);
	free(hooks->folder);
	pi_hook_pool_unmap(&hooks->own_pool);
	pi_hook_log_clear(&hooks->log);
	free(hooks);
}

static void begin_round(void *state, bool flushes)
{
	struct pi_hooks *hooks = state;
	const struct pi_hook_pool *pool = hooks->pool;

	/* A round frees the blocks, so nearly every later hook has to draw a ticket. A flush also
	 * looks for the hooks that an earlier round had to leave. */
	if (flushes || pool->header->head != pool->header->reusable)
		hooks->out_of_memory |= pi_harvest_take(&hooks->log.harvest, pool) < 0;
}

static void end_round(void *state)
{
	struct pi_hooks *hooks = state;

	pi_hook_log_add_all(&hooks->log, hooks->recording->round_ns);
	hooks->recording->totals.traced += hooks->log.hooks;
	hooks->recording->totals.lost += hooks->log.lost;
	hooks->log.hooks = hooks->log.lost = 0;
	if (hooks->out_of_memory)
		pi_recording_note(hooks->recording, PI_NOT_REPEATED,
				  "Memory ran out, so hooks are missing.");
	hooks->out_of_memory = false;
}

static void advance(void *state, uint64_t time_ns)
{
	pi_hook_log_add_until(&((struct pi_hooks *)state)->log, time_ns);
}

static struct pi_wakeup wakeup(void *state)
{
	const struct pi_hook_pool *pool = ((const struct pi_hooks *)state)->pool;
	bool is_filling = pool->header->head - pool->header->reusable > pool->count / 8;

	return (struct pi_wakeup){ -1, is_filling ? 0 : pi_now() + TIMEOUT_NS };
}

static const struct pi_source_ops ops = {
	.open = open_hooks,
	.close = close_hooks,
	.wakeup = wakeup,
	.begin_round = begin_round,
	.advance = advance,
	.end_round = end_round,
};

const struct pi_event_source pi_hooks_source = {
	.name = PI_HOOKS_EVENT,
	.summary = "the trace hooks that a program writes",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_HOOKS,
	.engine = "swtrace",
	.ops = &ops,
};
