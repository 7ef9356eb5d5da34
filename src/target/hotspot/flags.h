/* flags.h: the JVM's -XX options. */
#ifndef PI_HOTSPOT_FLAGS_H
#define PI_HOTSPOT_FLAGS_H

#include "target/hotspot/vm.h"

/* The value of a boolean option, or `otherwise` if this JVM has none of that name. */
bool pi_hotspot_flag(struct pi_hotspot *jvm, const char *wanted, bool otherwise);

#endif
