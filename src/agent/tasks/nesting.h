/* nesting.h: the tasks that are open on each thread, platform or virtual.
 *
 * A probe's token has all that its exit needs. Frames with probes outlive a recording, so a token
 * also says which one it is of. `fiber` is the virtual thread's id, or 0. */
#ifndef PI_AGENT_TASKS_NESTING_H
#define PI_AGENT_TASKS_NESTING_H

#include "agent/jvmti/java.h"
#include "format/annotations.h"

enum pi_level_kind {
	PI_LEVEL_TASK = 1,
	PI_LEVEL_HANDOFF,
	PI_LEVEL_SILENT, /* this and the rest have no task of their own */
	PI_LEVEL_NAMING,
	PI_LEVEL_FUTURE, /* this and the next have begun an overlapped task */
	PI_LEVEL_OPENING,
};

union pi_token {
	jlong word;
	struct {
		uint64_t kind : 3;
		uint64_t outer_domain : 6;
		uint64_t recording : 8;
		uint64_t depth : 20; /* of the tasks, with its own */
		uint64_t value : 27; /* the serial number of a future, or a name; Java reads it too
				      */
	};
};

#define PI_MOST_SERIALS (1u << 27)

struct pi_level {
	enum pi_level_kind kind;
	uint8_t domain; /* its number, or 0 */
	uint32_t value; /* a task's name, or as in a token */
	struct pi_instance values;
};

bool pi_nesting_open(JNIEnv *jni);
void pi_nesting_close(void);
uint8_t pi_nesting_recording(void);

/* Returns the token, or 0. */
jlong pi_nesting_push(jlong fiber, const struct pi_level *level);
jlong pi_nesting_push_task(jlong fiber, uint32_t name);

/* False if the token is of another recording. */
bool pi_nesting_pop(jlong fiber, union pi_token token, bool failed);

/* For a handoff that outlasts the call in which it began. Platform threads only. */
void pi_nesting_keep(jlong token);
void pi_nesting_pop_kept(void);

/* That of the innermost level that has one, or 0. */
uint8_t pi_nesting_domain(jlong fiber);

/* Sets d1 and d2 of the parent that work handed over now would have. False outside all tasks. */
bool pi_nesting_link(jlong fiber, struct pi_instance *link);

#endif
