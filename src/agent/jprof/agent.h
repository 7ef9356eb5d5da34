/* agent.h: JProf inside a JVM. It is made of parts, which agent.c lists. Each gets a JVMTI
 * environment of its own, so its events and capabilities concern no other. */
#ifndef PI_AGENT_JPROF_AGENT_H
#define PI_AGENT_JPROF_AGENT_H

#include <jvmti.h>

#include "calltree/jprof/logs.h"

enum pi_jprof_action {
	PI_JPROF_START,
	PI_JPROF_FLUSH, /* write, and go on */
	PI_JPROF_END,	/* write, stop and clear */
	PI_JPROF_RESET, /* stop, and keep what there is */
	PI_JPROF_EXIT,	/* the JVM is ending: write, and close all files */
};

/* Any of these may be NULL. No two run at once. A JVM can be attached to many times, so `open` and
 * `ready` come again, with other options, after the part has ended. */
struct pi_jprof_part {
	/* The JVM may not be running yet. A failure stops its start. */
	int (*open)(struct pi_err *err);
	/* Java can be called. */
	int (*ready)(JNIEnv *jni, struct pi_err *err);
	int (*act)(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err);
	/* Twice a second, on a thread that the JVM does not know. */
	void (*tick)(void);
};

extern const struct pi_jprof_part pi_jprof_calls, pi_jprof_code_logs;

struct pi_jprof {
	JavaVM *vm;
	const struct pi_jprof_options *_Atomic options; /* earlier ones stay valid */
	bool attached;					/* to a JVM that was running */
	uint64_t tick_scale, first_tick;
	bool has_counter; /* else ticks are nanoseconds */
};

extern struct pi_jprof pi_jprof;

/* Makes *jvmti if it is NULL, and adds the capabilities and callbacks. Enables no event. */
PI_MUST_CHECK int pi_jprof_environment(jvmtiEnv **jvmti, const jvmtiCapabilities *capabilities,
				       const jvmtiEventCallbacks *callbacks, struct pi_err *err);

static inline void pi_jprof_enable(jvmtiEnv *jvmti, int event, bool on)
{
	(*jvmti)->SetEventNotificationMode(jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE,
					   (jvmtiEvent)event, NULL);
}

static inline void pi_jprof_release(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

/* Has every part act, and gives the first failure. */
PI_MUST_CHECK int pi_jprof_act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err);
void pi_jprof_tick(void);
PI_MUST_CHECK int pi_jprof_collect_garbage(struct pi_err *err);

#endif
