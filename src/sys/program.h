/* program.h: whether an executable can load our library. Uses only the stack and system calls. */
#ifndef PI_SYS_PROGRAM_H
#define PI_SYS_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

enum pi_program_kind {
	PI_PROGRAM_UNKNOWN, /* missing, unreadable, or no format that we know */
	PI_PROGRAM_DYNAMIC,
	PI_PROGRAM_STATIC,
	PI_PROGRAM_PRIVILEGED, /* setuid or setgid, so its loader ignores LD_PRELOAD */
	PI_PROGRAM_FOREIGN,    /* for another CPU, word size or C library */
	PI_PROGRAM_GO,	       /* dynamic, but it handles signals and starts threads without libc */
};

/* A script is what its interpreter is. An empty path means `dirfd` itself. */
enum pi_program_kind pi_program_kind(int dirfd, const char *path);

/* Whether it is java, javac or another tool of a JDK, built for this CPU and C library. */
bool pi_program_is_java_launcher(int dirfd, const char *path);

/* Looks along PATH as execvp() does. False if there is no such executable. */
bool pi_program_find(const char *name, char path[PATH_MAX]);

#endif
