/* cpu_times.h: how each CPU has spent its time, from /proc/stat. Zeroed, it has not begun. */
#ifndef PI_SYS_CPU_TIMES_H
#define PI_SYS_CPU_TIMES_H

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"

enum pi_cpu_use {
	PI_CPU_IDLE,
	PI_CPU_BUSY,
	PI_CPU_INTERRUPT,
	PI_CPU_STEAL,
	PI_CPU_USES
};

struct pi_cpu_time {
	/* Since the first update, while it was online. They never shrink. */
	uint64_t elapsed_ns, ns[PI_CPU_USES];
	uint64_t kernel_ns[PI_CPU_USES]; /* since boot */
	uint64_t update;		 /* the latest that saw it online */
};

struct pi_cpu_times {
	PI_VECTOR(struct pi_cpu_time) cpus; /* by number */
	uint64_t updates, updated_ns;
	bool counts_hard_interrupts; /* if not, their time is among the busy time */
};

PI_MUST_CHECK int pi_cpu_times_update(struct pi_cpu_times *times, struct pi_err *err);

/* Updates the times from a file like /proc/stat that was read at `now_ns`. */
PI_MUST_CHECK int pi_cpu_times_parse(struct pi_cpu_times *times, FILE *stat, uint64_t now_ns,
				     struct pi_err *err);

void pi_cpu_times_clear(struct pi_cpu_times *times);

#endif
