/* natives.h: probes for native methods. When the JVM binds one, it gets the address of a stub of
 * ours, which jumps either to the function or to a thunk that calls it between the probes. */
#ifndef PI_AGENT_JPROF_PROBES_NATIVES_H
#define PI_AGENT_JPROF_PROBES_NATIVES_H

#include "agent/jprof/probes/call_state.h"

#define PI_STUB_SIZE 16

/* The thunk knows the first three by their offsets. */
struct pi_binding {
	void *_Atomic target;
	void *function;
	uint64_t stack_words; /* of its arguments */
	void *stub;
	jmethodID method; /* until it has a number */
	uint32_t id;
	bool is_application;
};
_Static_assert(offsetof(struct pi_binding, function) == 8 &&
		       offsetof(struct pi_binding, stack_words) == 16,
	       "the thunk's offsets");

PI_MUST_CHECK int pi_natives_open(struct pi_err *err);

/* Names what was bound while the JVM could not yet say what it was. */
void pi_natives_ready(JNIEnv *jni);
void pi_natives_switch(bool on);

/* Gives stubs to what was bound before a late attach. They hold once the class is retransformed. */
void pi_natives_adopt(JNIEnv *jni, jclass class);

/* Why that method will not be counted, or NULL. An old one's class was loaded before the start. */
const char *pi_natives_why_not(uint32_t id, bool is_old);

/* For the thunk. */
uint64_t pi_native_enter(JNIEnv *jni, const struct pi_binding *binding);
void pi_native_exit(uint64_t token);

/* What each CPU provides. */
extern const unsigned pi_integer_registers; /* for arguments */
void pi_native_thunk(void) __attribute__((visibility("hidden")));
void pi_native_write_stub(uint8_t stub[PI_STUB_SIZE], const struct pi_binding *binding);

#endif
