#include "agent/control/recorder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "protocol/attach_options.h"
#include "protocol/caller.h"

#define PREFIX "pinspect: "
#define DESCRIPTORS 4
#define LARGEST_OUTPUT ((size_t)INT32_MAX)

typedef PI_VECTOR(const char *) word_list;

/* In the bin folder beside our lib folder, or else on PATH. */
static const char *find_command(char path[PATH_MAX + 32])
{
	Dl_info library;

	if (!dladdr((void *)find_command, &library) || !realpath(library.dli_fname, path))
		return "pinspect";
	stpcpy(strrchr(path, '/'), "/../bin/pinspect");
	return access(path, X_OK) == 0 ? path : "pinspect";
}

/* The descriptors become its output, its messages, PI_CALLER_FD and PI_OWN_FILE. It gets a session
 * of its own, so that Ctrl-C reaches only the program. Returns its pid, or -errno. */
static pid_t spawn(const char *const *first, const char *const *rest, const int fds[DESCRIPTORS],
		   struct pi_err *err)
{
	word_list words = { 0 }, variables = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	char path[PATH_MAX + 32];
	bool fits = pi_vector_push(&words, find_command(path));
	sigset_t signals;
	pid_t pid = 0;

	while (fits && (*first || *rest))
		fits = pi_vector_push(&words, *first ? *first++ : *rest++);
	for (char **variable = environ; fits && variable && *variable; variable++)
		if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
			fits = pi_vector_push(&variables, *variable);
	fits = fits && pi_vector_push(&words, NULL) && pi_vector_push(&variables, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	/* Ours may be among the numbers that they are to get, so they go by way of higher ones. */
	int highest = DESCRIPTORS;
	for (int i = 0; i < DESCRIPTORS; i++)
		highest = PI_MAX(highest, fds[i]);
	for (int i = 0; i < DESCRIPTORS; i++)
		posix_spawn_file_actions_adddup2(&actions, fds[i], highest + 1 + i);
	for (int i = 0; i < DESCRIPTORS; i++)
		posix_spawn_file_actions_adddup2(&actions, highest + 1 + i, STDOUT_FILENO + i);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);

	int error = fits ? posix_spawnp(&pid, words.items[0], &actions, &attributes,
					(char *const *)words.items, (char *const *)variables.items)
			 : ENOMEM;
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	free(words.items);
	free(variables.items);
	return error ? pi_fail(err, error,
			       "cannot run pinspect, which must be in ../bin beside this library "
			       "or on PATH: %s",
			       strerror(error))
		     : pid;
}

/* Its last message is the cause. */
static int explain(int messages, struct pi_err *err)
{
	char text[4096] = "", *last = NULL;

	if (pread(messages, text, sizeof(text) - 1, 0) < 0)
		*text = '\0';
	for (char *at = text; (at = strstr(at, PREFIX));)
		last = at += strlen(PREFIX);
	return pi_fail(err, EIO, "%.*s", last ? (int)strcspn(last, "\n") : INT_MAX,
		       last ?: "pinspect has ended without a word");
}

JavaVM *pi_known_jvm;

JavaVM *pi_own_jvm(void)
{
	if (pi_known_jvm)
		return pi_known_jvm;

	void *library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
	jint (*list)(JavaVM **, jsize, jsize *) =
		library ? dlsym(library, "JNI_GetCreatedJavaVMs") : NULL;
	JavaVM *vm = NULL;
	jsize count = 0;

	return list && list(&vm, 1, &count) == JNI_OK && count > 0 ? vm : NULL;
}

static int load_agent(const char *path, char *options)
{
	JavaVM *vm = pi_own_jvm();
	void *library = vm ? dlopen(path, RTLD_NOW) : NULL;
	jint (*on_attach)(JavaVM *, char *, void *) =
		library ? dlsym(library, "Agent_OnAttach") : NULL;
	JNIEnv *jni;

	if (!on_attach)
		return PI_ATTACH_UNKNOWN_OPTIONS;

	bool was_attached = (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK;
	if (!was_attached && (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, NULL) != JNI_OK)
		return PI_ATTACH_NO_THREAD;

	int answer = on_attach(vm, options, NULL);
	if (!was_attached)
		(*vm)->DetachCurrentThread(vm);
	return answer;
}

/* Serves the recorder until it says that, or ends. */
static bool await(const struct pi_own_recorder *recorder, enum pi_caller_message wanted)
{
	char message[PI_CALLER_MESSAGE_SIZE + 2] = "";

	while (TEMP_FAILURE_RETRY(recv(recorder->socket.fd, message, PI_CALLER_MESSAGE_SIZE, 0)) >
	       0) {
		if (*message == (char)wanted)
			return true;
		if (*message == PI_CALLER_LOAD)
			send(recorder->socket.fd,
			     &(int){ load_agent(message + 1, message + strlen(message) + 1) },
			     sizeof(int), MSG_NOSIGNAL);
	}
	return false;
}

struct pi_kept_file pi_keep_file(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct pi_kept_file){ fd, status.st_dev, status.st_ino };
}

bool pi_is_still_open(const struct pi_kept_file *file)
{
	struct pi_kept_file now = pi_keep_file(file->fd);

	return file->inode && now.inode == file->inode && now.device == file->device;
}

void pi_close_kept(struct pi_kept_file *file)
{
	if (pi_is_still_open(file))
		close(file->fd);
	*file = (struct pi_kept_file){ 0 };
}

static int forget(struct pi_own_recorder *recorder, int rc)
{
	pi_close_kept(&recorder->socket);
	pi_close_kept(&recorder->messages);
	recorder->pid = 0;
	return rc;
}

int pi_own_recorder_start(struct pi_own_recorder *recorder, const char *const *options, int file,
			  struct pi_err *err)
{
	int ends[2];

	if (recorder->pid)
		return pi_fail(err, EBUSY, "it is recording already");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pi_fail(err, errno, "socketpair: %m");

	int messages = memfd_create("pinspect-messages", MFD_CLOEXEC);
	recorder->socket = pi_keep_file(ends[0]);
	recorder->messages = pi_keep_file(messages);

	pid_t child =
		spawn((const char *[]){ "record", "--" PI_CALLER_OPTION, NULL }, options,
		      (int[]){ messages, messages, ends[1], file < 0 ? messages : file }, err);
	close(ends[1]);
	if (child < 0)
		return forget(recorder, child);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (TEMP_FAILURE_RETRY(recv(ends[0], &recorder->pid, sizeof(pid_t), 0)) == sizeof(pid_t)) {
		/* Under Yama, only an ancestor may read a process without this. */
		prctl(PR_SET_PTRACER, recorder->pid);
		send(ends[0], &(char){ PI_CALLER_GO }, 1, MSG_NOSIGNAL);
	}
	return await(recorder, PI_CALLER_RECORDING) ? 0 : forget(recorder, explain(messages, err));
}

int pi_own_recorder_stop(struct pi_own_recorder *recorder, struct pi_err *err)
{
	if (!recorder->pid)
		return pi_fail(err, ESRCH, "it is not recording");
	if (!pi_is_still_open(&recorder->socket) || !pi_is_still_open(&recorder->messages))
		return forget(recorder, pi_fail(err, EIO, PI_DESCRIPTORS_CLOSED));

	/* If it has ended by itself, its pid may be another's. */
	bool is_running = poll(&(struct pollfd){ recorder->socket.fd, POLLIN, 0 }, 1, 0) == 0;
	if (is_running)
		kill(recorder->pid, SIGTERM);

	bool is_complete = await(recorder, PI_CALLER_COMPLETE);
	await(recorder, PI_CALLER_NOTHING);
	/* An orphan comes back to a program that is a container's first process. */
	if (is_running)
		TEMP_FAILURE_RETRY(waitpid(recorder->pid, NULL, 0));
	return forget(recorder, is_complete ? 0 : explain(recorder->messages.fd, err));
}

int pi_run_command(const char *const *arguments, int file, struct pi_buffer *output,
		   struct pi_err *err)
{
	PI_CLEANUP(pi_close) int out = memfd_create("pinspect-output", MFD_CLOEXEC);
	PI_CLEANUP(pi_close) int messages = memfd_create("pinspect-messages", MFD_CLOEXEC);
	pid_t pid = spawn(arguments, (const char *[]){ NULL },
			  (int[]){ out, messages, messages, file }, err);
	int status = 0;

	if (pid < 0)
		return pid;
	/* A program that ignores SIGCHLD gets no status, and then any message is a failure. */
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? lseek(messages, 0, SEEK_END) > 0
							     : status != 0)
		return explain(messages, err);

	size_t size = (size_t)lseek(out, 0, SEEK_END);
	uint8_t *room = size <= LARGEST_OUTPUT ? pi_buffer_grow(output, size) : NULL;
	if (!room || pread(out, room, size, 0) != (ssize_t)size)
		return pi_fail(err, ENOMEM, "the output is too large; write it to a file");
	room[size] = '\0';
	return 0;
}
