#include "agent/asprof/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <pthread.h>

#include "agent/control/recorder.h"
#include "base/clock.h"

/* The release whose interface this is. JMH looks at it. */
#define VERSION "4.5"

#define DEFAULT_CPU_NS (10 * PI_MS)
#define DEFAULT_WALL_NS (50 * PI_MS)
#define SHORTEST_NS (100 * PI_US)
#define FEWEST_BYTES 1000
#define MOST_WORDS 32
#define WORD_SIZE 96

static struct {
	pthread_mutex_t lock;
	struct pi_own_recorder recorder;
	pid_t owner; /* a child of fork has only a copy of this */
	/* It has no name, so nothing stays behind. Each resume appends to it. */
	struct pi_kept_file file;
	char command[PI_ASPROF_LONGEST]; /* that has started it */
	struct pi_asprof started;
	uint64_t started_ns, generation, loops;
} session = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct words {
	const char *items[MOST_WORDS];
	char texts[MOST_WORDS][WORD_SIZE];
	size_t count;
};

/* An interval of 0 is our default. */
static void add_event(struct words *words, const char *name, uint64_t interval, const char *unit)
{
	words->items[words->count++] = "-e";
	words->items[words->count++] = name;
	if (interval == 0)
		return;
	words->items[words->count++] = "-i";
	snprintf(words->texts[words->count], WORD_SIZE, "%.60s=%" PRIu64 "%s", name, interval,
		 unit);
	words->items[words->count] = words->texts[words->count];
	words->count++;
}

/* `interval` is the first event's. A smaller one than ours would mean every event, so we take our
 * smallest, whose samples have weights. */
static void add_second(struct words *words, const struct pi_asprof *options, const char *name,
		       const char *value, enum pi_asprof_unit unit)
{
	uint64_t interval = pi_asprof_number(value, unit)
				    ?: words->count == 0
				       ? pi_asprof_number(options->interval, PI_ASPROF_NS)
				       : 0;

	if (value && !interval && strcmp(name, "wall") == 0)
		interval = DEFAULT_WALL_NS;
	if (value)
		add_event(words, name,
			  interval ? PI_MAX(interval,
					    unit == PI_ASPROF_NS ? SHORTEST_NS : FEWEST_BYTES)
				   : 0,
			  unit == PI_ASPROF_NS ? "ns" : "");
}

static void choose_events(struct words *words, const struct pi_asprof *options)
{
	bool has_other = options->alloc || options->lock || options->wall || options->nativemem ||
			 options->nativelock;
	const char *event = options->event ?: has_other ? "" : "cpu";
	uint64_t interval = pi_asprof_number(options->interval, PI_ASPROF_NS);

	if (strcmp(event, "cpu") == 0 || strcmp(event, "cpu-clock") == 0 ||
	    strcmp(event + !!*event, "timer") == 0)
		add_event(words, "cpu", PI_MAX(interval ?: DEFAULT_CPU_NS, SHORTEST_NS), "ns");
	else if (strcmp(event, "wall") == 0)
		add_second(words, options, "wall", options->wall ?: "", PI_ASPROF_NS);
	else if (*event)
		add_event(words, event, interval, "");
	add_second(words, options, "alloc", options->alloc, PI_ASPROF_BYTES);
	add_second(words, options, "lock", options->lock ?: options->nativelock, PI_ASPROF_NS);
	add_second(words, options, "malloc", options->nativemem, PI_ASPROF_BYTES);
	if (strcmp(event, "wall") != 0)
		add_second(words, options, "wall",
			   options->wall
				   ?: options->nativelock ? options->wall ?: "10ms"
							  : NULL,
			   PI_ASPROF_NS);
}

static int record(struct pi_err *err)
{
	struct words words = { 0 };

	if (!pi_is_still_open(&session.file)) {
		PI_CLEANUP(free) char *path = NULL;

		if (asprintf(&path, "%s/pinspect-XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0)
			return pi_fail(err, ENOMEM, "out of memory");

		int fd = mkostemp(path, O_CLOEXEC);
		if (fd < 0)
			return pi_fail(err, EIO, "cannot make %s: %m", path);
		unlink(path);
		session.file = pi_keep_file(fd);
	}
	choose_events(&words, &session.started);
	words.items[words.count++] = "--jit-code=none";
	words.items[words.count++] = "--output=" PI_OWN_FILE;
	session.owner = getpid();
	return pi_own_recorder_start(&session.recorder, words.items, session.file.fd, err) < 0
		       ? -EBUSY
		       : 0;
}

/* %p is the pid, %t the time, and %n the number of the loop. */
static void put_file_name(struct pi_buffer *out, const char *pattern)
{
	time_t now = time(NULL);
	struct tm fields;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &fields));
	for (; *pattern; pattern++) {
		const char *mark = *pattern == '%' && pattern[1] ? strchr("ptn", pattern[1]) : NULL;

		if (!mark)
			pi_buffer_printf(out, "%c", *pattern);
		else if (*++pattern == 't')
			pi_buffer_printf(out, "%s", stamp);
		else
			pi_buffer_printf(out, "%" PRIu64,
					 *mark == 'p' ? (uint64_t)getpid() : session.loops);
	}
}

static void put_if_given(struct pi_buffer *out, const char *key, const char *value)
{
	if (value)
		pi_buffer_printf(out, "%s=%s,", key, value);
}

/* What async-profiler decides as it takes a sample, we apply when we write. */
static int write_output(const char *command, const struct pi_asprof *options,
			struct pi_buffer *answer, struct pi_err *err)
{
	const struct pi_asprof *started = &session.started;
	PI_LOCAL_BUFFER(whole);

	if (!pi_is_still_open(&session.file))
		return pi_fail(err, ESRCH, "Profiler has not started");
	put_if_given(&whole, "live", started->live);
	put_if_given(&whole, "threads", started->threads);
	put_if_given(&whole, "cstack", started->cstack);
	put_if_given(&whole, "alluser", started->alluser);
	put_if_given(&whole, "jstackdepth", started->jstackdepth);
	pi_buffer_printf(&whole, "%s%s", command, options->file ? ",file=" : "");
	put_file_name(&whole, options->file ?: "");
	if (whole.failed)
		return pi_fail(err, ENOMEM, "out of memory");
	return pi_run_command(
		(const char *[]){ PI_ASPROF_OPTION, (const char *)whole.items, PI_OWN_FILE, NULL },
		session.file.fd, answer, err);
}

/* Without a file, the output that `start` has named is printed. */
static int stop_and_write(struct pi_err *err)
{
	PI_LOCAL_BUFFER(text);
	int rc = pi_own_recorder_stop(&session.recorder, err);

	if (rc == 0 && session.started.output)
		rc = write_output(session.command, &session.started, &text, err);
	if (rc == 0 && text.count > 0 && fwrite(text.items, 1, text.count, stdout) > 0)
		fflush(stdout);
	return rc;
}

/* So that a wrong path does not cost a whole run. */
static int check_file(const char *pattern, struct pi_err *err)
{
	PI_LOCAL_BUFFER(path);

	put_file_name(&path, pattern);
	return path.count == 0 || access((char *)path.items, W_OK) == 0 ||
			       (errno == ENOENT && access(dirname((char *)path.items), W_OK) == 0)
		       ? 0
		       : pi_fail(err, EIO, "cannot write %s: %m", pattern);
}

static void *keep_time(void *argument)
{
	uint64_t generation = (uintptr_t)argument;
	struct pi_err err;

	pthread_mutex_lock(&session.lock);
	while (session.generation == generation) {
		uint64_t loop_ns =
			pi_asprof_number(session.started.loop, PI_ASPROF_SECONDS) * PI_SECOND;
		uint64_t last_ns =
			pi_asprof_number(session.started.timeout, PI_ASPROF_SECONDS) * PI_SECOND
				?: UINT64_MAX;
		uint64_t due_ns = PI_MIN(loop_ns * (session.loops + 1) ?: UINT64_MAX, last_ns),
			 age_ns = pi_now() - session.started_ns;

		if (age_ns >= due_ns) {
			int rc = stop_and_write(&err);

			session.loops++;
			if (rc == 0 && due_ns < last_ns) {
				pi_close_kept(&session.file);
				rc = record(&err);
			}
			if (rc < 0)
				pi_asprof_complain(session.command, &err);
			session.generation += rc < 0 || due_ns == last_ns;
		}

		uint64_t rest_ns = PI_MIN(due_ns - PI_MIN(age_ns, due_ns), PI_SECOND);
		pthread_mutex_unlock(&session.lock);
		usleep((useconds_t)(rest_ns / PI_US));
		pthread_mutex_lock(&session.lock);
	}
	pthread_mutex_unlock(&session.lock);
	return NULL;
}

static int start(const char *command, const struct pi_asprof *options, struct pi_err *err)
{
	pthread_t thread;

	if (session.recorder.pid)
		return pi_fail(err, EBUSY, "Profiler already started");
	if (options->action == PI_ASPROF_START)
		pi_close_kept(&session.file);
	snprintf(session.command, sizeof(session.command), "%s", command);
	session.loops = 0;

	int rc = pi_asprof_parse(command, &session.started, err) ?: check_file(options->file ?: "", err) ?: record(err);
	session.started_ns = pi_now();
	if (rc == 0 && (options->timeout || options->loop)) {
		if (pthread_create(&thread, NULL, keep_time,
				   (void *)(uintptr_t)session.generation) != 0)
			return pi_fail(err, EAGAIN, "cannot start a thread for timeout or loop");
		pthread_detach(thread);
	}
	return rc;
}

static int stop(const char *command, const struct pi_asprof *options, struct pi_buffer *answer,
		struct pi_err *err)
{
	bool was_running = session.recorder.pid != 0,
	     has_jfr = session.started.output == PI_ASPROF_JFR && session.started.file;
	int rc = 0;

	session.generation++;
	if (was_running)
		rc = has_jfr ? stop_and_write(err) : pi_own_recorder_stop(&session.recorder, err);
	if (rc == 0 && options->output && !(has_jfr && options->output == PI_ASPROF_JFR))
		return write_output(command, options, answer, err);
	if (rc == 0 && !was_running)
		return pi_fail(err, ESRCH, "Profiler is not active");
	if (rc == 0 && !options->quiet && !options->output)
		pi_buffer_printf(answer,
				 "Profiling stopped after %" PRIu64
				 " seconds. No dump options specified\n",
				 (pi_now() - session.started_ns) / PI_SECOND);
	return rc;
}

/* The recorder stops for a moment, so that its file has every sample so far. */
static int dump(const char *command, const struct pi_asprof *options, struct pi_buffer *answer,
		struct pi_err *err)
{
	bool was_running = session.recorder.pid != 0,
	     is_own = options->output || !session.started.file;
	int rc = was_running ? pi_own_recorder_stop(&session.recorder, err) : 0;

	if (rc == 0 && !options->output && is_own)
		rc = pi_fail(err, EINVAL, "No output format selected");
	if (rc == 0)
		rc = write_output(is_own ? command : session.command,
				  is_own ? options : &session.started, answer, err);
	if (was_running && rc < 0)
		return record(&(struct pi_err){ 0 }) ?: rc;
	return was_running ? record(err) : rc;
}

static int tell(const struct pi_asprof *options, struct pi_buffer *answer, struct pi_err *err)
{
	PI_LOCAL_BUFFER(text);
	PI_LOCAL_BUFFER(path);

	if (options->action == PI_ASPROF_VERSION)
		pi_buffer_printf(&text, VERSION);
	else if (options->action == PI_ASPROF_LIST)
		pi_buffer_printf(&text, "Basic events:\n  cpu\n  alloc\n  nativemem\n  lock\n  "
					"nativelock\n  wall\n  itimer\n  ctimer\nPerf events:\n  "
					"those of `pinspect cpi --list`\n");
	else if (session.recorder.pid)
		pi_buffer_printf(&text, "Profiling is running for %" PRIu64 " seconds\n",
				 (pi_now() - session.started_ns) / PI_SECOND);
	else
		pi_buffer_printf(&text, "Profiler is not active\n");
	if (!options->file) {
		pi_buffer_printf(answer, "%s", text.failed ? "" : (char *)text.items);
		return 0;
	}
	put_file_name(&path, options->file);

	FILE *file = path.failed ? NULL : fopen((char *)path.items, "we");
	if (file)
		fwrite(text.items, 1, text.count, file);
	return file && fclose(file) == 0 ? 0
					 : pi_fail(err, EIO, "cannot write %s: %m", options->file);
}

int pi_asprof_execute(const char *command, struct pi_buffer *answer, struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_asprof *options = malloc(sizeof(*options));
	int rc = options ? pi_asprof_parse(command, options, err)
			 : pi_fail(err, ENOMEM, "out of memory");

	if (rc < 0 || !options->action)
		return rc;

	bool starts = options->action <= PI_ASPROF_RESUME;
	pthread_mutex_lock(&session.lock);
	rc = starts				 ? start(command, options, err)
	     : options->action == PI_ASPROF_STOP ? stop(command, options, answer, err)
	     : options->action == PI_ASPROF_DUMP ? dump(command, options, answer, err)
						 : tell(options, answer, err);
	pthread_mutex_unlock(&session.lock);
	pi_buffer_printf(answer, "%s",
			 rc < 0		 ? ""
			 : starts	 ? options->quiet ? "" : "Profiling started\n"
			 : options->file ? "OK"
					 : "");
	return rc ?: answer->failed ? pi_fail(err, ENOMEM, "out of memory") : 0;
}

void pi_asprof_complain(const char *command, const struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_asprof *options = calloc(1, sizeof(*options));
	bool has_log = options && pi_asprof_parse(command, options, &(struct pi_err){ 0 }) <= 0 &&
		       options->log && strcmp(options->log, "stderr") != 0;
	FILE *log =
		has_log ? strcmp(options->log, "stdout") == 0 ? stdout : fopen(options->log, "we")
			: NULL;

	fprintf(log ?: stderr, "[ERROR] %s\n", err->msg);
	if (log && log != stdout)
		fclose(log);
}

uint64_t pi_asprof_samples(void)
{
	static const struct pi_asprof summary = { .output = PI_ASPROF_TEXT };
	PI_LOCAL_BUFFER(text);

	pthread_mutex_lock(&session.lock);

	int rc = dump("summary", &summary, &text, &(struct pi_err){ 0 });
	pthread_mutex_unlock(&session.lock);

	const char *total = rc == 0 ? strstr((char *)text.items, PI_ASPROF_TOTAL) : NULL;
	return total ? strtoull(total + strlen(PI_ASPROF_TOTAL), NULL, 10) : 0;
}

void pi_asprof_shut_down(void)
{
	struct pi_err err;

	if (session.owner != getpid())
		return;
	pthread_mutex_lock(&session.lock);
	session.generation++;
	if (session.recorder.pid && stop_and_write(&err) < 0)
		pi_asprof_complain(session.command, &err);
	pi_close_kept(&session.file);
	pthread_mutex_unlock(&session.lock);
}
