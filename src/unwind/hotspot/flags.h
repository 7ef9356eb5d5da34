/* flags.h: the JVM's -XX options. */
#ifndef PI_UNWIND_HOTSPOT_FLAGS_H
#define PI_UNWIND_HOTSPOT_FLAGS_H

#include "unwind/hotspot/vm.h"

/* The value of a boolean option, or `otherwise` if this JVM has none of that name. */
bool pi_hotspot_flag(struct pi_hotspot *jvm, const char *wanted, bool otherwise);

enum pi_flag_result {
	PI_FLAG_UNREACHABLE, /* not yet */
	PI_FLAG_CHOSEN,	     /* by the user, and left alone */
	PI_FLAG_SET,
};

/* Turns DebugNonSafepoints on, without which the compilers describe inlining only at safepoints and
 * callers get blamed. It may be called as soon as libjvm is mapped. */
enum pi_flag_result pi_hotspot_describe_all_code(struct pi_memory *memory,
						 const struct pi_layout *layout);

/* How the heap holds references. The flags are final only once the JVM has threads. */
enum pi_reference_form pi_hotspot_reference_form(struct pi_hotspot *jvm);

#endif
