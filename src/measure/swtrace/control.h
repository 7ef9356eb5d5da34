/* control.h: the commands of the trace facility. Any thread of any process may give them. */
#ifndef PI_MEASURE_SWTRACE_CONTROL_H
#define PI_MEASURE_SWTRACE_CONTROL_H

#include "protocol/swtrace/pool.h"
#include "protocol/swtrace/settings.h"

/* For each processor. A size beyond these bounds gives the default. */
#define PI_SWTRACE_DEFAULT_SIZE (3 << 20)
#define PI_SWTRACE_LEAST_SIZE (4 << 10)
#define PI_SWTRACE_MOST_SIZE (1 << 30)

#define PI_SWTRACE_DEFAULT_FILE "swtrace.nrm2"

/* Starts afresh unless tracing is on. `file` is for a stream only, and may be NULL. */
PI_MUST_CHECK int pi_swtrace_init(int size, int mode, const char *file, struct pi_err *err);
PI_MUST_CHECK int pi_swtrace_terminate(struct pi_err *err);
PI_MUST_CHECK int pi_swtrace_discard(struct pi_err *err);

/* `flags` is 0, or PI_MAJOR_ENABLED and any metrics. */
PI_MUST_CHECK int pi_swtrace_set_major(int major, unsigned flags, struct pi_err *err);

PI_MUST_CHECK int pi_swtrace_set_on(bool on, struct pi_err *err);
PI_MUST_CHECK int pi_swtrace_set_suspended(bool suspended, struct pi_err *err);

/* The caller has checked the event and its interval. */
PI_MUST_CHECK int pi_swtrace_set_tick(const char *event, uint64_t interval, struct pi_err *err);

/* For `record`: initialises the facility, which must be free, turns it on with every major, and
 * maps the pool for the caller to stream. Returns a descriptor for pi_swtrace_end_capture(), or
 * -errno. */
PI_MUST_CHECK int pi_swtrace_capture(struct pi_hook_pool *pool, struct pi_err *err);
void pi_swtrace_end_capture(int recorder);

#endif
