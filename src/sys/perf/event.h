/* event.h: the kernel's generic events by name, and what this user may do with them. */
#ifndef PI_SYS_PERF_EVENT_H
#define PI_SYS_PERF_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct pi_perf_event {
	const char *name;
	const char *alias;
	uint64_t config;
	uint64_t interval; /* the default */
	uint32_t type;
	bool kernel_only; /* it never happens in user mode */
	uint64_t config1; /* a second code, which only counting supports */
};

/* The first event is CPU time. The table ends with a NULL name. */
extern const struct pi_perf_event pi_perf_events[];
#define PI_CPU_TIME (&pi_perf_events[0])

/* Never happens. It carries requests for side-band records and context switches. */
extern const struct pi_perf_event pi_perf_no_event;

/* Ignores letter case, and takes '_' for '-'. */
bool pi_perf_name_matches(const char *typed, const char *name);

/* NULL if no name matches. */
const struct pi_perf_event *pi_perf_event_named(const char *name);

/* A descriptor, or -errno: -EPERM where a seccomp filter would kill for the call, and -ENODEV if
 * that CPU is offline, or the event is of another kind of core. */
int pi_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

/* Opens an event in the group of `leader`, if that is not -1. */
int pi_perf_open_member(struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
			unsigned long flags);

/* Whether we can sample the event in our own process, in user mode or also in the kernel. */
PI_MUST_CHECK int pi_perf_probe(const struct pi_perf_event *event, bool kernel, struct pi_err *err);

/* Whether we may watch a CPU, whoever runs on it; or with a descriptor, that cgroup on it. */
bool pi_perf_may_watch_cpus(int cgroup);

/* Says why perf_event_open() gave this errno and what would help. Returns -code. */
int pi_perf_explain(int code, bool kernel, struct pi_err *err);

#endif
