/* caller.h: the recorder's side of protocol/caller.h. A JVM that has started us loads our agent
 * itself, so it need not permit attaching, and prints no warning. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_CALLER_H
#define PI_RECORD_ATTACH_HOTSPOT_CALLER_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"
#include "protocol/caller.h"

/* Goes on in a child, and waits for leave to begin. False if our parent is no such program. */
bool pi_caller_open(void);

/* The program if it has been opened, or else 0. */
pid_t pi_caller_pid(void);

/* Does nothing without a caller. */
void pi_caller_tell(enum pi_caller_message message);

/* Loads the agent into any JVM: by the caller's own hand, or through HotSpot's attach protocol. */
PI_MUST_CHECK int pi_jvm_load(pid_t pid, const char *library, const char *options, int *answer,
			      struct pi_err *err);

#endif
