#include "agent/jprof/control.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "protocol/jprof/link.h"
#include "sys/runtime_dir.h"

#define MOST_CLIENTS 32
#define TICK_MS 500

enum {
	LOCAL,
	TCP,
	LISTENERS
};

struct client {
	int fd;
	bool trusted, tethers;
	size_t used;
	char line[PI_JPROF_LINE_SIZE];
};

static int dir = -1, listeners[LISTENERS] = { -1, -1 };
static char socket_name[32], secret_name[32], secret[PI_JPROF_SECRET_LENGTH + 1];
static pthread_t thread;
static bool has_thread;
static _Atomic bool stopping;

/* The thread's own. */
static struct client clients[MOST_CLIENTS];
static size_t client_count;
static struct pi_command_effects effects;

static int listen_at(const void *address, socklen_t size)
{
	int family = ((const struct sockaddr *)address)->sa_family;
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, address, size) == 0 && listen(fd, MOST_CLIENTS) == 0)
		return fd;

	int code = errno;
	pi_close(fd);
	errno = code;
	return -1;
}

static int open_local(struct pi_err *err)
{
	dir = pi_runtime_dir_open(err);
	if (dir < 0)
		return dir;

	struct sockaddr_un address = pi_jprof_address(dir, getpid());
	snprintf(socket_name, sizeof(socket_name), PI_JPROF_SOCKET, getpid());
	unlinkat(dir, socket_name, 0);
	listeners[LOCAL] = listen_at(&address, sizeof(address));
	if (listeners[LOCAL] < 0 || fchmodat(dir, socket_name, 0600, 0) < 0)
		return pi_fail(err, errno, "cannot make a socket in the runtime folder: %m");
	return 0;
}

static int open_port(unsigned port, struct pi_err *err)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	uint8_t bytes[PI_JPROF_SECRET_LENGTH / 2];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return pi_fail(err, errno, "cannot make a secret: %m");
	for (size_t i = 0; i < sizeof(bytes); i++)
		sprintf(secret + 2 * i, "%02x", bytes[i]);
	if ((listeners[TCP] = listen_at(&address, sizeof(address))) < 0)
		return pi_fail(err, errno, "cannot listen on port %u: %m", port);
	snprintf(secret_name, sizeof(secret_name), PI_JPROF_SECRET, port);
	return pi_runtime_dir_write(dir, secret_name, secret, PI_JPROF_SECRET_LENGTH, err);
}

void pi_control_withdraw(void)
{
	if (listeners[LOCAL] >= 0)
		unlinkat(dir, socket_name, 0);
	if (listeners[TCP] >= 0)
		unlinkat(dir, secret_name, 0);
}

static void close_sockets(void)
{
	pi_control_withdraw();
	while (client_count > 0)
		close(clients[--client_count].fd);
	for (int i = 0; i < LISTENERS; i++) {
		pi_close(listeners[i]);
		listeners[i] = -1;
	}
	pi_close(dir);
	dir = -1;
}

int pi_control_open(struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	int rc = open_local(err);

	if (rc == 0 && options->port)
		rc = open_port(options->port, err);
	if (rc == 0)
		return 0;
	close_sockets();
	/* An agent that starts collecting by itself can do without commands. */
	if (options->port || (options->calls && !options->start))
		return rc;
	pi_jprof_warn("warning: `pinspect rtdriver` cannot reach this JVM: %s", err->msg);
	return 0;
}

/* In a time that does not depend on how much of it is right. */
static bool is_secret(const char *line)
{
	unsigned difference = 0;

	if (strcspn(line, "\r") != PI_JPROF_SECRET_LENGTH)
		return false;
	for (size_t i = 0; i < PI_JPROF_SECRET_LENGTH; i++)
		difference |= (unsigned char)(line[i] ^ secret[i]);
	return difference == 0;
}

static bool reply(const struct client *client, const char *error)
{
	char line[PI_JPROF_LINE_SIZE];
	int size = snprintf(line, sizeof(line), "%s%s\n", error ? "error " : "ok", error ?: "");

	for (int i = 0; i < size - 1; i++)
		line[i] = line[i] == '\n' ? ' ' : line[i];
	return send(client->fd, line, (size_t)size, MSG_NOSIGNAL) == size;
}

static bool answer(struct client *client, char *line)
{
	struct pi_err err;

	if (!client->trusted) {
		client->trusted = is_secret(line);
		return reply(client, client->trusted ? NULL : "the secret is wrong") &&
		       client->trusted;
	}

	int rc = pi_commands_run(line, &effects, &err);
	bool sent = reply(client, rc < 0 ? err.msg : NULL);
	client->tethers |= effects.tether;
	if (effects.shutdown)
		pi_commands_shut_down();
	effects.tether = effects.shutdown = false;
	return sent;
}

/* False if the connection is over. */
static bool serve_client(struct client *client)
{
	ssize_t got = recv(client->fd, client->line + client->used,
			   sizeof(client->line) - client->used, 0);

	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	client->used += (size_t)got;
	for (char *end; (end = memchr(client->line, '\n', client->used));) {
		*end++ = '\0';
		if (!answer(client, client->line))
			return false;
		client->used -= (size_t)(end - client->line);
		memmove(client->line, end, client->used);
	}
	if (client->used < sizeof(client->line))
		return true;
	reply(client, "the line is too long");
	return false;
}

static void run_for_ourselves(char *command)
{
	struct pi_err err;
	int rc = pi_commands_run(command, &effects, &err);

	if (rc < 0 && rc != -ENODATA && rc != -EAGAIN)
		pi_jprof_warn("%s", err.msg);
}

static void drop_client(size_t index)
{
	bool tethers = clients[index].tethers;

	close(clients[index].fd);
	clients[index] = clients[--client_count];
	if (tethers)
		run_for_ourselves((char[]){ "end" });
}

/* Those who have not given the secret cannot keep others out. */
static void accept_client(int listener)
{
	int fd = accept4(listeners[listener], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0) {
		/* Out of descriptors, the listener would stay ready for ever. */
		poll(NULL, 0, errno == EAGAIN ? 0 : TICK_MS);
		return;
	}
	for (size_t i = 0; i < client_count && client_count == MOST_CLIENTS; i++)
		if (!clients[i].trusted)
			drop_client(i);
	if (client_count == MOST_CLIENTS)
		close(fd);
	else
		clients[client_count++] = (struct client){ .fd = fd, .trusted = listener == LOCAL };
}

static void wait_and_serve(uint64_t until)
{
	struct pollfd waits[LISTENERS + MOST_CLIENTS];
	size_t count = client_count;
	uint64_t now = pi_now();
	struct timespec timeout = pi_timespec(until - PI_MIN(until, now));

	for (size_t i = 0; i < LISTENERS + count; i++)
		waits[i] =
			(struct pollfd){ i < LISTENERS ? listeners[i] : clients[i - LISTENERS].fd,
					 POLLIN, 0 };
	if (ppoll(waits, LISTENERS + count, &timeout, NULL) <= 0)
		return;
	for (size_t i = count; i-- > 0;)
		if (waits[LISTENERS + i].revents && !serve_client(&clients[i]))
			drop_client(i);
	for (int i = 0; i < LISTENERS && !stopping; i++)
		if (waits[i].revents)
			accept_client(i);
}

static void *serve(void *unused)
{
	for (uint64_t next_tick = 0; !stopping;) {
		wait_and_serve(PI_MIN(next_tick, effects.start_ns ?: UINT64_MAX));
		if (effects.start_ns && pi_now() >= effects.start_ns)
			run_for_ourselves((char[]){ "start" });
		if (effects.start_ns && pi_now() >= effects.start_ns)
			effects.start_ns = 0;
		if (pi_now() >= next_tick) {
			pi_jprof_tick();
			next_tick = pi_now() + TICK_MS * PI_MS;
		}
	}
	close_sockets();
	return unused;
}

int pi_control_serve(struct pi_err *err)
{
	sigset_t all, old;

	stopping = false;
	effects = (struct pi_command_effects){ 0 };
	/* The program's signals are not for this thread. The JVM unblocks its own. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	int code = pthread_create(&thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	has_thread = code == 0;
	if (has_thread)
		pthread_setname_np(thread, "jprof");
	return has_thread ? 0 : pi_fail(err, code, "cannot start a thread: %s", strerror(code));
}

void pi_control_close(void)
{
	stopping = true;
	if (has_thread)
		pthread_join(thread, NULL);
	has_thread = false;
	close_sockets();
}
