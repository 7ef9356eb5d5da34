/* tracepoint.h: the kernel's tracepoints as perf events. */
#ifndef PI_SYS_PERF_TRACEPOINT_H
#define PI_SYS_PERF_TRACEPOINT_H

#include "sys/perf/event.h"

/* A descriptor of the tracing file system, or -errno with the cure. It changes no mount table. */
PI_MUST_CHECK int pi_tracefs_open(struct pi_err *err);

/* `name` is as in "irq/softirq_entry", and is borrowed. False if this kernel has no such. */
bool pi_tracepoint_find(int tracefs, const char *name, struct pi_perf_event *event);

/* Where a field of that tracepoint lies in its raw data. False if it has no such. */
bool pi_tracepoint_offset(int tracefs, const char *name, const char *field, uint32_t *offset);

#endif
