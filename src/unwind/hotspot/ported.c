/* This is apart from the unwinder, so that a library can ask without linking that. */
#include "unwind/hotspot/frames.h"

int pi_frames_supported(struct pi_err *err PI_UNUSED)
{
#if defined(__x86_64__)
	return 0;
#else
	return pi_fail(err, ENOTSUP, "Java frames are not ported to aarch64");
#endif
}
