/* Apart from the unwinder, so that the library can ask without holding it. */
#include "unwind/hotspot/frames.h"

int pi_frames_supported(struct pi_err *err __attribute__((unused)))
{
#if defined(__x86_64__)
	return 0;
#else
	return pi_fail(err, ENOTSUP, "Java frames are not ported to aarch64");
#endif
}
