#include "record/attach/hotspot/listener.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "record/attach/hotspot/options.h"
#include "record/attach/hotspot/sandbox.h"

/* How long a JVM gets to finish starting, or to finish another tool's request. */
#define BRIEF_NS (2 * PI_SECOND)

#define NAME_SIZE 32

struct threads {
	pid_t vm; /* 0 in builds of JDK 8 that name no thread */
	bool dispatcher, service, listener;
};

static void name_file(char name[NAME_SIZE], const char *prefix, const struct pi_attach *peer)
{
	snprintf(name, NAME_SIZE, ".%s_pid%d", prefix, peer->inner_pid);
}

static int connect_to(const struct pi_attach *peer, int found)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timespec timeout = pi_timespec(peer->timeout_ns);
	struct timeval limit = { timeout.tv_sec, timeout.tv_nsec / 1000 };
	PI_CLEANUP(pi_peer_leave) const struct pi_attach *as_peer = pi_peer_become(peer);
	int fd = as_peer ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", found);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) == 0 &&
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	int code = errno;
	pi_close(fd);
	return -code;
}

int pi_listener_connect(const struct pi_attach *peer, struct pi_err *err)
{
	char name[NAME_SIZE];
	struct stat file;
	struct ucred other;

	name_file(name, "java", peer);
	PI_CLEANUP(pi_close) int found = openat(peer->tmp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (found < 0 || fstat(found, &file) < 0)
		return pi_fail(err, ENOENT, "its socket /tmp/%s is gone", name);
	if (!S_ISSOCK(file.st_mode) || file.st_uid != peer->uid)
		return pi_fail(err, EEXIST, "its /tmp/%s is not a socket of its user; remove that",
			       name);

	int fd = connect_to(peer, found);
	if (fd == -ECONNREFUSED)
		return pi_fail(err, ENOENT, "nobody listens on its socket /tmp/%s", name);
	if (fd == -EAGAIN)
		return pi_fail(err, ETIMEDOUT, "it accepts no connection; it may be stuck");
	if (fd < 0)
		return pi_fail(err, -fd, "cannot connect to its /tmp/%s: %s", name, strerror(-fd));
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){ sizeof(other) }) == 0 &&
	    other.pid == peer->pid)
		return fd;
	close(fd);
	return pi_fail(err, EEXIST,
		       "its /tmp/%s is another process's socket, as when containers share /tmp",
		       name);
}

/* Returns -ENOENT if the JVM still does not listen after `wait_ns`. */
static int wait_for_socket(const struct pi_attach *peer, uint64_t wait_ns, struct pi_err *err)
{
	uint64_t start = pi_now();

	for (;;) {
		PI_CLEANUP(pi_close) int fd = pi_listener_connect(peer, err);
		uint64_t waited = pi_now() - start;
		if (fd != -ENOENT || waited >= wait_ns)
			return PI_MIN(fd, 0);
		int rc = pi_peer_check_running(peer, err);
		if (rc == -ESRCH)
			return rc;
		usleep((useconds_t)(PI_MIN(waited / 4 + PI_MS / 2, 20 * PI_MS) / PI_US));
	}
}

static struct threads find_threads(const struct pi_attach *peer)
{
	struct threads threads = { 0 };
	int fd = openat(peer->proc, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		pi_close(fd);
		return threads;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		char path[NAME_SIZE], name[NAME_SIZE];
		snprintf(path, sizeof(path), "task/%d/comm", tid);
		pi_peer_read(peer, path, name, sizeof(name));
		if (!threads.vm && strcmp(name, "VM Thread\n") == 0)
			threads.vm = tid;
		threads.dispatcher |= strcmp(name, "Signal Dispatch\n") == 0;
		threads.service |= strcmp(name, "Service Thread\n") == 0;
		threads.listener |= strcmp(name, "Attach Listener\n") == 0;
	}
	closedir(folder);
	return threads;
}

/* The kernel remembers a socket's path after the file is gone. In doubt the answer is true. */
static bool has_bound_socket(const struct pi_attach *peer)
{
	char name[NAME_SIZE], path[NAME_SIZE];
	PI_CLEANUP(free) char *line = NULL;
	bool found = false;

	name_file(name, "java", peer);
	snprintf(path, sizeof(path), "/proc/%d/net/unix", peer->pid);
	FILE *sockets = fopen(path, "re");
	if (!sockets)
		return true;
	for (size_t size = 0; !found && getline(&line, &size, sockets) > 0;) {
		const char *at = strstr(line, name);
		found = at && strchr(".\n", at[strlen(name)]);
	}
	fclose(sockets);
	return found;
}

static bool catches_quit(const struct pi_attach *peer)
{
	char status[16384];

	pi_peer_read(peer, "status", status, sizeof(status));
	return pi_status_has_signal(status, "SigCgt", SIGQUIT);
}

/* A JVM that is starting removes its socket, and only then starts its service thread. */
static bool has_started(const struct pi_attach *peer)
{
	enum pi_verdict verdict = pi_peer_has_started(peer);

	return verdict == PI_UNKNOWN ? find_threads(peer).service : verdict == PI_YES;
}

static int wait_until_started(const struct pi_attach *peer, struct pi_err *err)
{
	uint64_t deadline = pi_now() + PI_MIN(peer->timeout_ns, BRIEF_NS);
	char path[PATH_MAX];

	for (;; usleep(10000)) {
		int rc = pi_peer_check_running(peer, err);
		if (rc < 0)
			return rc;
		bool jvm = pi_peer_find_mapping(peer, "/libjvm.so", path, NULL);
		/* The launcher has this library before it has the JVM. */
		if (!jvm && !pi_peer_find_mapping(peer, "/libjli.so", path, NULL))
			return pi_fail(err, ENOTSUP, "it is not a JVM");
		if (jvm && has_started(peer))
			return 0;
		if (pi_now() > deadline)
			return pi_fail(
				err, EAGAIN,
				"its JVM is still starting, or waits for a debugger, or is not "
				"HotSpot; try again when it runs");
	}
}

static int check_options(const struct pi_attach *peer, struct pi_err *err)
{
	enum pi_verdict disabled = pi_peer_disables_attach(peer);

	if (disabled == PI_YES)
		return pi_fail(
			err, ENOTSUP,
			"it runs with -XX:+DisableAttachMechanism, so only the outside engine "
			"can reach it");
	if (disabled == PI_UNKNOWN)
		return pi_fail(err, EPERM,
			       "neither its memory nor its hsperfdata can be read, so there is no "
			       "telling whether it permits attaching; if it does, run `jcmd %d "
			       "VM.version` once",
			       peer->inner_pid);
	return 0;
}

/* Returns 0 if the JVM listens after all, and 1 if a SIGQUIT will make it listen. */
static int check_threads(const struct pi_attach *peer, const struct threads *threads,
			 struct pi_err *err)
{
	bool listens = threads->vm ? threads->listener : has_bound_socket(peer);
	bool handles_quit = catches_quit(peer) && (threads->dispatcher || !threads->vm);
	int rc = wait_for_socket(peer, listens ? PI_MIN(peer->timeout_ns, BRIEF_NS) / 4 : 0, err);

	if (rc != -ENOENT)
		return rc;
	if (!handles_quit)
		return pi_fail(
			err, ENOTSUP,
			"it has no socket /tmp/.java_pid%d, and leaves SIGQUIT alone (-Xrs), "
			"so it cannot be asked for one",
			peer->inner_pid);
	if (listens)
		return pi_fail(err, ENOENT,
			       "its socket /tmp/.java_pid%d has been removed, perhaps by a cleaner "
			       "of /tmp; from JDK 11 on, `jcmd %d VM.version` makes a new one",
			       peer->inner_pid, peer->inner_pid);
	return 1;
}

/* The VM thread is the one that is meant to take SIGQUIT. Left to choose, the kernel prefers the
 * first thread, whose sleep it would cut short in a program that embeds a JVM. */
static int send_quit(const struct pi_attach *peer, pid_t vm_thread, struct pi_err *err)
{
	char path[NAME_SIZE], status[16384];

	snprintf(path, sizeof(path), "task/%d/status", vm_thread);
	/* The peer's own /proc folder is used, so that a process that has reused its pid is not
	 * found. */
	bool takes_it = vm_thread && pi_peer_read(peer, path, status, sizeof(status)) &&
			!pi_status_has_signal(status, "SigBlk", SIGQUIT);
	long rc = takes_it ? syscall(SYS_tgkill, peer->pid, vm_thread, SIGQUIT)
			   : syscall(SYS_pidfd_send_signal, peer->proc, SIGQUIT, NULL, 0);
	return rc < 0 ? pi_fail(err, errno, "cannot send it SIGQUIT: %m") : 0;
}

/* Another tool has sent its signal, and a second one would print the threads. */
static int wait_for_other_tool(const struct pi_attach *peer, const char *folder, const char *name,
			       struct pi_err *err)
{
	int rc = wait_for_socket(peer, PI_MIN(peer->timeout_ns, BRIEF_NS), err);

	if (rc != -ENOENT)
		return rc;
	return pi_fail(err, EBUSY,
		       "it has not answered an earlier request; if it is not stuck, remove "
		       "/proc/%d/%s/%s",
		       peer->pid, folder, name);
}

static int create_trigger(const struct pi_attach *peer, const char *name)
{
	PI_CLEANUP(pi_peer_leave) const struct pi_attach *as_peer = pi_peer_become(peer);
	PI_CLEANUP(pi_close)
	int fd = as_peer ? openat(peer->tmp, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
			 : -1;

	return fd < 0 ? -errno : 0;
}

/* While the trigger file exists, SIGQUIT means "listen" and not "print your threads". */
static int request_listener(const struct pi_attach *peer, struct pi_err *err)
{
	char name[NAME_SIZE], in_cwd[NAME_SIZE + 4];

	name_file(name, "attach", peer);
	snprintf(in_cwd, sizeof(in_cwd), "cwd/%s", name);
	if (faccessat(peer->proc, in_cwd, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return wait_for_other_tool(peer, "cwd", name, err);
	int rc = create_trigger(peer, name);
	if (rc == -EEXIST)
		return wait_for_other_tool(peer, "root/tmp", name, err);
	if (rc < 0)
		return pi_fail(err, -rc,
			       "its /tmp, where its socket must be, cannot be written: %s",
			       strerror(-rc));

	/* The threads are listed only now: until we held the trigger file, another tool could have
	 * started the listener. */
	struct threads threads = find_threads(peer);
	rc = check_threads(peer, &threads, err);
	if (rc == 1 && (rc = send_quit(peer, threads.vm, err)) == 0)
		if ((rc = wait_for_socket(peer, peer->timeout_ns, err)) == -ENOENT)
			/* The trigger file stays, for when the JVM handles the signal. */
			return pi_fail(err, ETIMEDOUT,
				       "it has not begun to listen within %.3g s; it may be stuck",
				       (double)peer->timeout_ns / PI_SECOND);
	unlinkat(peer->tmp, name, 0);
	return rc;
}

int pi_listener_start(const struct pi_attach *peer, struct pi_err *err)
{
	int rc = wait_until_started(peer, err);

	if (rc == 0)
		rc = pi_peer_check_sandbox(peer, err);
	if (rc < 0)
		return rc;
	if (peer->tmp < 0)
		return pi_fail(err, ENOENT, "it has no /tmp, where its socket must be");
	rc = wait_for_socket(peer, 0, err);
	if (rc != -ENOENT)
		return rc;
	rc = check_options(peer, err);
	return rc < 0 ? rc : request_listener(peer, err);
}
