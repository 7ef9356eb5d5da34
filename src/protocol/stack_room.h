/* stack_room.h: how much larger a Java thread's stack is made for the probes of calls. */
#ifndef PI_PROTOCOL_STACK_ROOM_H
#define PI_PROTOCOL_STACK_ROOM_H

#include "base/util.h"

/* Probes make C2's frames about 3 times as large. The headroom is for the time before C2: a chain
 * of calls that it inlines into 16 bytes can then take 700. */
#define PI_STACK_GROWTH 8
#define PI_STACK_HEADROOM ((size_t)56 << 20)

/* An endless recursion may use all of it. */
#define PI_MOST_STACK_ADDED ((size_t)2 << 30)

/* Nobody else asks for so odd a size, so the agent can tell an enlarged stack by it. */
#define PI_ODD_STACK_PAGES 3

static inline size_t pi_stack_enlarged(size_t size)
{
	size_t page = (size_t)getpagesize();

	size = PI_ALIGN_UP(size, page);
	return PI_MIN(PI_STACK_GROWTH * size + PI_STACK_HEADROOM + PI_ODD_STACK_PAGES * page,
		      size + PI_MOST_STACK_ADDED);
}

/* The size that a stack would have had, or else its own. */
static inline size_t pi_stack_unenlarged(size_t size)
{
	size_t before = (size - PI_MIN(size, PI_STACK_HEADROOM)) / PI_STACK_GROWTH;

	before -= before % (size_t)getpagesize();
	return pi_stack_enlarged(before) == size ? before : size;
}

#endif
