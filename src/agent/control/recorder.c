#include "agent/control/recorder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "protocol/attach_options.h"
#include "protocol/caller.h"

#define PREFIX "pinspect: "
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

/* The descriptors become its output, its messages, and PI_CALLER_FD. It gets a session of its own,
 * so that Ctrl-C reaches only the program. Returns its pid, or -errno. */
static pid_t spawn(const char *const *first, const char *const *rest, const int fds[3],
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
	int highest = PI_MAX(PI_MAX(fds[0], fds[1]), PI_MAX(fds[2], PI_CALLER_FD));
	for (int i = 0; i < 3; i++)
		posix_spawn_file_actions_adddup2(&actions, fds[i], highest + 1 + i);
	for (int i = 0; i < 3; i++)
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

	while (TEMP_FAILURE_RETRY(recv(recorder->socket, message, PI_CALLER_MESSAGE_SIZE, 0)) > 0) {
		if (*message == (char)wanted)
			return true;
		if (*message == PI_CALLER_LOAD)
			send(recorder->socket,
			     &(int){ load_agent(message + 1, message + strlen(message) + 1) },
			     sizeof(int), MSG_NOSIGNAL);
	}
	return false;
}

static int finish(struct pi_own_recorder *recorder, bool succeeded, struct pi_err *err)
{
	if (recorder->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(recorder->pid, NULL, 0));

	int rc = succeeded	     ? 0
		 : recorder->pid < 0 ? recorder->pid
				     : explain(recorder->messages, err);
	pi_close(recorder->socket);
	pi_close(recorder->messages);
	*recorder = (struct pi_own_recorder){ 0 };
	return rc;
}

int pi_own_recorder_start(struct pi_own_recorder *recorder, const char *const *options,
			  struct pi_err *err)
{
	int ends[2];

	if (recorder->pid)
		return pi_fail(err, EBUSY, "it is recording already");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pi_fail(err, errno, "socketpair: %m");
	recorder->socket = ends[0];
	recorder->messages = memfd_create("pinspect-messages", MFD_CLOEXEC);
	recorder->pid = spawn((const char *[]){ "record", "--" PI_CALLER_OPTION, NULL }, options,
			      (int[]){ recorder->messages, recorder->messages, ends[1] }, err);
	close(ends[1]);
	if (recorder->pid < 0)
		return finish(recorder, false, err);
	/* Under Yama, a child may not read its parent without this. */
	prctl(PR_SET_PTRACER, recorder->pid);
	send(recorder->socket, &(char){ PI_CALLER_GO }, 1, MSG_NOSIGNAL);
	return await(recorder, PI_CALLER_RECORDING) ? 0 : finish(recorder, false, err);
}

int pi_own_recorder_stop(struct pi_own_recorder *recorder, struct pi_err *err)
{
	if (!recorder->pid)
		return pi_fail(err, ESRCH, "it is not recording");
	/* One that has ended by itself may have been reaped, and its pid be another's. */
	if (poll(&(struct pollfd){ recorder->socket, POLLIN, 0 }, 1, 0) == 0)
		kill(recorder->pid, SIGTERM);
	return finish(recorder, await(recorder, PI_CALLER_COMPLETE), err);
}

int pi_run_command(const char *const *arguments, struct pi_buffer *output, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int out = memfd_create("pinspect-output", MFD_CLOEXEC);
	PI_CLEANUP(pi_close) int messages = memfd_create("pinspect-messages", MFD_CLOEXEC);
	pid_t pid =
		spawn(arguments, (const char *[]){ NULL }, (int[]){ out, messages, messages }, err);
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
