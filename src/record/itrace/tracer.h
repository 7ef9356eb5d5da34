/* tracer.h: the engines of one trace, and their log. */
#ifndef PI_RECORD_ITRACE_TRACER_H
#define PI_RECORD_ITRACE_TRACER_H

#include "record/itrace/drain.h"
#include "record/itrace/stepper.h"

struct pi_tracer {
	struct pi_itrace_log *log;
	struct pi_drain *drain; /* NULL unless something is translated */
	struct pi_stepper stepper;
	uint64_t next_flush_ns;
};

PI_MUST_CHECK int pi_tracer_begin(struct pi_tracer *tracer, int fd,
				  const struct pi_itrace_settings *settings, struct pi_err *err);

/* Before the first round, and after starting any command, which would inherit some of it. */
void pi_tracer_catch_signals(const struct pi_tracer *tracer);

/* Traces for a few milliseconds. Returns 1, 0 when the trace is over or SIGTERM came, or -errno. */
PI_MUST_CHECK int pi_tracer_round(struct pi_tracer *tracer, struct pi_err *err);

/* Lets every thread run on. The log is still the caller's to finish and free. */
void pi_tracer_end(struct pi_tracer *tracer);

#endif
