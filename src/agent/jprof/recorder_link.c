#include "agent/jprof/recorder_link.h"

#include <poll.h>
#include <sys/socket.h>

#include "agent/jprof/control.h"
#include "base/thread.h"
#include "calltree/changes.h"
#include "protocol/jprof/link.h"

/* The first passes come sooner, for a JVM that dies young. */
#define FIRST_TICK_MS 50
#define TICK_MS 500

/* What is not sent waits for the next tick, but after the last pass it is lost. */
#define TIMEOUT_MS 200
#define LAST_TIMEOUT_MS 5000

static struct pi_thread_handle thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the rest */
static int link_fd = -1;
static struct pi_call_changes changes;
static size_t sent;

static void disconnect(void)
{
	pthread_mutex_lock(&lock);
	pi_close(link_fd);
	link_fd = -1;
	pi_call_changes_clear(&changes);
	sent = 0;
	pthread_mutex_unlock(&lock);
}

int pi_recorder_link_open(const struct pi_jprof_options *options, struct pi_err *err)
{
	int fd = pi_jprof_connect_recorder(options->recording, err);

	if (fd < 0)
		return fd;
	link_fd = fd;
	changes.is_provisional = options->adaptive != NULL;
	return 0;
}

/* True if nothing is left to send. */
static bool drain(int timeout_ms)
{
	while (sent < changes.out.count) {
		ssize_t size = send(link_fd, changes.out.items + sent, changes.out.count - sent,
				    MSG_NOSIGNAL | MSG_DONTWAIT);
		if (size > 0)
			sent += (size_t)size;
		else if (errno != EAGAIN ||
			 poll(&(struct pollfd){ link_fd, POLLOUT, 0 }, 1, timeout_ms) == 0)
			return false;
	}
	sent = changes.out.count = 0;
	return true;
}

void pi_recorder_link_send(const struct pi_call_profile *profile, bool is_last)
{
	int timeout_ms = is_last ? LAST_TIMEOUT_MS : TIMEOUT_MS;

	pthread_mutex_lock(&lock);
	if (link_fd >= 0 && drain(timeout_ms)) {
		if (pi_call_changes_add(&changes, profile, is_last))
			drain(timeout_ms);
		else
			shutdown(link_fd,
				 SHUT_RDWR); /* so both sides end, and the recorder says so */
	}
	pthread_mutex_unlock(&lock);
}

static int run_command(char *command, struct pi_err *err)
{
	return pi_commands_run(command, &(struct pi_command_effects){ 0 }, err);
}

static void *serve(void *unused)
{
	struct pollfd hangup = { link_fd, POLLIN, 0 };
	struct pi_err err;

	if (pi_jprof.options->start || run_command((char[]){ "start" }, &err) == 0) {
		for (int ms = FIRST_TICK_MS; poll(&hangup, 1, ms) <= 0;
		     ms = PI_MIN(2 * ms, TICK_MS)) {
			/* A second start calibrates again. JDK 8 compiles nothing during the
			 * first. */
			if (ms == FIRST_TICK_MS)
				(void)run_command((char[]){ "start" }, &err);
			pi_jprof_tick();
		}
		/* The command fails while the JVM is ending, which sends the last pass by
		 * itself. */
		if (run_command((char[]){ "end" }, &err) < 0)
			pi_jprof_tick();
	}
	disconnect();
	return unused;
}

int pi_recorder_link_serve(struct pi_err *err)
{
	return pi_thread_start(&thread, "pinspect", serve, NULL, err);
}

void pi_recorder_link_close(void)
{
	if (thread.runs)
		pi_thread_join(&thread);
	disconnect();
}
