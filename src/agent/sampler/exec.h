/* exec.h: wrappers for libc's ways to start a program. They take the library that they are part of
 * out of LD_PRELOAD where the next program could not load it. Each preloaded library has a copy. */
#ifndef PI_AGENT_SAMPLER_EXEC_H
#define PI_AGENT_SAMPLER_EXEC_H

#include <stdbool.h>

/* Any function may be NULL. They also run in children of vfork(). */
struct pi_exec_policy {
	bool suits_go;
	/* If set, a Java launcher gets the library and this variable even where they were taken
	 * out. */
	const char *variable_for_java;
	/* If so, no file is looked at, and the next program does not get the library. */
	bool (*is_sandboxed)(void);
	/* Around a call that replaces this program. The second gets what the first gave. */
	bool (*before_exec)(void);
	void (*after_failed_exec)(bool);
};

/* The library defines it. */
extern const struct pi_exec_policy pi_exec_policy;

/* For the library's constructor. */
void pi_exec_init(void);

#endif
