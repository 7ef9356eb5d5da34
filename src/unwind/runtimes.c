#include "unwind/hotspot/hotspot.h"

const struct pi_runtime *const pi_runtimes[] = { &pi_hotspot_runtime, NULL };
