/* probe_manager.h: an execution manager whose compilers are the kinds of probe. */
#ifndef PI_CALLTREE_JPROF_PROBE_MANAGER_H
#define PI_CALLTREE_JPROF_PROBE_MANAGER_H

#include <em_vm.h>

#include "base/error.h"
#include "base/util.h"

enum pi_probe_tier {
	PI_PROBES_TIMED,
	PI_PROBES_COUNTED,
	PI_PROBES_NONE
};

struct pi_probe_manager {
	EM_Handle em;
	uint64_t brief_ns;
	uint64_t tolerated[PI_PROBES_NONE]; /* brief calls in a second of CPU time, by tier */
};

/* `path` names an .emconf, or is empty. `host` has the callbacks. em_free() releases it. */
PI_MUST_CHECK int pi_probe_manager_open(struct pi_probe_manager *manager, const char *path,
					EM_Options host, struct pi_err *err);

/* Whether the file would do, for a command that starts JVMs. Warnings go to stderr. */
PI_MUST_CHECK int pi_probe_manager_check(const char *path, struct pi_err *err);

enum pi_probe_tier pi_probe_tier_of(JIT_Handle jit);

#endif
