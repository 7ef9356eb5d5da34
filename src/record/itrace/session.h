/*
 * session.h: one run of `pinspect record -e itrace`.
 *
 * A child of ours does the tracing, in a process group of its own. When we are killed it lets the
 * program go and completes the file.
 */
#ifndef PI_RECORD_ITRACE_SESSION_H
#define PI_RECORD_ITRACE_SESSION_H

#include "record/launch/session.h"

enum pi_itrace_engine {
	PI_ITRACE_AUTO,
	PI_ITRACE_TRANSLATE,
	PI_ITRACE_STEP,
	PI_ITRACE_ENGINES
};

extern const char *const pi_itrace_engine_names[PI_ITRACE_ENGINES];

struct pi_itrace_options {
	enum pi_itrace_engine engine;
	const char *window;		   /* or NULL */
	uint64_t limit;			   /* or 0 */
	uint64_t call;			   /* as in struct pi_itrace_settings */
	void (*on_note)(const char *text); /* of something that the trace lacks */
	/* In place of the session's on_complete. */
	void (*on_complete)(const char *path, uint64_t instructions);
};

/* As pi_session_run(). Of the plan it uses the duration. */
PI_MUST_CHECK int pi_itrace_session_run(const struct pi_session_options *session,
					const struct pi_itrace_options *options,
					struct pi_session_result *result, struct pi_err *err);

#endif
