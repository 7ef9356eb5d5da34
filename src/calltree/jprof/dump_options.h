/* dump_options.h: the options for heap dumps and VM dumps. */
#ifndef PI_CALLTREE_JPROF_DUMP_OPTIONS_H
#define PI_CALLTREE_JPROF_DUMP_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum pi_dump_agent {
	PI_DUMP_SYSTEM,
	PI_DUMP_JAVA,
	PI_DUMP_HEAP,
	PI_DUMP_SNAP
};

struct pi_heap_level {
	bool is_set;
	uint64_t bytes; /* or 0, and a share of the largest heap */
	double percent;
};

struct pi_dump_options {
	bool enabled, delta, heap_at_exit, vm_at_exit;
	struct pi_heap_level heap_peak, heap_valley, vm_peak, vm_valley;
	enum pi_dump_agent agent;
};

struct pi_jprof_use;
struct pi_jprof_options;

/* Setters for the table of options. */
int pi_dump_set_level(const struct pi_jprof_use *use, struct pi_err *err);
int pi_dump_set_agent(const struct pi_jprof_use *use, struct pi_err *err);

/* Whether any peak or valley is set; and whether any of these options is. */
bool pi_dump_options_watch(const struct pi_dump_options *options);
bool pi_dump_options_given(const struct pi_jprof_options *options);

#endif
