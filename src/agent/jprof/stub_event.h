/* stub_event.h: which of JVMTI's DynamicCodeGenerated events can be trusted. */
#ifndef PI_AGENT_JPROF_STUB_EVENT_H
#define PI_AGENT_JPROF_STUB_EVENT_H

#include <stdbool.h>
#include <stdint.h>

/* GenerateEvents also lists a stub that another thread is still writing. Its end is NULL then, so
 * its size is the low half of -address, of either sign. It gets a true event once it is
 * finished. */
static inline bool pi_stub_is_finished(uintptr_t address, int32_t size)
{
	return size >= 0 && (uint32_t)address + (uint32_t)size != 0;
}

#endif
