/* interpreter_x86_64.h: steps out of the template interpreter. */
#ifndef PI_UNWIND_HOTSPOT_INTERPRETER_X86_64_H
#define PI_UNWIND_HOTSPOT_INTERPRETER_X86_64_H

#include "unwind/hotspot/vm.h"

enum pi_step pi_step_interpreted(struct pi_hotspot *jvm, struct pi_walk *walk);

#endif
