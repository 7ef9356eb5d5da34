/* recorder.h: runs the command `pinspect` for the program that this library is in. */
#ifndef PI_AGENT_CONTROL_RECORDER_H
#define PI_AGENT_CONTROL_RECORDER_H

#include <jni.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* What the command calls the `file` that it is given. */
#define PI_OWN_FILE "/dev/fd/4"
#define PI_DESCRIPTORS_CLOSED "the program has closed the profiler's descriptors"

/* A daemon closes all descriptors, and then their numbers are its own files'. */
struct pi_kept_file {
	int fd;
	dev_t device;
	ino_t inode;
};

struct pi_kept_file pi_keep_file(int fd);
bool pi_is_still_open(const struct pi_kept_file *file);
void pi_close_kept(struct pi_kept_file *file);

/* A zeroed struct is not recording. */
struct pi_own_recorder {
	pid_t pid;
	struct pi_kept_file socket, messages;
};

/* The options are those of `pinspect record`, and end with NULL. `file` may be -1. Returns once it
 * records. */
PI_MUST_CHECK int pi_own_recorder_start(struct pi_own_recorder *recorder,
					const char *const *options, int file, struct pi_err *err);

/* Returns once the file is complete. */
PI_MUST_CHECK int pi_own_recorder_stop(struct pi_own_recorder *recorder, struct pi_err *err);

/* Runs the command to its end, and appends what it prints. */
PI_MUST_CHECK int pi_run_command(const char *const *arguments, int file, struct pi_buffer *output,
				 struct pi_err *err);

/* This process's JVM, or NULL. */
JavaVM *pi_own_jvm(void);

/* For an agent to set: from JDK 21 on, a JVM does not list itself while it starts. */
extern JavaVM *pi_known_jvm;

#endif
