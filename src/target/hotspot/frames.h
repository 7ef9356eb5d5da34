/* frames.h: the CPU's part of this folder, which also defines pi_hotspot_step(). */
#ifndef PI_HOTSPOT_FRAMES_H
#define PI_HOTSPOT_FRAMES_H

#include "base/error.h"

/* 0, or why Java frames cannot be unwound on this CPU. */
int pi_frames_supported(struct pi_err *err);

#endif
