/* library.h: gives a JVM a path from which it can load a library of ours. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_LIBRARY_H
#define PI_RECORD_ATTACH_HOTSPOT_LIBRARY_H

#include "record/attach/hotspot/peer.h"

struct pi_placed_library {
	char path[PATH_MAX]; /* as the JVM sees it */
	int folder;	     /* of a copy that we made, or -1 */
};

PI_MUST_CHECK int pi_library_place(const struct pi_attach *peer, const char *library,
				   struct pi_placed_library *placed, struct pi_err *err);

/* Removes the copy of the library, if there is one, unless `keep` is set. */
void pi_library_release(const struct pi_attach *peer, struct pi_placed_library *placed, bool keep);

#endif
