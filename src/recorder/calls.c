#include "recorder/calls.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "capture/attach_options.h"
#include "format/reader.h"
#include "recorder/preload.h"
#include "recorder/recorder.h"
#include "state/runtime_dir.h"
#include "target/hotspot/attach.h"

#define ATTACH_PATIENCE_NS (10 * PI_SECOND)

/* Retransforming a large program's classes, or writing its trees, takes a while. */
#define ANSWER_PATIENCE_S 120

typedef PI_VECTOR(uint32_t) id_list;

static int open_folder(const struct pi_calls *calls)
{
	return open(calls->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int make_folder(struct pi_calls *calls, struct pi_err *err)
{
	char link[32], path[PATH_MAX + 16];
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(err);

	if (dir < 0)
		return dir;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", dir);
	if (!realpath(link, path))
		return pi_fail(err, errno, "cannot find the runtime folder: %m");
	if (strpbrk(path, ",\""))
		return pi_fail(
			err, EINVAL,
			"a JVM's options cannot hold %s; set PINSPECT_DIR to a folder without "
			"commas and quotes",
			path);
	stpcpy(path + strlen(path), "/calls-XXXXXX");
	if (!mkdtemp(path) || !(calls->folder = strdup(path)))
		return pi_fail(err, errno, "cannot make %s: %m", path);
	return 0;
}

int pi_calls_open(struct pi_recorder *recorder, struct pi_err *err)
{
	const struct pi_plan *plan = &recorder->plan;
	struct pi_calls *calls = &recorder->calls;
	int rc = pi_plan_find(plan, PI_EVENT_CALLS) < 0 ? 0 : make_folder(calls, err);

	if (calls->folder &&
	    asprintf(&calls->options, "RECORDING=%s,APPCLASSES,%s%s%s%s%s%s", calls->folder,
		     plan->commands == PI_COMMANDS_FULL ? "FULLCOMMANDS," : "",
		     plan->counts_only ? "CALLTREE" : "METRICS=PTT_CYCLES:NSEC",
		     !plan->adaptive   ? ""
		     : *plan->adaptive ? ",ADAPTIVE="
				       : ",ADAPTIVE",
		     plan->adaptive ?: "", plan->methods ? ",CLASSMETHODS=" : "",
		     plan->methods ?: "") < 0) {
		calls->options = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}
	return rc;
}

static int ask(int fd, const char *commands, struct pi_err *err)
{
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ ANSWER_PATIENCE_S, 0 },
		   sizeof(struct timeval));
	return pi_jprof_ask(fd, commands, err);
}

static int load(const struct pi_calls *calls, pid_t pid, struct pi_err *err)
{
	PI_CLEANUP(pi_attach_free) struct pi_attach *attach = NULL;
	char library[PATH_MAX];
	int answer = 0;
	int rc = pi_preload_find_library(PI_LIBRARY_NAME, library, err)
			 ?: pi_attach_open(pid, ATTACH_PATIENCE_NS, &attach, err);

	if (rc == 0)
		rc = pi_attach_load(attach, library, calls->options, &answer, err);
	if (rc < 0 || answer == PI_ATTACH_STARTED)
		return rc;
	if (answer == PI_ATTACH_BUSY)
		return pi_fail(err, EBUSY, "JProf is in use in it already");
	return pi_fail(
		err, EPERM,
		"JProf did not start in it; it must run as this user and see %s, so run pinspect "
		"in its container",
		calls->folder);
}

/* The JVM names its socket by its pid in its own namespace, so the new socket is looked for. */
static int connect_newest(const struct pi_calls *calls, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int dir = open_folder(calls);
	pi_jprof_pids pids = { 0 };
	int fd = pi_jprof_list(dir, &pids, err);

	if (fd == 0)
		fd = pids.count == 1 ? pi_jprof_connect(dir, pids.items[0], err)
				     : pi_fail(err, ESRCH, "JProf does not listen in it");
	if (fd >= 0) {
		struct sockaddr_un address = pi_jprof_address(dir, pids.items[0]);
		unlink(address.sun_path);
	}
	free(pids.items);
	return fd;
}

int pi_calls_attach(struct pi_calls *calls, pid_t pid, struct pi_err *err)
{
	int rc = calls->folder ? load(calls, pid, err) : 0;

	if (rc < 0 || !calls->folder)
		return rc;

	int fd = connect_newest(calls, err);
	if (fd < 0)
		return fd;
	if (!pi_vector_push(&calls->tethers, fd)) {
		close(fd);
		return pi_fail(err, ENOMEM, "out of memory");
	}
	return ask(fd, "tether,start", err);
}

static uint32_t copy_string(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	const char *text = pi_names_string(from, id);

	return id ? pi_names_add_string(to, text, strlen(text)) : 0;
}

static uint32_t copy_frame(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	struct pi_frame frame = *pi_names_frame(from, id);
	const struct pi_function *function = pi_names_function(from, frame.function);

	frame.function = pi_names_add_function(
		to, (struct pi_function){ .kind = function->kind,
					  .owner = copy_string(to, from, function->owner),
					  .name = copy_string(to, from, function->name) });
	return frame.function ? pi_names_add_frame(to, frame) : 0;
}

static bool add_node(struct pi_recorder *recorder, const struct pi_names *from, id_list *ours,
		     struct pi_record record)
{
	struct pi_sample_record *sample = &record.sample;

	if (!pi_vector_reserve(&recorder->frames, sample->depth))
		return false;
	for (uint32_t i = 0; i < sample->depth; i++) {
		uint32_t id = sample->frames[i];
		if (!pi_vector_extend(ours, (size_t)id + 1))
			return false;
		ours->items[id] = ours->items[id] ?: copy_frame(recorder->modules.names, from, id);
		if (!(recorder->frames.items[i] = ours->items[id]))
			return false;
	}
	sample->frames = recorder->frames.items;
	sample->event = (uint32_t)pi_plan_find(&recorder->plan, PI_EVENT_CALLS);
	recorder->totals.calls += sample->calls;
	pi_writer_add(recorder->writer, &record);
	return true;
}

static int add_trees(struct pi_recorder *recorder, int dir, const char *name, struct pi_err *err)
{
	PI_CLEANUP(pi_close)
	int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = fd < 0 ? NULL : pi_reader_new(fd);
	int rc = reader ? 1 : pi_fail(err, errno, "%m");
	struct pi_entry entry;
	id_list ours = { 0 };

	while (rc > 0 && (rc = pi_reader_next(reader, &entry, err)) > 0) {
		enum pi_record_type type = entry.record.type;
		if (type == PI_RECORD_SAMPLE &&
		    !add_node(recorder, pi_reader_names(reader), &ours, entry.record))
			rc = pi_fail(err, ENOMEM, "out of memory");
		if (type == PI_RECORD_PROCESS || type == PI_RECORD_THREAD || type == PI_RECORD_NOTE)
			pi_writer_add(recorder->writer, &entry.record);
	}
	free(ours.items);
	return rc == 0 && !pi_reader_health(reader)->complete
		       ? pi_fail(err, EIO, "they are cut short")
		       : rc;
}

static void end_agent(struct pi_recorder *recorder, int fd, const struct pi_err *why_no_fd)
{
	struct pi_err reply;
	int rc = fd < 0 ? fd : ask(fd, "end", &reply);

	/* One that is exiting writes its trees by itself. */
	if (rc == -ETIMEDOUT || rc == -ECONNREFUSED)
		pi_recorder_note(recorder, 0, "The call trees of a JVM are missing: %s.",
				 fd < 0 ? why_no_fd->msg : reply.msg);
}

static void end_agents(struct pi_recorder *recorder, DIR *folder)
{
	const struct pi_calls *calls = &recorder->calls;
	struct pi_err killed = { "it was killed before it could write them" }, ignored;

	for (size_t i = 0; i < calls->tethers.count; i++)
		end_agent(recorder, calls->tethers.items[i], NULL);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *digits = entry->d_name + strcspn(entry->d_name, "0123456789");
		if (!strstr(digits, ".sock"))
			continue;
		PI_CLEANUP(pi_close)
		int fd = pi_jprof_connect(dirfd(folder), (pid_t)strtol(digits, NULL, 10), &ignored);
		end_agent(recorder, fd, &killed);
	}
}

void pi_calls_collect(struct pi_recorder *recorder)
{
	DIR *folder = recorder->calls.folder ? opendir(recorder->calls.folder) : NULL;
	struct pi_err err;

	if (!folder)
		return;
	end_agents(recorder, folder);
	rewinddir(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!strstr(entry->d_name, ".data"))
			continue;
		if (add_trees(recorder, dirfd(folder), entry->d_name, &err) < 0)
			pi_recorder_note(recorder, 0, "The call trees of a JVM are incomplete: %s.",
					 err.msg);
	}
	closedir(folder);
}

void pi_calls_close(struct pi_calls *calls)
{
	DIR *folder = calls->folder ? opendir(calls->folder) : NULL;

	if (folder) {
		for (const struct dirent *entry; (entry = readdir(folder));)
			unlinkat(dirfd(folder), entry->d_name, 0);
		closedir(folder);
		rmdir(calls->folder);
	}
	for (size_t i = 0; i < calls->tethers.count; i++)
		close(calls->tethers.items[i]);
	free(calls->tethers.items);
	free(calls->folder);
	free(calls->options);
}
