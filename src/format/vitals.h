/* vitals.h: the counters of the event `jvm`. Each is a real number. A share holds from its record's
 * time on, so its integral is the time that was spent. */
#ifndef PI_FORMAT_VITALS_H
#define PI_FORMAT_VITALS_H

#define PI_VITALS_DOMAIN "jvm"

enum pi_vital {
	PI_VITAL_AT_SAFEPOINTS,
	PI_VITAL_TO_SAFEPOINTS,
	PI_VITAL_THROTTLED,
	PI_VITAL_HEAP,
	PI_VITAL_RSS,
	PI_VITAL_COMPILATIONS,
	PI_VITAL_CLASSES,
	PI_VITALS
};

/* Files store these. */
static const char *const pi_vital_names[PI_VITALS] = {
	"safepoints, %", "reaching safepoints, %", "throttled, %",   "heap used, MB",
	"RSS, MB",	 "compilations",	   "classes loaded",
};

#endif
