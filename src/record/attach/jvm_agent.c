#include "record/attach/jvm_agent.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "protocol/attach_options.h"
#include "record/attach/hotspot/caller.h"
#include "record/launch/preload.h"
#include "record/sources/jvm/continuations.h"
#include "sys/procfs.h"

/* For the agent to put its probes in. */
#define TIMEOUT_NS (10 * PI_SECOND)

#define MEMFD "/memfd:"

static bool leads_to(int folder, const char *link, const char *prefix)
{
	char target[64] = "";

	return readlinkat(folder, link, target, sizeof(target) - 1) > 0 &&
	       strncmp(target, prefix, strlen(prefix)) == 0;
}

/* The process could put a device under that number at any moment, so we hold it and check again. */
static int open_if_leads_to(int folder, const char *link, const char *prefix)
{
	char path[32];

	if (!leads_to(folder, link, prefix))
		return -1;
	PI_CLEANUP(pi_close) int held = openat(folder, link, O_PATH | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	return leads_to(AT_FDCWD, path, prefix) ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

/* Opens the first of the process's descriptors whose file name has this prefix. Returns -1 for
 * none. */
static int open_pool(pid_t pid, const char *prefix)
{
	char path[32];
	int fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return -1;
	for (const struct dirent *entry; fd < 0 && (entry = readdir(folder));)
		fd = open_if_leads_to(dirfd(folder), entry->d_name, prefix);
	closedir(folder);
	return fd;
}

/* The agent would refuse too, but the other recorder may have loaded another copy of the
 * library. */
static bool is_being_recorded(pid_t pid)
{
	PI_CLEANUP(pi_close) int fd = open_pool(pid, MEMFD PI_POOL_NAME "-");
	struct flock lock = { .l_type = F_WRLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static const char *reason_for(int answer)
{
	switch (answer) {
	case PI_ATTACH_BUSY:
		return "another pinspect is recording it; try again when that has ended";
	case PI_ATTACH_PRELOADED:
		return "it was started by `pinspect record`, whose sampler is in it";
	case PI_ATTACH_NO_PROC:
		return "it has no /proc of its own PID namespace, in which to find its threads";
	case PI_ATTACH_NO_POOL:
		return "it cannot make memory to share with us; it may be at its limit of "
		       "descriptors, file size or memory";
	case PI_ATTACH_NO_THREAD:
		return "it cannot start another thread";
	case PI_ATTACH_SIGNAL_TAKEN:
		return "it blocks our signal or has taken it over; choose another with --signal";
	default:
		return "it has loaded the library of another release of pinspect";
	}
}

static int explain(int answer, struct pi_err *err)
{
	return pi_fail(err, EBUSY, "%s", reason_for(answer));
}

static bool shares_our_pids(pid_t pid)
{
	char status[16384];

	pi_procfs_read(status, sizeof(status), "/proc/%d/status", pid);
	const char *pids = pi_procfs_field(status, "NSpid");
	return !pids || pids[strcspn(pids, "\t\n")] != '\t';
}

static int load(pid_t pid, const struct pi_settings *settings, pid_t reader, struct pi_err *err)
{
	char library[PATH_MAX], text[PI_SETTINGS_TEXT_SIZE], options[sizeof(text) + 32];
	int answer = 0;

	pi_settings_format(settings, text);
	snprintf(options, sizeof(options), PI_SAMPLER_OPTION "%d:%s", reader, text);
	int rc = pi_preload_find_library(PI_LIBRARY_NAME, library, err);
	if (rc == 0)
		rc = pi_jvm_load(pid, library, options, &answer, err);
	return rc < 0 || answer == PI_ATTACH_STARTED ? rc : explain(answer, err);
}

/* Virtual threads that run already have no callers until the agent has the offsets. */
static void offer_offsets(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_process *process = pi_target_process(recording, target);

	for (size_t i = 0; i < process->mappings.count && !process->has_tried_runtimes; i++)
		pi_process_is_runtime_code(process, process->mappings.items[i].start);
	pi_link_offer_offsets(target->link, process);
}

int pi_jvm_agent_start(struct pi_recording *recording, struct pi_target *target, bool readable,
		       struct pi_err *err)
{
	bool same_pids = shares_our_pids(target->pid);
	char name[48];

	if (target->link)
		return 0;
	if (is_being_recorded(target->pid))
		return explain(PI_ATTACH_BUSY, err);
	int rc =
		load(target->pid, &recording->settings, !readable && same_pids ? getpid() : 0, err);
	if (rc < 0)
		return rc;

	snprintf(name, sizeof(name), MEMFD PI_ATTACHED_POOL_NAME, recording->settings.token);
	PI_CLEANUP(pi_close) int fd = open_pool(target->pid, name);
	struct pi_link *link = fd < 0 ? NULL : pi_link_hold(fd, same_pids);
	if (!link)
		return pi_fail(err, EIO,
			       "the memory that it shares cannot be opened in /proc/%d/fd",
			       target->pid);
	pi_target_set_link(recording, target, link);
	offer_offsets(recording, target);
	link->pool->heartbeat_ns = pi_now();
	/* Whoever is told that we are recording may count on that. */
	for (uint64_t deadline = pi_now() + TIMEOUT_NS;
	     pi_plan_has_jvm_events(&recording->plan) && !link->pool->has_probes &&
	     !link->pool->stopped && pi_now() < deadline && kill(target->pid, 0) == 0;)
		usleep(1000);
	return 0;
}
