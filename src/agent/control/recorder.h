/* recorder.h: runs the command `pinspect` for the program that this library is in. */
#ifndef PI_AGENT_CONTROL_RECORDER_H
#define PI_AGENT_CONTROL_RECORDER_H

#include <jni.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed struct is not recording. */
struct pi_own_recorder {
	pid_t pid;
	int socket, messages;
};

/* The options are those of `pinspect record`, and end with NULL. Returns once it records. */
PI_MUST_CHECK int pi_own_recorder_start(struct pi_own_recorder *recorder,
					const char *const *options, struct pi_err *err);

/* Returns once the file is complete. */
PI_MUST_CHECK int pi_own_recorder_stop(struct pi_own_recorder *recorder, struct pi_err *err);

/* Runs the command to its end, and appends what it prints. */
PI_MUST_CHECK int pi_run_command(const char *const *arguments, struct pi_buffer *output,
				 struct pi_err *err);

/* This process's JVM, or NULL. */
JavaVM *pi_own_jvm(void);

/* For an agent to set: from JDK 21 on, a JVM does not list itself while it starts. */
extern JavaVM *pi_known_jvm;

#endif
