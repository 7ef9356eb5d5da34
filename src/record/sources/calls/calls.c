/* The event `calls`. JProf builds the trees in each JVM, and sends their changes through a
 * connection of its own. */
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "calltree/profile.h"
#include "calltree/receiver.h"
#include "protocol/attach_options.h"
#include "protocol/jprof/link.h"
#include "record/attach/hotspot/caller.h"
#include "record/core/targets.h"
#include "record/launch/preload.h"

/* Calls are up to half a second old when they arrive, so they are flushed soon. */
#define FLUSH_NS (200 * PI_MS)

/* Retransforming a large program's classes takes a while. */
#define ANSWER_TIMEOUT_MS 120000

/* Larger than the largest message. */
#define BUFFER_SIZE ((size_t)512 << 10)

/* Samples must not wait for long. This many reads take more than a dead JVM can have left in its
 * socket. */
#define READS_A_ROUND 4

/* Anybody can connect, so only this many connections may wait without having given the token. */
#define MOST_UNAUTHENTICATED 64

struct pi_calls_link {
	int fd;
	pid_t pid;
	uint8_t *buffer; /* NULL until the JVM has given the token */
	size_t used;
	struct pi_call_receiver receiver;
};

struct pi_calls {
	struct pi_recording *recording;
	char *options; /* for the agent */
	struct pi_jprof_listener listener;
	int events; /* an epoll descriptor for all sockets */
	PI_VECTOR(struct pi_calls_link *) links;
};

static bool listen_to(const struct pi_calls *calls, int fd)
{
	return fd < 0 || epoll_ctl(calls->events, EPOLL_CTL_ADD, fd,
				   &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

static int open_calls(struct pi_recording *recording, void **state, struct pi_err *err)
{
	const struct pi_plan *plan = &recording->plan;
	struct pi_calls *calls = *state = malloc(sizeof(*calls));

	if (!calls)
		return pi_fail(err, ENOMEM, "out of memory");
	*calls = (struct pi_calls){ .recording = recording,
				    .listener.sockets = { -1, -1 },
				    .events = -1 };

	int rc = pi_jprof_listen(&calls->listener, err);
	if (rc < 0)
		return rc;
	if (asprintf(&calls->options, PI_RECORDER_OPTION "%s,APPCLASSES,%s%s%s%s%s",
		     calls->listener.address,
		     plan->counts_only ? "CALLTREE" : "METRICS=PTT_CYCLES:NSEC",
		     !plan->adaptive   ? ""
		     : *plan->adaptive ? ",ADAPTIVE="
				       : ",ADAPTIVE",
		     plan->adaptive ?: "", plan->methods ? ",CLASSMETHODS=" : "",
		     plan->methods ?: "") < 0) {
		calls->options = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}
	recording->jprof_options = calls->options;
	calls->events = epoll_create1(EPOLL_CLOEXEC);
	return calls->events >= 0 && listen_to(calls, calls->listener.sockets[0]) &&
			       listen_to(calls, calls->listener.sockets[1])
		       ? 0
		       : pi_fail(err, errno, "cannot listen for JVMs: %m");
}

static void drop_link(struct pi_calls *calls, size_t index)
{
	struct pi_calls_link *link = calls->links.items[index];

	memmove(&calls->links.items[index], &calls->links.items[index + 1],
		(--calls->links.count - index) * sizeof(struct pi_calls_link *));
	pi_call_receiver_clear(&link->receiver);
	close(link->fd);
	free(link->buffer);
	free(link);
}

static void accept_links(struct pi_calls *calls, int listener)
{
	for (int fd; listener >= 0 &&
		     (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
		struct pi_calls_link *link = calloc(1, sizeof(*link));
		struct ucred peer;
		if (link &&
		    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ==
			    0 &&
		    listen_to(calls, fd) && pi_vector_push(&calls->links, link)) {
			*link = (struct pi_calls_link){ .fd = fd, .pid = peer.pid };
		} else {
			free(link);
			close(fd);
		}
	}
}

/* The agent sends the token at once and in one piece. False if the connection is to end. */
static bool admit(struct pi_calls *calls, struct pi_calls_link *link)
{
	uint64_t token;
	ssize_t size = recv(link->fd, &token, sizeof(token), 0);

	if (size < 0 && errno == EAGAIN)
		return true;
	if (size != sizeof(token) || token != calls->listener.token ||
	    !(link->buffer = malloc(BUFFER_SIZE)))
		return false;
	link->receiver = (struct pi_call_receiver){
		.writer = calls->recording->writer,
		.names = calls->recording->modules.names,
		.pid = (uint32_t)link->pid,
		.event = (uint32_t)pi_plan_find(&calls->recording->plan, &pi_calls_source),
	};
	/* Earlier records of this pid go first. */
	pi_recorder_accept(calls->recording->recorder);
	pi_recorder_drain(calls->recording->recorder);

	struct pi_target *target = pi_target_of(calls->recording, link->pid);
	if (target) {
		target->has_jprof = true;
		pi_target_announce(calls->recording, target, (uint32_t)link->pid, NULL, pi_now());
	}
	return true;
}

/* The receiver has given the threads their Java names, which the other events do not use. */
static void name_threads_again(struct pi_calls *calls, pid_t pid)
{
	const struct pi_target *target = pi_map_get(&calls->recording->targets, (uint64_t)pid);

	for (struct pi_map_slot *slot = NULL;
	     target && (slot = pi_map_next(&target->threads, slot));)
		((struct pi_thread *)slot->pointer)->announced = false;
}

/* False if the connection has ended. */
static bool receive(struct pi_calls *calls, struct pi_calls_link *link)
{
	struct pi_call_receiver *receiver = &link->receiver;

	for (int i = 0; i < READS_A_ROUND; i++) {
		ssize_t size =
			recv(link->fd, link->buffer + link->used, BUFFER_SIZE - link->used, 0);
		if (size <= 0)
			return size < 0 && errno == EAGAIN;

		struct pi_cursor in = pi_cursor(link->buffer, link->used + (size_t)size);
		uint64_t probe_ns = receiver->probe_ns;
		calls->recording->totals.calls -= receiver->calls;
		receiver->time_ns = pi_now();
		int rc = pi_call_receiver_take(receiver, &in);
		calls->recording->totals.calls += receiver->calls;
		calls->recording->cost.capture_ns += receiver->probe_ns - probe_ns;
		name_threads_again(calls, link->pid);
		link->used = in.left;
		memmove(link->buffer, in.at, in.left);
		if (rc < 0 || receiver->has_ended)
			return false;
	}
	return true;
}

static void end_link(struct pi_calls *calls, size_t index, const char *why_incomplete)
{
	struct pi_calls_link *link = calls->links.items[index];

	if (link->buffer)
		pi_call_receiver_add_notes(&link->receiver);
	if (link->buffer && !link->receiver.has_ended)
		pi_recording_note(
			calls->recording, PI_NOT_REPEATED,
			"The last calls of process %d are missing, so its counts are lower "
			"bounds: %s.",
			link->pid, why_incomplete);
	drop_link(calls, index);
}

/* Returns whether calls have arrived. */
static bool receive_all(struct pi_calls *calls)
{
	uint64_t before = calls->recording->totals.calls;
	size_t unauthenticated = 0;

	for (size_t i = 0; i < PI_COUNT(calls->listener.sockets); i++)
		accept_links(calls, calls->listener.sockets[i]);
	for (size_t i = calls->links.count; i-- > 0;) {
		struct pi_calls_link *link = calls->links.items[i];
		if (!(link->buffer || admit(calls, link)) ||
		    !(link->buffer ? receive(calls, link)
				   : ++unauthenticated <= MOST_UNAUTHENTICATED))
			end_link(calls, i,
				 "it was killed, crashed or left without shutting its JVM down, "
				 "which loses up to a second of them");
	}
	return calls->recording->totals.calls != before;
}

/* Returns false after a timeout. */
static bool wait_and_serve(struct pi_calls *calls)
{
	int ready = poll(&(struct pollfd){ calls->events, POLLIN, 0 }, 1, ANSWER_TIMEOUT_MS);

	receive_all(calls);
	return ready != 0;
}

static int load(const struct pi_calls *calls, pid_t pid, struct pi_err *err)
{
	char library[PATH_MAX];
	int answer = 0;
	int rc = pi_preload_find_library(PI_LIBRARY_NAME, library, err)
			 ?: pi_jvm_load(pid, library, calls->options, &answer, err);

	if (rc < 0 || answer == PI_ATTACH_STARTED)
		return rc;
	if (answer == PI_ATTACH_BUSY)
		return pi_fail(err, EBUSY, "JProf is in use in it already");
	return pi_fail(err, EPERM,
		       "JProf did not start in it; it must reach the recorder's socket, so run "
		       "pinspect in its container");
}

static const struct pi_calls_link *find_link(const struct pi_calls *calls, pid_t pid)
{
	for (size_t i = 0; i < calls->links.count; i++)
		if (calls->links.items[i]->pid == pid && calls->links.items[i]->buffer)
			return calls->links.items[i];
	return NULL;
}

static int attach(void *state, pid_t pid, struct pi_err *err)
{
	struct pi_calls *calls = state;
	const struct pi_calls_link *link;

	int rc = load(calls, pid, err);
	if (rc < 0)
		return rc;
	receive_all(calls);
	/* JProf's first pass over its trees comes after its probes are in. */
	while ((link = find_link(calls, pid)) && link->receiver.passes == 0)
		if (!wait_and_serve(calls))
			return pi_fail(err, ETIMEDOUT, "JProf does not answer in it");
	return link ? 0 : pi_fail(err, EIO, "JProf could not put its probes in");
}

static void switch_names(void *state, const struct pi_names *from PI_UNUSED, struct pi_names *names)
{
	struct pi_calls *calls = state;

	for (size_t i = 0; i < calls->links.count; i++)
		pi_call_receiver_switch_names(&calls->links.items[i]->receiver, names);
}

/* Ends the agents that still run, and adds the rest of their trees. */
static void finish(struct pi_calls *calls)
{
	receive_all(calls);
	pi_jprof_listener_close(&calls->listener);
	for (size_t i = calls->links.count; i-- > 0;)
		if (!calls->links.items[i]->buffer ||
		    shutdown(calls->links.items[i]->fd, SHUT_WR) < 0)
			drop_link(calls, i);
	while (calls->links.count > 0 && wait_and_serve(calls))
		continue;
	while (calls->links.count > 0)
		end_link(calls, 0, "it did not answer at the end");
}

static void close_calls(void *state)
{
	struct pi_calls *calls = state;

	while (calls->links.count > 0)
		drop_link(calls, calls->links.count - 1);
	pi_jprof_listener_close(&calls->listener);
	pi_close(calls->events);
	free(calls->links.items);
	free(calls->options);
	free(calls);
}

static struct pi_wakeup wakeup(void *state)
{
	return (struct pi_wakeup){ ((const struct pi_calls *)state)->events, UINT64_MAX };
}

static void serve(void *state)
{
	struct pi_recording *recording = ((struct pi_calls *)state)->recording;

	if (receive_all(state))
		recording->next_flush_ns = PI_MIN(recording->next_flush_ns, pi_now() + FLUSH_NS);
}

static void flush(void *calls, enum pi_flush_reason reason PI_UNUSED)
{
	receive_all(calls);
}

static void end_file(void *state, enum pi_flush_reason reason)
{
	struct pi_calls *calls = state;

	if (reason == PI_LAST_TIME)
		finish(calls);
	for (size_t i = 0; i < calls->links.count; i++)
		pi_call_receiver_add_notes(&calls->links.items[i]->receiver);
}

static void describe(const struct pi_plan *plan, struct pi_event_record *event)
{
	uint32_t id = event->id;

	*event = pi_calls_event(!plan->counts_only, 0).event;
	event->id = id;
}

static const struct pi_source_ops ops = {
	.open = open_calls,
	.close = close_calls,
	.attach = attach,
	.wakeup = wakeup,
	.serve = serve,
	.flush = flush,
	.end_file = end_file,
	.switch_names = switch_names,
};

const struct pi_event_source pi_calls_source = {
	.name = PI_CALLS_EVENT,
	.summary = "every call of Java methods, counted and timed",
	.unit = PI_UNIT_CALLS,
	.describe = describe,
	.ops = &ops,
};
