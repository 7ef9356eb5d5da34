/* system_majors.h: the recorder's plan for the trace facility's system majors. */
#ifndef PI_RECORD_SOURCES_SWTRACE_SYSTEM_MAJORS_H
#define PI_RECORD_SOURCES_SWTRACE_SYSTEM_MAJORS_H

#include "protocol/swtrace/settings.h"
#include "record/core/plan.h"

/* Whether this user can have that system major traced on this machine. If not, says why. */
PI_MUST_CHECK int pi_system_major_probe(int major, const struct pi_swtrace_settings *settings,
					struct pi_err *err);

/* Adds the events for a set of PI_MAJOR_BITs, all of which have passed the probe. */
void pi_plan_system_majors(struct pi_plan *plan, uint32_t majors, const struct pi_tprof_tick *tick);

#endif
