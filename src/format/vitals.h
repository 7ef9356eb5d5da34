/* vitals.h: the counters of the event `jvm`. Each is a real number. A share holds from its record's
 * time on, so its integral is the time that was spent. */
#ifndef PI_FORMAT_VITALS_H
#define PI_FORMAT_VITALS_H

#include <stdint.h>
#include <string.h>

#include "base/util.h"

#define PI_VITALS_DOMAIN "jvm"

/* In that domain: two regions, two events of a thread, a marker of each thread in a cycle of
 * owners, and the key of metadata that names a method. A safepoint's name goes on with its
 * operation. */
#define PI_SAFEPOINT "safepoint"
#define PI_REACHING "reaching a safepoint"
#define PI_STALL "allocation stall"
#define PI_PINNED "pinned"
#define PI_DEADLOCK "deadlock"
#define PI_LOCKER "takes a lock"

/* In place of the stack of a lock's holder. */
#define PI_CHANGING_HANDS "[changing hands]"
#define PI_NO_OWNER "[no single owner]"

enum pi_vital {
	PI_VITAL_AT_SAFEPOINTS,
	PI_VITAL_TO_SAFEPOINTS,
	PI_VITAL_THROTTLED,
	PI_VITAL_HEAP,
	PI_VITAL_RSS,
	PI_VITAL_COMPILATIONS,
	PI_VITAL_CLASSES,
	PI_VITAL_CODE_CACHE,
	PI_VITAL_MEMORY_LIMIT,
	PI_VITALS
};

/* Files store these. */
static const char *const pi_vital_names[PI_VITALS] = {
	"safepoints, %",
	"reaching safepoints, %",
	"throttled, %",
	"heap used, MB",
	"RSS, MB",
	"compilations",
	"classes loaded",
	"code cache used, %",
	"memory limit used, %",
};

/* To a tenth. */
static inline double pi_vital_megabytes(uint64_t bytes)
{
	uint64_t tenths = (bytes + 50000) / 100000;

	return (double)tenths / 10;
}

/* PI_STALL or PI_PINNED if a wait in a function of this name is that, or NULL. */
static inline const char *pi_notable_wait(const char *function)
{
	static const char *const stalls[] = { "alloc_page_stall", "alloc_page_blocking",
					      "handle_alloc_failure", "pace_for_alloc",
					      "stall_until_clear" };

	for (size_t i = 0; i < PI_COUNT(stalls); i++)
		if (strstr(function, stalls[i]))
			return PI_STALL;
	return strstr(function, "parkOnCarrierThread") ? PI_PINNED : NULL;
}

#endif
