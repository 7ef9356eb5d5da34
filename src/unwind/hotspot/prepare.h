/* prepare.h: reads for many walks at once what their next steps will need. */
#ifndef PI_UNWIND_HOTSPOT_PREPARE_H
#define PI_UNWIND_HOTSPOT_PREPARE_H

#include "unwind/runtime.h"

void pi_hotspot_prepare(void *state, struct pi_walk *const *walks, size_t count);

#endif
