/* stubs.h: the routines inside the blobs that hold many: intrinsics and the interpreter. */
#ifndef PI_UNWIND_HOTSPOT_STUBS_H
#define PI_UNWIND_HOTSPOT_STUBS_H

#include "unwind/hotspot/blobs.h"

/* The routine of a stub blob around the address; without a list of them, the whole blob. */
struct pi_stub pi_stub_at(struct pi_hotspot *jvm, const struct pi_blob *blob, uint64_t address);

/* The interpreter's entry for ordinary methods, or NULL until it is generated. */
const struct pi_stub *pi_usual_method_entry(struct pi_hotspot *jvm);

/* The interpreter's entry for methods that contains the address, or NULL. */
const struct pi_stub *pi_method_entry_at(struct pi_hotspot *jvm, uint64_t address);

/* Whether the interpreter goes on there after a call of a Java method. */
bool pi_is_interpreted_return(struct pi_hotspot *jvm, uint64_t address);

/* A frame that is named by the C string at `name` in the JVM, or 0 without memory. */
uint32_t pi_stub_frame(struct pi_hotspot *jvm, uint64_t name);

#endif
