#include "record/sources/calls/calls.h"

#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "calltree/receiver.h"
#include "protocol/attach_options.h"
#include "record/attach/hotspot/attach.h"
#include "record/core/targets.h"
#include "record/launch/preload.h"

#define ATTACH_TIMEOUT_NS (10 * PI_SECOND)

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

static bool listen_to(const struct pi_calls *calls, int fd)
{
	return fd < 0 || epoll_ctl(calls->events, EPOLL_CTL_ADD, fd,
				   &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

int pi_calls_open(struct pi_recorder *recorder, struct pi_err *err)
{
	const struct pi_plan *plan = &recorder->plan;
	struct pi_calls *calls = &recorder->calls;

	if (pi_plan_find(plan, PI_EVENT_CALLS) < 0)
		return 0;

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
		pi_jprof_listener_close(&calls->listener);
		return pi_fail(err, ENOMEM, "out of memory");
	}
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
static bool admit(struct pi_recorder *recorder, struct pi_calls_link *link)
{
	uint64_t token;
	ssize_t size = recv(link->fd, &token, sizeof(token), 0);

	if (size < 0 && errno == EAGAIN)
		return true;
	if (size != sizeof(token) || token != recorder->calls.listener.token ||
	    !pi_map_put(&recorder->calls.connected, (uint64_t)link->pid) ||
	    !(link->buffer = malloc(BUFFER_SIZE)))
		return false;
	link->receiver = (struct pi_call_receiver){
		.writer = recorder->writer,
		.names = recorder->modules.names,
		.pid = (uint32_t)link->pid,
		.event = (uint32_t)pi_plan_find(&recorder->plan, PI_EVENT_CALLS),
	};
	/* Earlier records of this pid go first. */
	pi_recorder_accept(recorder);
	pi_recorder_drain(recorder);

	struct pi_target *target = pi_target_of(recorder, link->pid);
	if (target)
		pi_target_announce(recorder, target, (uint32_t)link->pid, NULL, pi_now());
	return true;
}

/* The receiver has given the threads their Java names, which the other events do not use. */
static void name_threads_again(struct pi_recorder *recorder, pid_t pid)
{
	const struct pi_target *target = pi_map_get(&recorder->targets, (uint64_t)pid);

	for (struct pi_map_slot *slot = NULL;
	     target && (slot = pi_map_next(&target->threads, slot));)
		((struct pi_thread *)slot->pointer)->announced = false;
}

/* False if the connection has ended. */
static bool receive(struct pi_recorder *recorder, struct pi_calls_link *link)
{
	struct pi_call_receiver *receiver = &link->receiver;

	for (int i = 0; i < READS_A_ROUND; i++) {
		ssize_t size =
			recv(link->fd, link->buffer + link->used, BUFFER_SIZE - link->used, 0);
		if (size <= 0)
			return size < 0 && errno == EAGAIN;

		struct pi_cursor in = pi_cursor(link->buffer, link->used + (size_t)size);
		uint64_t probe_ns = receiver->probe_ns;
		recorder->totals.calls -= receiver->calls;
		receiver->time_ns = pi_now();
		int rc = pi_call_receiver_take(receiver, &in);
		recorder->totals.calls += receiver->calls;
		recorder->cost.capture_ns += receiver->probe_ns - probe_ns;
		name_threads_again(recorder, link->pid);
		link->used = in.left;
		memmove(link->buffer, in.at, in.left);
		if (rc < 0 || receiver->has_ended)
			return false;
	}
	return true;
}

static void end_link(struct pi_recorder *recorder, size_t index, const char *why_incomplete)
{
	struct pi_calls_link *link = recorder->calls.links.items[index];

	if (link->buffer)
		pi_call_receiver_add_notes(&link->receiver);
	if (link->buffer && !link->receiver.has_ended)
		pi_recorder_note(
			recorder, PI_NOT_REPEATED,
			"The last calls of process %d are missing, so its counts are lower "
			"bounds: %s.",
			link->pid, why_incomplete);
	drop_link(&recorder->calls, index);
}

bool pi_calls_serve(struct pi_recorder *recorder)
{
	struct pi_calls *calls = &recorder->calls;
	uint64_t before = recorder->totals.calls;
	size_t unauthenticated = 0;

	if (!calls->options)
		return false;
	for (size_t i = 0; i < PI_COUNT(calls->listener.sockets); i++)
		accept_links(calls, calls->listener.sockets[i]);
	for (size_t i = calls->links.count; i-- > 0;) {
		struct pi_calls_link *link = calls->links.items[i];
		if (!(link->buffer || admit(recorder, link)) ||
		    !(link->buffer ? receive(recorder, link)
				   : ++unauthenticated <= MOST_UNAUTHENTICATED))
			end_link(recorder, i,
				 "it was killed, crashed or left without shutting its JVM down, "
				 "which loses up to a second of them");
	}
	return recorder->totals.calls != before;
}

/* Returns false after a timeout. */
static bool wait_and_serve(struct pi_recorder *recorder)
{
	int ready =
		poll(&(struct pollfd){ recorder->calls.events, POLLIN, 0 }, 1, ANSWER_TIMEOUT_MS);

	pi_calls_serve(recorder);
	return ready != 0;
}

static int load(const struct pi_calls *calls, pid_t pid, struct pi_err *err)
{
	PI_CLEANUP(pi_attach_free) struct pi_attach *attach = NULL;
	char library[PATH_MAX];
	int answer = 0;
	int rc = pi_preload_find_library(PI_LIBRARY_NAME, library, err)
			 ?: pi_attach_open(pid, ATTACH_TIMEOUT_NS, &attach, err);

	if (rc == 0)
		rc = pi_attach_load(attach, library, calls->options, &answer, err);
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

int pi_calls_attach(struct pi_recorder *recorder, pid_t pid, struct pi_err *err)
{
	const struct pi_calls_link *link;

	if (!recorder->calls.options)
		return 0;

	int rc = load(&recorder->calls, pid, err);
	if (rc < 0)
		return rc;
	pi_calls_serve(recorder);
	/* JProf's first pass over its trees comes after its probes are in. */
	while ((link = find_link(&recorder->calls, pid)) && link->receiver.passes == 0)
		if (!wait_and_serve(recorder))
			return pi_fail(err, ETIMEDOUT, "JProf does not answer in it");
	return link ? 0 : pi_fail(err, EIO, "JProf could not put its probes in");
}

void pi_calls_switch_names(struct pi_calls *calls, struct pi_names *names)
{
	for (size_t i = 0; i < calls->links.count; i++)
		pi_call_receiver_switch_names(&calls->links.items[i]->receiver, names);
}

void pi_calls_add_notes(struct pi_calls *calls)
{
	for (size_t i = 0; i < calls->links.count; i++)
		pi_call_receiver_add_notes(&calls->links.items[i]->receiver);
}

void pi_calls_finish(struct pi_recorder *recorder)
{
	struct pi_calls *calls = &recorder->calls;

	if (!calls->options)
		return;
	pi_calls_serve(recorder);
	pi_jprof_listener_close(&calls->listener);
	for (size_t i = calls->links.count; i-- > 0;)
		if (!calls->links.items[i]->buffer ||
		    shutdown(calls->links.items[i]->fd, SHUT_WR) < 0)
			drop_link(calls, i);
	while (calls->links.count > 0 && wait_and_serve(recorder))
		continue;
	while (calls->links.count > 0)
		end_link(recorder, 0, "it did not answer at the end");
}

void pi_calls_close(struct pi_calls *calls)
{
	if (!calls->options)
		return;
	while (calls->links.count > 0)
		drop_link(calls, calls->links.count - 1);
	pi_jprof_listener_close(&calls->listener);
	pi_close(calls->events);
	pi_map_clear(&calls->connected);
	free(calls->links.items);
	free(calls->options);
}
