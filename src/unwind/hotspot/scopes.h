/* scopes.h: which methods and lines a compiled instruction belongs to. */
#ifndef PI_UNWIND_HOTSPOT_SCOPES_H
#define PI_UNWIND_HOTSPOT_SCOPES_H

#include "unwind/hotspot/blobs.h"

#define PI_MAX_INLINED 256

/* Whether the compiler described a call that returns to exactly this address. */
bool pi_scopes_describe_return(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc);

/* Returns the number of frames, innermost first; 0 if the method cannot be symbolized. */
size_t pi_scopes_frames(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc, bool interrupted,
			uint32_t frames[PI_MAX_INLINED]);

/* Gives the addresses of the Methods of those frames, and returns how many. */
size_t pi_scopes_methods(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc,
			 bool interrupted, uint64_t *methods, size_t room);

#endif
