/*
 * jvm_entry.h: loads the helper (agent/sampler/helper.h) into a JVM that is starting.
 *
 * A thread that has nothing to do calls dlopen(), and then the helper's entry. That needs nothing
 * in the environment, so it works however the JVM was started, and no other program can tell.
 */
#ifndef PI_RECORD_SOURCES_JVM_JVM_ENTRY_H
#define PI_RECORD_SOURCES_JVM_JVM_ENTRY_H

#include "record/attach/hotspot/library.h"
#include "record/sources/jvm/remote_call.h"

/* A zeroed entry has not begun. */
struct pi_jvm_entry {
	struct pi_attach *peer; /* while the library is being loaded */
	struct pi_placed_library library;
	struct pi_remote_call call;
};

/* Does what can be done without waiting. Returns -EAGAIN until it has succeeded or failed. */
PI_MUST_CHECK int pi_jvm_entry_advance(struct pi_jvm_entry *entry, struct pi_process *process,
				       const char *library, const char *settings,
				       struct pi_err *err);

void pi_jvm_entry_release(struct pi_jvm_entry *entry);

#endif
