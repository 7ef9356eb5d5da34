/* Each dump is made in a private folder, and gets its name only when it is whole. */
#include "agent/jprof/dumps/dumps.h"
#include "sys/private_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "agent/jprof/dumps/core.h"
#include "agent/jprof/dumps/delta.h"
#include "agent/jprof/dumps/management.h"
#include "measure/swtrace/save.h"

#define LOCAL_REFERENCES 16

struct draft {
	char folder[PATH_MAX + 16], path[PATH_MAX + 32];
	int dir;
};

struct kind {
	const char *name, *extension;
	int (*write)(JNIEnv *jni, const struct draft *draft, struct pi_err *err);
	unsigned number; /* of the last */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_ended;
static char *last_histogram;

static int create(const struct draft *draft, struct pi_err *err)
{
	int fd = open(draft->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? pi_fail(err, errno, "%m") : fd;
}

static int write_heap(JNIEnv *jni, const struct draft *draft, struct pi_err *err)
{
	static const char end[9] = { 0x2c }; /* HPROF's last record */
	char path[64], tail[sizeof(end)];

	/* Through the descriptor, since the path passes through a Java string and its encoding. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d/dump", draft->dir);

	int rc = pi_management_dump_heap(jni, path, err);
	if (rc < 0)
		return rc;

	/* Not every JDK reports every write that failed. */
	PI_CLEANUP(pi_close) int fd = open(draft->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || lseek(fd, -(off_t)sizeof(end), SEEK_END) < 0 ||
	    read(fd, tail, sizeof(tail)) != sizeof(tail) || memcmp(tail, end, sizeof(end)) != 0)
		return pi_fail(err, EIO, "the JVM did not finish it; is the disk full?");
	return 0;
}

static int write_text(const struct draft *draft, const char *text, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = create(draft, err);

	if (fd < 0)
		return fd;
	return dprintf(fd, "%s", text) < 0 ? pi_fail(err, errno, "%m") : 0;
}

static int write_threads(JNIEnv *jni, const struct draft *draft, struct pi_err *err)
{
	PI_CLEANUP(free) char *text = NULL;

	return pi_management_run(jni, "Thread.print -l", &text, err)
		       ?: write_text(draft, text, err);
}

static int write_delta(JNIEnv *jni, const struct draft *draft, struct pi_err *err)
{
	PI_CLEANUP(free) char *histogram = NULL;
	PI_CLEANUP(free) char *text = NULL;
	size_t size;
	int rc = pi_management_count_objects(jni, &histogram, err);

	if (rc < 0)
		return rc;

	FILE *out = open_memstream(&text, &size);
	bool done = out && pi_delta_print(out, last_histogram ?: "", histogram) && !ferror(out);
	if (!out || fclose(out) != 0 || !done)
		return pi_fail(err, ENOMEM, "out of memory");
	if ((rc = write_text(draft, text, err)) < 0)
		return rc;
	free(last_histogram);
	last_histogram = pi_take(histogram);
	return 0;
}

static int write_snap(JNIEnv *jni __attribute__((unused)), const struct draft *draft,
		      struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = create(draft, err);

	return fd < 0 ? fd : pi_swtrace_save_to(fd, err);
}

static int write_core(JNIEnv *jni __attribute__((unused)), const struct draft *draft,
		      struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = create(draft, err);

	return fd < 0 ? fd : pi_core_write(fd, err);
}

static struct kind kinds[] = {
	[PI_DUMP_SYSTEM] = { "core", "", write_core, 0 },
	[PI_DUMP_JAVA] = { "javacore", "", write_threads, 0 },
	[PI_DUMP_HEAP] = { "hd", ".hprof", write_heap, 0 },
	[PI_DUMP_SNAP] = { "snap", "", write_snap, 0 },
};
static struct kind delta = { "hdelta", "", write_delta, 0 };

/* The first number from `*number` on that no file has, of this run or an earlier one. */
static int choose_name(const struct kind *kind, unsigned *number, char path[PATH_MAX + 8],
		       struct pi_err *err)
{
	for (struct stat status;; ++*number) {
		if (!pi_jprof_log_path(pi_jprof.options, kind->name, *number, (uint32_t)getpid(),
				       path))
			return pi_fail(err, ENAMETOOLONG, "the path of log-%s is too long",
				       kind->name);
		stpcpy(path + strlen(path), kind->extension);
		if (lstat(path, &status) < 0)
			return 0;
	}
}

static int begin_draft(struct draft *draft, const char *path, struct pi_err *err)
{
	snprintf(draft->folder, sizeof(draft->folder), "%s.XXXXXX", path);
	if (!mkdtemp(draft->folder))
		return pi_fail(err, errno, "%m");
	snprintf(draft->path, sizeof(draft->path), "%s/dump", draft->folder);
	draft->dir = open(draft->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (draft->dir >= 0)
		return 0;

	int rc = pi_fail(err, errno, "%m");
	rmdir(draft->folder);
	return rc;
}

/* A JVM that dumps in parallel may leave the parts. */
static void remove_draft(const struct draft *draft)
{
	DIR *folder = fdopendir(draft->dir);

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		unlinkat(draft->dir, entry->d_name, 0);
	if (folder)
		closedir(folder);
	else
		close(draft->dir);
	rmdir(draft->folder);
}

static int publish(const struct draft *draft, const char *path, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = openat(draft->dir, "dump", O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	pi_make_private(fd);
	/* File systems without the flag say EINVAL. */
	if (renameat2(AT_FDCWD, draft->path, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
	    (errno == EINVAL && rename(draft->path, path) == 0))
		return 0;
	return pi_fail(err, errno, "%m");
}

static int make(JNIEnv *jni, struct kind *kind, unsigned number, struct pi_err *err)
{
	char path[PATH_MAX + 8];
	struct draft draft;
	int rc = choose_name(kind, &number, path, err);

	if (rc < 0)
		return rc;
	if ((rc = begin_draft(&draft, path, err)) == 0) {
		rc = kind->write(jni, &draft, err) ?: publish(&draft, path, err);
		remove_draft(&draft);
	}
	if (rc < 0)
		return pi_wrap(err, rc, "cannot write %s", path);
	kind->number = number;
	pi_jprof_tell("wrote %s", path);
	return 0;
}

static int dump_locked(JNIEnv *jni, enum pi_dump_agent agent, struct pi_err *err)
{
	struct kind *kind = &kinds[agent];
	int rc = agent == PI_DUMP_HEAP || agent == PI_DUMP_JAVA ? pi_management_open(err) : 0;

	if (rc == 0)
		rc = make(jni, kind, kind->number + 1, err);
	if (rc == 0 && agent == PI_DUMP_HEAP && pi_jprof.options->dumps.delta)
		rc = make(jni, &delta, kind->number, err);
	return rc;
}

static int dump(JNIEnv *jni, enum pi_dump_agent agent, struct pi_err *err)
{
	if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) < 0) {
		(*jni)->ExceptionClear(jni);
		return pi_fail(err, ENOMEM, "out of memory");
	}
	pthread_mutex_lock(&lock);
	int rc = has_ended ? pi_fail(err, EAGAIN, "the JVM is ending")
			   : dump_locked(jni, agent, err);
	pthread_mutex_unlock(&lock);
	(*jni)->PopLocalFrame(jni, NULL);
	return rc;
}

int pi_dump_heap(JNIEnv *jni, struct pi_err *err)
{
	if (!pi_jprof.options->dumps.enabled)
		return pi_fail(err, EPERM, "heap dumps are off; give the agent the option EHD");
	return dump(jni, PI_DUMP_HEAP, err);
}

int pi_dump_vm(JNIEnv *jni, struct pi_err *err)
{
	return dump(jni, pi_jprof.options->dumps.agent, err);
}

static int ready(JNIEnv *jni __attribute__((unused)), struct pi_err *err)
{
	const struct pi_dump_options *options = &pi_jprof.options->dumps;
	bool watches = options->vm_peak.is_set || options->vm_valley.is_set;

	pthread_mutex_lock(&lock);
	int rc = options->enabled || watches ? pi_management_open(err) : 0;
	pthread_mutex_unlock(&lock);
	return rc ?: pi_dump_triggers_start(err);
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	const struct pi_dump_options *options = &pi_jprof.options->dumps;

	if (action != PI_JPROF_EXIT)
		return 0;
	pi_dump_triggers_stop();
	if (options->heap_at_exit && pi_dump_heap(jni, err) < 0)
		pi_jprof_warn("%s", err->msg);

	int rc = options->vm_at_exit ? pi_dump_vm(jni, err) : 0;
	/* Taking the lock also waits for a dump that another thread is making. */
	pthread_mutex_lock(&lock);
	has_ended = true;
	pthread_mutex_unlock(&lock);
	return rc;
}

const struct pi_jprof_part pi_jprof_dumps = { .ready = ready, .act = act };
