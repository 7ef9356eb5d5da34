/* The wrappers of exec also run in children of vfork(), so they use the stack only. */
#include "agent/sampler/exec.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "agent/sampler/agent.h"
#include "base/util.h"
#include "sys/program.h"

#define PRELOAD "LD_PRELOAD="

#define NEXT_FUNCTIONS(X) X(execve) X(execvpe) X(posix_spawn) X(posix_spawnp) X(system) X(popen)

/* libc's, or those of our other library. */
static struct {
#define X(name) __typeof__(name) *name;
	NEXT_FUNCTIONS(X)
#undef X
	int (*execveat)(int, const char *, char *const[], char *const[], int); /* from glibc 2.34 */
} next;

static const char *library_path;

/* NAME=VALUE. A copy, since programs overwrite their first environment to set their title. */
static char assignment_for_java[4 * PATH_MAX];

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

/* Another library's constructor may call a wrapper before ours has run. */
static void find_next(void)
{
	static _Atomic bool found;

	if (found)
		return;
	next.execveat = dlsym(RTLD_NEXT, "execveat");
#define X(name) next.name = dlsym(RTLD_NEXT, #name);
	NEXT_FUNCTIONS(X)
#undef X
	found = true;
}

static bool assigns(const char *assignment, const char *name)
{
	size_t length = strlen(name);

	return strncmp(assignment, name, length) == 0 && assignment[length] == '=';
}

/* The index of that variable, or else of the NULL at the end. */
static size_t find_variable(char *const envp[], const char *name)
{
	size_t at = 0;

	while (envp[at] && !assigns(envp[at], name))
		at++;
	return at;
}

static size_t count_variables(char *const envp[])
{
	size_t count = 0;

	while (envp[count])
		count++;
	return count;
}

void pi_exec_init(void)
{
	const char *name = pi_exec_policy.variable_for_java;
	const char *assignment = name && environ ? environ[find_variable(environ, name)] : NULL;
	Dl_info info;

	find_next();
	if (dladdr((void *)pi_exec_init, &info))
		library_path = info.dli_fname;
	if (assignment && strlen(assignment) < sizeof(assignment_for_java))
		memcpy(assignment_for_java, assignment, strlen(assignment) + 1);
}

static int call_exec(const struct launch *launch, char *const envp[])
{
	if (launch->how != EXECVEAT)
		return (launch->how == EXECVPE ? next.execvpe : next.execve)(launch->path,
									     launch->argv, envp);
	if (next.execveat)
		return next.execveat(launch->dirfd, launch->path, launch->argv, envp,
				     launch->flags);
	errno = (int)-pi_syscall(SYS_execveat, launch->dirfd, launch->path, launch->argv, envp,
				 launch->flags);
	return -1;
}

static int call(const struct launch *launch, char *const envp[])
{
	if (launch->how == SPAWN || launch->how == SPAWNP)
		return (launch->how == SPAWN ? next.posix_spawn : next.posix_spawnp)(
			launch->pid, launch->path, launch->actions, launch->attr, launch->argv,
			envp);

	bool state = pi_exec_policy.before_exec && pi_exec_policy.before_exec();
	int result = call_exec(launch, envp);
	int saved_errno = errno;
	if (pi_exec_policy.after_failed_exec)
		pi_exec_policy.after_failed_exec(state);
	errno = saved_errno;
	return result;
}

/* False after a change of user, root or mounts that hides the library. */
static bool is_library_in_reach(void)
{
	return !(pi_exec_policy.is_sandboxed && pi_exec_policy.is_sandboxed()) &&
	       pi_syscall(SYS_faccessat, AT_FDCWD, library_path, R_OK) == 0;
}

/* A loader that cannot use our library complains on stderr, and musl's refuses to start. */
static bool should_get_us(const struct launch *launch, bool has_us)
{
	int dirfd = launch->how == EXECVEAT ? launch->dirfd : AT_FDCWD;
	const char *path = launch->path;
	char found[PATH_MAX];

	if (!is_library_in_reach())
		return false;
	if ((launch->how == EXECVPE || launch->how == SPAWNP) && pi_program_find(path, found))
		path = found;
	if (!has_us)
		return pi_program_is_java_launcher(dirfd, path);

	enum pi_program_kind kind = pi_program_kind(dirfd, path);
	return kind != PI_PROGRAM_FOREIGN && (kind != PI_PROGRAM_GO || pi_exec_policy.suits_go);
}

static char *find_us(const char *preload)
{
	return preload ? strstr(preload, library_path) : NULL;
}

/* With the separator after us, or else the one before. */
static void cut_us_out(char *preload)
{
	char *ours = find_us(preload), *rest = ours + strlen(library_path);

	if (*rest)
		rest++;
	else if (ours > preload + strlen(PRELOAD))
		ours--;
	memmove(ours, rest, strlen(rest) + 1);
}

static int call_without_us(const struct launch *launch, char *const envp[], size_t preload)
{
	size_t count = count_variables(envp);
	char *copy[count + 1];
	char value[strlen(envp[preload]) + 1];

	memcpy(copy, envp, sizeof(copy));
	cut_us_out(memcpy(value, envp[preload], sizeof(value)));
	if (strcmp(value, PRELOAD) == 0)
		memmove(&copy[preload], &copy[preload + 1], (count - preload) * sizeof(*copy));
	else
		copy[preload] = value;
	return call(launch, copy);
}

static int call_with_us(const struct launch *launch, char *const envp[], size_t preload)
{
	size_t count = count_variables(envp);
	const char *others = envp[preload] ? envp[preload] + strlen(PRELOAD) : "";
	char *copy[count + 3];
	char value[sizeof(PRELOAD) + strlen(others) + 1 + strlen(library_path)];

	/* Last, since some libraries insist on being first; but in front of an allocator. */
	bool is_first = !*assignment_for_java;
	stpcpy(stpcpy(stpcpy(stpcpy(value, PRELOAD), is_first ? library_path : others),
		      *others ? ":" : ""),
	       is_first ? others : library_path);
	memcpy(copy, envp, count * sizeof(*copy));
	if (!find_us(envp[preload]))
		copy[envp[preload] ? preload : count++] = value;
	if (!is_first && !envp[find_variable(envp, pi_exec_policy.variable_for_java)])
		copy[count++] = assignment_for_java;
	copy[count] = NULL;
	return call(launch, copy);
}

/* A script that chooses an allocator often replaces the whole list. */
static bool is_displaced(const char *preload)
{
	return strstr(library_path, "-malloc.so") && preload && preload[strlen(PRELOAD)] &&
	       !strstr(preload, "/libpinspect-sampler.so") && !strstr(preload, "-malloc.so");
}

static int launch_program(struct launch launch, char *const envp[])
{
	static char *const empty[] = { NULL };
	char *const *variables = envp ?: empty;
	int saved_errno = errno;

	find_next();
	if (!library_path || !launch.path)
		return call(&launch, envp);

	size_t preload = find_variable(variables, "LD_PRELOAD");
	bool has_us = find_us(variables[preload]);
	bool drop = has_us && !should_get_us(&launch, true);
	bool add = !drop && *assignment_for_java &&
		   !(has_us &&
		     variables[find_variable(variables, pi_exec_policy.variable_for_java)]) &&
		   should_get_us(&launch, false);

	add |= is_displaced(variables[preload]) && should_get_us(&launch, true);
	errno = saved_errno;
	if (drop)
		return call_without_us(&launch, variables, preload);
	return add ? call_with_us(&launch, variables, preload) : call(&launch, envp);
}

/* libc starts the shell by a way that has no wrapper, so our own environment has to change. */
static void before_shell(void)
{
	find_next();

	char *preload =
		library_path && environ ? environ[find_variable(environ, "LD_PRELOAD")] : NULL;
	if (find_us(preload) && !is_library_in_reach())
		cut_us_out(preload);
}

PI_EXPORT int system(const char *command)
{
	before_shell();
	return next.system(command);
}

PI_EXPORT FILE *popen(const char *command, const char *mode)
{
	before_shell();
	return next.popen(command, mode);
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
