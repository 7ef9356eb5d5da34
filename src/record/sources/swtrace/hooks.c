#include "record/sources/swtrace/hooks.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "measure/swtrace/control.h"
#include "protocol/swtrace/recorder_process.h"
#include "record/core/targets.h"
#include "sys/runtime_dir.h"

/* A command's own folder has this prefix, and then the pid of its `record`. */
#define FOLDER_PREFIX "record-hooks-"

/* One thread cannot fill a buffer of the default size in less time than this. */
#define TIMEOUT_NS (5 * PI_MS)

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
	struct pi_recorder *recorder = context;
	struct pi_target *target = NULL;

	/* A command's hooks may reach us before its agent's hello does. */
	if (owner->pid_space == recorder->hooks.pid_space)
		target = recorder->socket >= 0 && !recorder->plan.attached && (pid_t)owner->pid > 0
				 ? pi_target_of(recorder, (pid_t)owner->pid)
				 : pi_map_get(&recorder->targets, owner->pid);
	if (target)
		pi_target_announce(recorder, target, owner->tid,
				   pi_map_get(&target->threads, owner->tid) &&
						   recorder->takes_sideband
					   ? NULL
					   : owner->thread_name,
				   time_ns);
	return target != NULL;
}

int pi_hooks_open(struct pi_recorder *recorder, struct pi_err *err)
{
	struct pi_hooks *hooks = &recorder->hooks;
	int event = pi_plan_find(&recorder->plan, PI_EVENT_HOOKS);

	if (event < 0)
		return 0;
	hooks->log = (struct pi_hook_log){ .writer = recorder->writer,
					   .event = (uint32_t)event,
					   .announce = announce,
					   .context = recorder };
	hooks->pid_space = pi_own_pid_space();
	hooks->pool = recorder->plan.hook_pool;
	if (hooks->pool)
		return 0;

	int rc = recorder->plan.attached ? 0 : make_folder(hooks, err);
	hooks->lock = rc < 0 ? rc : pi_swtrace_capture(&hooks->own_pool, err);
	if (hooks->lock < 0)
		return pi_wrap(err, hooks->lock, "cannot record hooks");
	hooks->pool = &hooks->own_pool;
	return 0;
}

void pi_hooks_close(struct pi_hooks *hooks)
{
	if (hooks->pool == &hooks->own_pool)
		pi_swtrace_end_capture(hooks->lock);
	if (hooks->folder)
		remove_unless_recorded(AT_FDCWD, hooks->folder);
	free(hooks->folder);
	pi_hook_pool_unmap(&hooks->own_pool);
	pi_hook_log_clear(&hooks->log);
}

void pi_hooks_begin_round(struct pi_hooks *hooks)
{
	const struct pi_hook_pool *pool = hooks->pool;

	/* A round frees the blocks, so nearly every later hook has to draw a ticket. */
	if (pool && (hooks->thorough || pool->header->head != pool->header->reusable))
		hooks->out_of_memory |= pi_harvest_take(&hooks->log.harvest, pool) < 0;
}

void pi_hooks_end_round(struct pi_recorder *recorder)
{
	struct pi_hooks *hooks = &recorder->hooks;

	if (!hooks->pool)
		return;
	pi_hook_log_add_all(&hooks->log, recorder->round_ns);
	recorder->totals.traced += hooks->log.hooks;
	recorder->totals.lost += hooks->log.lost;
	hooks->log.hooks = hooks->log.lost = 0;
	if (hooks->out_of_memory)
		pi_recorder_note(recorder, PI_NOT_REPEATED,
				 "Memory ran out, so hooks are missing.");
	hooks->thorough = hooks->out_of_memory = false;
}

uint64_t pi_hooks_timeout_ns(const struct pi_hooks *hooks)
{
	const struct pi_hook_pool *pool = hooks->pool;

	if (!pool)
		return PI_SECOND;
	return pool->header->head - pool->header->reusable > pool->count / 8 ? 0 : TIMEOUT_NS;
}
