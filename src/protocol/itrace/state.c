#include "protocol/itrace/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "sys/runtime_dir.h"

#define STATE_FILE "itrace1.state"
#define LOCK_FILE "itrace1.lock"

#define TIMEOUT_NS (60 * PI_SECOND)
#define NAP_NS PI_MS

struct command {
	struct pi_swtrace facility;
	struct pi_itrace_state state;
};

static void end_command_cleanup(struct command *command)
{
	pi_swtrace_unlock(&command->facility);
}

#define COMMAND(name) \
	PI_CLEANUP(end_command) struct command name = { .facility = PI_SWTRACE_UNLOCKED }

static bool read_whole(int dir, const char *name, void *to, size_t size)
{
	PI_CLEANUP(pi_close) int fd = pi_runtime_file_open(dir, name, O_RDONLY, NULL);

	return fd >= 0 && read(fd, to, size) == (ssize_t)size;
}

bool pi_itrace_read_state(int dir, struct pi_itrace_state *state)
{
	return read_whole(dir, STATE_FILE, state, sizeof(*state)) &&
	       state->range_count <= PI_ITRACE_MAX_CHOICES &&
	       state->thread_count <= PI_ITRACE_MAX_CHOICES &&
	       memchr(state->scope, 0, sizeof(state->scope));
}

bool pi_itrace_selects(const struct pi_itrace_state *state, int32_t pid)
{
	for (uint32_t i = 0; i < state->range_count; i++)
		if (pid >= state->ranges[i].first && pid <= state->ranges[i].last)
			return true;
	return false;
}

int pi_itrace_become_tracer(int dir)
{
	int fd = pi_runtime_file_open(dir, LOCK_FILE, O_WRONLY | O_CREAT, NULL);

	if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
		return fd;
	close(fd);
	return -EBUSY;
}

static bool is_on(const struct command *command)
{
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(command->facility.dir, LOCK_FILE, O_RDONLY, NULL);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_initialised(struct command *command)
{
	return pi_itrace_read_state(command->facility.dir, &command->state) &&
	       command->state.generation == command->facility.settings.generation;
}

static int begin(struct command *command, struct pi_err *err)
{
	int rc = pi_swtrace_lock(&command->facility, err);

	if (rc == 0 && !is_initialised(command))
		return pi_fail(err, PI_NOT_INITIALIZED, "instruction tracing is not initialised");
	return rc;
}

static int commit(const struct command *command, struct pi_err *err)
{
	return pi_runtime_dir_write(command->facility.dir, STATE_FILE, &command->state,
				    sizeof(command->state), err);
}

/* Commits, and waits for the tracer to end. */
static int stop(struct command *command, struct pi_err *err)
{
	uint64_t deadline = pi_now() + TIMEOUT_NS;
	struct timespec nap = pi_timespec(NAP_NS);

	command->state.job = 0;

	int rc = commit(command, err);
	while (rc == 0 && is_on(command)) {
		if (pi_now() > deadline)
			return pi_fail(err, EBUSY,
				       "the instruction tracer does not end; is it stopped?");
		nanosleep(&nap, NULL);
	}
	return rc;
}

int pi_itrace_init(struct pi_err *err)
{
	COMMAND(command);
	const struct pi_swtrace_settings *settings = &command.facility.settings;
	int rc = pi_swtrace_lock(&command.facility, err);

	if (rc < 0)
		return rc;
	if (settings->captured || settings->mode == PI_SWTRACE_STREAM)
		return pi_fail(err, ENOTSUP,
			       "a trace buffer that is streamed takes no instructions");
	if (is_initialised(&command) && is_on(&command))
		return pi_fail(err, EBUSY, "instruction tracing is on");
	command.state = (struct pi_itrace_state){
		.generation = settings->generation,
		.room = settings->size,
		.skip_count = PI_ITRACE_DEFAULT_SKIP_COUNT,
	};
	return stop(&command, err);
}

int pi_itrace_terminate(struct pi_err *err)
{
	COMMAND(command);
	int rc = begin(&command, err);

	command.state.generation = 0;
	return rc < 0 ? rc : stop(&command, err);
}

/* A zombie still has its folder, but no program. */
static bool has_ended(pid_t pid, pid_t tid)
{
	char path[64], first;

	if (pid == getpid() && (tid == pid || tid == gettid()))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/task/%d/exe", pid, tid);
	return readlink(path, &first, 1) < 0 && errno == ENOENT;
}

/* Ended threads would keep others from being traced, and their ids may be used again. */
static void forget_the_ended(struct pi_itrace_state *state)
{
	for (uint32_t i = state->range_count; i-- > 0;)
		if (state->ranges[i].is_named &&
		    has_ended(state->ranges[i].first, state->ranges[i].first))
			state->ranges[i] = state->ranges[--state->range_count];
	for (uint32_t i = state->thread_count; i-- > 0;)
		if (has_ended(state->threads[i].pid, state->threads[i].tid))
			state->threads[i] = state->threads[--state->thread_count];
}

static int begin_choice(struct command *command, struct pi_err *err)
{
	int rc = begin(command, err);

	if (rc == 0)
		forget_the_ended(&command->state);
	return rc == 0 && is_on(command) ? pi_fail(err, EBUSY, "instruction tracing is on") : rc;
}

static int too_many(struct pi_err *err)
{
	return pi_fail(err, EINVAL, "at most %d processes or ranges, and threads, can be enabled",
		       PI_ITRACE_MAX_CHOICES);
}

int pi_itrace_enable(const struct pi_itrace_range *ranges, uint32_t count, struct pi_err *err)
{
	COMMAND(command);
	struct pi_itrace_state *state = &command.state;
	int rc = begin_choice(&command, err);

	for (uint32_t i = 0; i < count && rc == 0; i++) {
		uint32_t place = 0;
		while (place < state->range_count &&
		       memcmp(&state->ranges[place], &ranges[i], sizeof(*ranges)) != 0)
			place++;
		if (place == PI_ITRACE_MAX_CHOICES)
			return too_many(err);
		state->ranges[place] = ranges[i];
		state->range_count += place == state->range_count;
	}
	return rc < 0 ? rc : commit(&command, err);
}

int pi_itrace_enable_thread(struct pi_err *err)
{
	COMMAND(command);
	struct pi_itrace_state *state = &command.state;
	struct pi_itrace_thread self = { getpid(), gettid() };
	uint32_t place = 0;

	int rc = begin_choice(&command, err);
	if (rc < 0)
		return rc;
	while (place < state->thread_count && state->threads[place].tid != self.tid)
		place++;
	if (place == PI_ITRACE_MAX_CHOICES)
		return too_many(err);
	state->threads[place] = self;
	state->thread_count += place == state->thread_count;
	return commit(&command, err);
}

int pi_itrace_disable(struct pi_err *err)
{
	COMMAND(command);
	int rc = begin(&command, err);

	command.state.range_count = command.state.thread_count = 0;
	return rc < 0 ? rc : stop(&command, err);
}

int pi_itrace_set_skip_count(int count, struct pi_err *err)
{
	COMMAND(command);
	int rc = count < 0 ? pi_fail(err, EINVAL, "the skip count %d is negative", count)
			   : begin(&command, err);

	command.state.skip_count = (uint32_t)count;
	return rc < 0 ? rc : commit(&command, err);
}

int pi_itrace_on(struct pi_itrace_answer *answer, struct pi_err *err)
{
	COMMAND(command);
	struct pi_itrace_state *state = &command.state;
	const char *scope = secure_getenv("PINSPECT_SCOPE");

	*answer = (struct pi_itrace_answer){ 0 };

	int rc = begin(&command, err);
	if (rc < 0 || is_on(&command))
		return rc;
	forget_the_ended(state);
	if (state->range_count + state->thread_count == 0)
		return pi_fail(err, PI_NOT_INITIALIZED, "no living process or thread is enabled");
	if (!scope || !*scope)
		scope = command.facility.settings.scope;
	if (strlen(scope) >= sizeof(state->scope))
		return pi_fail(err, EINVAL, "$PINSPECT_SCOPE is too long");
	memcpy(state->scope, scope, strlen(scope) + 1);
	state->may_step = strcasecmp(secure_getenv(PI_ITRACE_ENGINE_VARIABLE) ?: "", "step") == 0;
	state->job = pi_now();
	state->caller = (struct pi_itrace_thread){ getpid(), gettid() };
	unlinkat(command.facility.dir, PI_ITRACE_ANSWER_FILE, 0);
	if ((rc = commit(&command, err)) < 0 ||
	    (rc = pi_swtrace_run_command(command.facility.dir, PI_ITRACE_SERVE, err)) < 0)
		return rc;
	if (!read_whole(command.facility.dir, PI_ITRACE_ANSWER_FILE, answer, sizeof(*answer)))
		answer->rc = pi_fail(&answer->err, EIO, "the instruction tracer did not start");
	answer->pool[sizeof(answer->pool) - 1] = answer->err.msg[sizeof(answer->err.msg) - 1] =
		'\0';
	if (answer->rc < 0 && stop(&command, err) == 0)
		*err = answer->err;
	return PI_MIN(answer->rc, 0);
}

int pi_itrace_off(struct pi_err *err)
{
	COMMAND(command);
	int rc = begin(&command, err);

	return rc < 0 ? rc : stop(&command, err);
}
