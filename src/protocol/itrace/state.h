/* state.h: the state of instruction tracing, which like the trace facility belongs to the user. It
 * lasts as long as the facility's buffer, and changes under the facility's lock. */
#ifndef PI_PROTOCOL_ITRACE_STATE_H
#define PI_PROTOCOL_ITRACE_STATE_H

#include "protocol/swtrace/recorder_process.h"

#define PI_ITRACE_DEFAULT_SKIP_COUNT 50
#define PI_ITRACE_MAX_CHOICES 256

/* Linux leaves the trap set when a tracer dies, so nothing is stepped unless the user says so. */
#define PI_STEPPING_RISK "a stepped program dies if the tracing process gets SIGKILL"
#define PI_ITRACE_ENGINE_VARIABLE "PINSPECT_ITRACE_ENGINE"

/* The tracer is run as `pinspect swtrace` and this, and says here how it began. */
#define PI_ITRACE_SERVE "--serve-itrace"
#define PI_ITRACE_ANSWER_FILE "itrace1.answer"

struct pi_itrace_range {
	int32_t first, last;
	uint32_t is_named; /* one process, which must be traced */
};

struct pi_itrace_thread {
	int32_t pid, tid;
};

struct pi_itrace_state {
	uint64_t generation; /* the facility's, when it was initialised */
	uint64_t job;	     /* the tracer ends when this changes */
	uint64_t room;	     /* bytes that the trace may take */
	uint32_t skip_count;
	uint32_t range_count, thread_count;
	struct pi_itrace_range ranges[PI_ITRACE_MAX_CHOICES];
	struct pi_itrace_thread threads[PI_ITRACE_MAX_CHOICES];
	struct pi_itrace_thread caller; /* of On */
	char scope[1024];
	uint32_t may_step;
};

struct pi_itrace_answer {
	int32_t rc, tracer;
	char pool[64]; /* for the caller to translate itself with; or "" */
	struct pi_err err;
};

bool pi_itrace_read_state(int dir, struct pi_itrace_state *state);
bool pi_itrace_selects(const struct pi_itrace_state *state, int32_t pid);

/* Returns a descriptor to keep open, or -errno. */
int pi_itrace_become_tracer(int dir);

PI_MUST_CHECK int pi_itrace_init(struct pi_err *err);
PI_MUST_CHECK int pi_itrace_terminate(struct pi_err *err);

/* All of the ranges are enabled, or none. */
PI_MUST_CHECK int pi_itrace_enable(const struct pi_itrace_range *ranges, uint32_t count,
				   struct pi_err *err);
PI_MUST_CHECK int pi_itrace_enable_thread(struct pi_err *err);
PI_MUST_CHECK int pi_itrace_disable(struct pi_err *err);
PI_MUST_CHECK int pi_itrace_set_skip_count(int count, struct pi_err *err);

/* Starts the tracer. If it runs already, the answer is empty. */
PI_MUST_CHECK int pi_itrace_on(struct pi_itrace_answer *answer, struct pi_err *err);

/* Waits until the trace is complete. */
PI_MUST_CHECK int pi_itrace_off(struct pi_err *err);

#endif
