#include "calltree/jprof/logs.h"

#include <pthread.h>
#include <stdarg.h>

#include "base/text.h"
#include "sys/private_file.h"

#define LONGEST_MESSAGE 1200
#define PREFIX "jprof: "

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_jprof_log messages;
static _Atomic bool verbose, tells;

bool pi_jprof_log_path(const struct pi_jprof_options *options, const char *kind, unsigned number,
		       uint32_t pid, char path[PATH_MAX])
{
	char tail[32] = "";
	int length = number ? sprintf(tail, ".%u", number) : 0;

	if (pid && options->pid_suffix)
		sprintf(tail + length, "_%u", pid);
	return snprintf(path, PATH_MAX, "%s%s%s-%s%s%s", options->log_path ?: "",
			options->log_path ? "/" : "", options->log_prefix, kind, tail,
			options->log_suffix) < PATH_MAX - 1;
}

int pi_jprof_log_open(struct pi_jprof_log *log, const struct pi_jprof_options *options,
		      const char *kind, unsigned number, uint32_t pid, struct pi_err *err)
{
	if (!pi_jprof_log_path(options, kind, number, pid, log->path))
		return pi_fail(err, ENAMETOOLONG, "the path of log-%s is too long", kind);
	if (options->playback)
		stpcpy(log->path + strlen(log->path), "p");

	int fd = pi_private_overwrite(log->path);
	log->out = fd < 0 ? NULL : fdopen(fd, "w");
	if (log->out)
		return 0;

	int rc = pi_fail(err, errno, "cannot write %s: %m", log->path);
	pi_close(fd);
	return rc;
}

int pi_jprof_log_close(struct pi_jprof_log *log, struct pi_err *err)
{
	if (!log->out)
		return 0;

	bool failed = ferror(log->out);
	errno = EIO;
	if (fclose(pi_take(log->out)) != 0 || failed)
		return pi_fail(err, errno, "%s is incomplete: %m", log->path);
	pi_jprof_tell("wrote %s", log->path);
	return 0;
}

int pi_jprof_write_trees(const struct pi_jprof_options *options,
			 const struct pi_call_profile *profile, unsigned number, struct pi_err *err)
{
	enum {
		BUFFER_SIZE = 256 << 10
	};
	PI_CLEANUP(free) char *buffer = malloc(BUFFER_SIZE);
	struct pi_jprof_log log;
	int rc = pi_jprof_log_open(&log, options, "rt", number, profile->pid, err);

	if (rc < 0)
		return rc;
	setvbuf(log.out, buffer, _IOFBF, BUFFER_SIZE);

	bool done = pi_call_profile_print(profile, &options->style, log.out);
	rc = pi_jprof_log_close(&log, err);
	return done ? rc : pi_fail(err, ENOMEM, "%s is incomplete: out of memory", log.path);
}

int pi_jprof_logs_begin(const struct pi_jprof_options *options, struct pi_err *err)
{
	const char *folder = options->log_path ?: ".";
	PI_CLEANUP(free) char *inside = NULL;
	int rc = 0;

	if (asprintf(&inside, "%s/.", folder) < 0) {
		inside = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}

	PI_CLEANUP(pi_close) int made = options->recording ? -1 : pi_private_mkdir(folder);
	if (!options->recording &&
	    ((made < 0 && made != -EEXIST) || access(inside, W_OK | X_OK) < 0))
		return pi_fail(err, errno, "cannot write logs to '%s': %m; choose another LOGPATH",
			       folder);
	pthread_mutex_lock(&lock);
	if (messages.out)
		fclose(pi_take(messages.out));
	if (options->verbose_log)
		rc = pi_jprof_log_open(&messages, options, "msg", 0, (uint32_t)getpid(), err);
	verbose = options->verbose;
	tells = options->verbose || options->verbose_log;
	pthread_mutex_unlock(&lock);
	return rc;
}

static void say(bool aloud, const char *format, va_list args)
{
	char text[LONGEST_MESSAGE],
		line[sizeof(PREFIX) + PI_TEXT_GROWTH * LONGEST_MESSAGE] = PREFIX;
	size_t length = strlen(PREFIX);

	vsnprintf(text, sizeof(text), format, args);
	length += pi_text_escape(line + length, text, strlen(text));
	line[length++] = '\n';
	pthread_mutex_lock(&lock);
	if (aloud)
		fwrite(line, 1, length, stderr);
	if (messages.out) {
		fwrite(line, 1, length, messages.out);
		fflush(messages.out);
	}
	pthread_mutex_unlock(&lock);
}

void pi_jprof_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(true, format, args);
	va_end(args);
}

void pi_jprof_tell(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (tells)
		say(verbose, format, args);
	va_end(args);
}
