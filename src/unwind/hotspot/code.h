/* code.h: HotSpot's operations on the code that a thread was interrupted in; see runtime.h. */
#ifndef PI_UNWIND_HOTSPOT_CODE_H
#define PI_UNWIND_HOTSPOT_CODE_H

#include "unwind/hotspot/hotspot.h"

/* Stubs of one name may share an identity. The call is cheap just after a walk from `pc`. */
uint64_t pi_hotspot_code_identity(void *state, uint64_t pc);
bool pi_hotspot_code_range(void *state, uint64_t pc, uint64_t *start, uint64_t *size);
bool pi_hotspot_code_remains(void *state, uint64_t pc, uint64_t identity);

#endif
