/* These wrappers also run in children of vfork(), so they use the stack only and change no state.
 */
#include "capture/agent/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "capture/agent/agent.h"
#include "capture/agent/libc.h"
#include "capture/agent/link.h"
#include "capture/agent/signals.h"
#include "capture/agent/trigger.h"
#include "capture/program.h"

#define PRELOAD "LD_PRELOAD="

static const char *library_path;

struct launch {
	enum {
		EXECVE,
		EXECVPE,
		EXECVEAT,
		SPAWN,
		SPAWNP
	} how;
	const char *path;
	char *const *argv;
	int dirfd, flags;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attr;
};

void pi_exec_init(void)
{
	Dl_info info;

	if (dladdr((void *)pi_exec_init, &info))
		library_path = info.dli_fname;
}

static int call_exec(const struct launch *launch, char *const envp[])
{
	if (launch->how == EXECVEAT)
		return (int)pi_libc()->syscall(SYS_execveat, launch->dirfd, launch->path,
					       launch->argv, envp, launch->flags);
	return (launch->how == EXECVPE ? pi_libc()->execvpe
				       : pi_libc()->execve)(launch->path, launch->argv, envp);
}

static int call(const struct launch *launch, char *const envp[])
{
	if (launch->how == SPAWN || launch->how == SPAWNP)
		return (launch->how == SPAWN ? pi_libc()->posix_spawn : pi_libc()->posix_spawnp)(
			launch->pid, launch->path, launch->actions, launch->attr, launch->argv,
			envp);

	/* A signal left pending would meet the next program's default action. */
	bool recording = pi_agent_is_recording();
	if (recording) {
		pi_triggers_stop();
		pi_link_wait_for_drain();
	}
	pi_signals_before_exec();
	int result = call_exec(launch, envp);
	int saved_errno = errno;
	pi_signals_after_exec();
	if (recording && !pi_agent.attached)
		pi_triggers_start();
	errno = saved_errno;
	return result;
}

/* A loader that cannot use our library complains on stderr, and musl's refuses to start. */
static bool can_load_us(const struct launch *launch)
{
	char found[PATH_MAX];
	const char *path = launch->path;

	if (pi_agent.sandboxed || faccessat(AT_FDCWD, library_path, R_OK, 0) < 0)
		return false;
	if ((launch->how == EXECVPE || launch->how == SPAWNP) && pi_program_find(path, found))
		path = found;
	enum pi_program_kind kind =
		pi_program_kind(launch->how == EXECVEAT ? launch->dirfd : AT_FDCWD, path);
	return kind != PI_PROGRAM_FOREIGN && kind != PI_PROGRAM_GO;
}

/* Our path is first in the variable; only a program that has changed it since puts it elsewhere. */
static int call_without_us(const struct launch *launch, char *const envp[], size_t preload,
			   const char *ours)
{
	size_t count = preload;

	while (envp[count])
		count++;
	char *copy[count + 1];
	char value[strlen(envp[preload]) + 1];
	const char *rest = ours + strlen(library_path);

	memcpy(copy, envp, sizeof(copy));
	rest += *rest != '\0';
	memcpy(mempcpy(value, envp[preload], (size_t)(ours - envp[preload])), rest,
	       strlen(rest) + 1);
	if (strcmp(value, PRELOAD) == 0)
		memmove(&copy[preload], &copy[preload + 1], (count - preload) * sizeof(*copy));
	else
		copy[preload] = value;
	return call(launch, copy);
}

static int launch_program(struct launch launch, char *const envp[])
{
	for (size_t i = 0; library_path && launch.path && envp && envp[i]; i++) {
		if (strncmp(envp[i], PRELOAD, strlen(PRELOAD)) != 0)
			continue;
		const char *ours = strstr(envp[i], library_path);
		int saved_errno = errno;
		bool keep = !ours || can_load_us(&launch);
		errno = saved_errno;
		if (!keep)
			return call_without_us(&launch, envp, i, ours);
	}
	return call(&launch, envp);
}

PI_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return launch_program((struct launch){ .how = EXECVE, .path = path, .argv = argv }, envp);
}

PI_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return launch_program((struct launch){ .how = EXECVPE, .path = file, .argv = argv }, envp);
}

PI_EXPORT int execv(const char *path, char *const argv[])
{
	return launch_program((struct launch){ .how = EXECVE, .path = path, .argv = argv },
			      environ);
}

PI_EXPORT int execvp(const char *file, char *const argv[])
{
	return launch_program((struct launch){ .how = EXECVPE, .path = file, .argv = argv },
			      environ);
}

PI_EXPORT int execveat(int dirfd, const char *path, char *const argv[], char *const envp[],
		       int flags)
{
	return launch_program((struct launch){ .how = EXECVEAT,
					       .path = path,
					       .argv = argv,
					       .dirfd = dirfd,
					       .flags = flags },
			      envp);
}

PI_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	if (fd < 0) {
		errno = EINVAL;
		return -1;
	}
	return execveat(fd, "", argv, envp, AT_EMPTY_PATH);
}

static int launch_list(struct launch launch, const char *first, va_list list, bool has_environment)
{
	size_t count = 0;
	va_list again;

	va_copy(again, list);
	for (const char *argument = first; argument; argument = va_arg(again, const char *))
		count++;
	va_end(again);

	char *argv[count + 1];
	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(list, char *);
	launch.argv = argv;
	return launch_program(launch, has_environment ? va_arg(list, char *const *) : environ);
}

#define DEFINE_LIST_FORM(name, way, has_environment)                                           \
	PI_EXPORT int name(const char *path, const char *first, ...)                           \
	{                                                                                      \
		va_list list;                                                                  \
		va_start(list, first);                                                         \
		int result = launch_list((struct launch){ .how = (way), .path = path }, first, \
					 list, has_environment);                               \
		va_end(list);                                                                  \
		return result;                                                                 \
	}

DEFINE_LIST_FORM(execl, EXECVE, false)
DEFINE_LIST_FORM(execle, EXECVE, true)
DEFINE_LIST_FORM(execlp, EXECVPE, false)

#define DEFINE_SPAWN(name, way)                                                                   \
	PI_EXPORT int name(pid_t *pid, const char *path,                                          \
			   const posix_spawn_file_actions_t *actions,                             \
			   const posix_spawnattr_t *attr, char *const argv[], char *const envp[]) \
	{                                                                                         \
		return launch_program((struct launch){ .how = (way),                              \
						       .path = path,                              \
						       .argv = argv,                              \
						       .pid = pid,                                \
						       .actions = actions,                        \
						       .attr = attr },                            \
				      envp);                                                      \
	}

DEFINE_SPAWN(posix_spawn, SPAWN)
DEFINE_SPAWN(posix_spawnp, SPAWNP)
