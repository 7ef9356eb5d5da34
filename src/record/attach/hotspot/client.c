/* Requests and answers, in version 1 of the protocol, which every JDK from 8 on speaks. */
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/vector.h"
#include "record/attach/hotspot/library.h"
#include "record/attach/hotspot/listener.h"

/* The JVM drops a request with a longer argument, and says nothing. */
#define MAX_ARGUMENT 1024
#define ARGUMENTS 3

#define MAX_ANSWER ((size_t)256 << 20)

typedef PI_VECTOR(char) text_buffer;

int pi_attach_open(pid_t pid, uint64_t timeout_ns, struct pi_attach **out, struct pi_err *err)
{
	PI_CLEANUP(pi_attach_free) struct pi_attach *attach = malloc(sizeof(*attach));

	if (!attach)
		return pi_fail(err, ENOMEM, "out of memory");
	int rc = pi_peer_open(attach, pid, err);
	attach->timeout_ns = timeout_ns;
	if (rc == 0)
		rc = pi_listener_start(attach, err);
	if (rc == 0)
		*out = pi_take(attach);
	return rc;
}

static int send_request(int fd, const char *command, const char *const arguments[ARGUMENTS],
			struct pi_err *err)
{
	char request[32 + ARGUMENTS * (MAX_ARGUMENT + 1)];
	char *end = stpcpy(stpcpy(request, "1") + 1, command) + 1;

	for (int i = 0; i < ARGUMENTS; i++) {
		if (strlen(arguments[i]) > MAX_ARGUMENT)
			return pi_fail(err, E2BIG, "a JVM takes at most %d bytes in \"%.40s...\"",
				       MAX_ARGUMENT, arguments[i]);
		end = stpcpy(end, arguments[i]) + 1;
	}
	if (send(fd, request, (size_t)(end - request), MSG_NOSIGNAL) != end - request)
		return pi_fail(err, errno, "cannot send it a request: %m");
	return 0;
}

static int receive_answer(int fd, uint64_t timeout_ns, text_buffer *answer, struct pi_err *err)
{
	uint64_t deadline = pi_now() + timeout_ns;

	for (uint64_t now; (now = pi_now()) < deadline;) {
		struct timespec timeout = pi_timespec(deadline - now);
		if (ppoll(&(struct pollfd){ fd, POLLIN, 0 }, 1, &timeout, NULL) <= 0)
			continue;
		if (answer->count > MAX_ANSWER || !pi_vector_reserve(answer, answer->count + 4096))
			return pi_fail(err, EMSGSIZE, "its answer is too long");
		ssize_t got = read(fd, answer->items + answer->count,
				   answer->capacity - answer->count - 1);
		if (got <= 0) {
			answer->items[answer->count] = '\0';
			return answer->count
				       ? 0
				       : pi_fail(err, ECONNRESET,
						 "it hung up without an answer; it may be ending");
		}
		answer->count += (size_t)got;
	}
	return pi_fail(err, ETIMEDOUT, "it has not answered within %.3g s; it may be stuck",
		       (double)timeout_ns / PI_SECOND);
}

/* The JVM's answer becomes part of our message, which has one line. */
static const char *as_one_line(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && text[length - 1] == '\n')
		text[--length] = '\0';
	for (char *at = text; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = ' ';
	return length ? text : "it gives no reason";
}

/* An answer is a line with a status, and then the output. Returns -EREMOTEIO for a status but 0. */
static int ask(const struct pi_attach *attach, const char *command,
	       const char *const arguments[ARGUMENTS], char **output, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = pi_listener_connect(attach, err);
	text_buffer answer = { 0 };
	int rc = fd < 0 ? fd : send_request(fd, command, arguments, err);

	if (rc == 0)
		rc = receive_answer(fd, attach->timeout_ns, &answer, err);
	PI_CLEANUP(free) char *text = answer.items;
	if (rc != 0)
		return rc;

	char *rest = strchrnul(text, '\n');
	rest += *rest == '\n';
	if (strncmp(text, "0\n", 2) != 0)
		return pi_fail(err, EREMOTEIO, "%.600s", as_one_line(rest));
	memmove(text, rest, strlen(rest) + 1);
	*output = pi_take(text);
	return 0;
}

int pi_attach_jcmd(struct pi_attach *attach, const char *command, char **output, struct pi_err *err)
{
	int rc = ask(attach, "jcmd", (const char *[]){ command, "", "" }, output, err);

	return rc == -EREMOTEIO ? pi_wrap(err, rc, "it could not run %s", command) : rc;
}

/* JDK 8 gives the bare number. From JDK 21 on, the status is 0 even if nothing was loaded. */
static int parse_load_output(char *output, int *answer, struct pi_err *err)
{
	static const char label[] = "return code: ";
	const char *number =
		strncmp(output, label, strlen(label)) ? output : output + strlen(label);
	char *end;

	*answer = (int)strtol(number, &end, 10);
	return end != number ? 0 : pi_fail(err, EREMOTEIO, "%.600s", as_one_line(output));
}

int pi_attach_load(struct pi_attach *attach, const char *library, const char *options, int *answer,
		   struct pi_err *err)
{
	PI_CLEANUP(free) char *output = NULL;
	struct pi_placed_library placed;
	int rc = pi_library_place(attach, library, &placed, err);

	if (rc < 0)
		return rc;
	rc = ask(attach, "load", (const char *[]){ placed.path, "true", options }, &output, err);
	/* A JVM that is stuck may still load whatever is under that name by then. */
	pi_library_release(attach, &placed, rc == -ETIMEDOUT);
	if (rc == 0)
		rc = parse_load_output(output, answer, err);
	return rc == -EREMOTEIO ? pi_wrap(err, rc, "it did not load %s", library) : rc;
}
