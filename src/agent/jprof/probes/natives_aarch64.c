/* There is no thunk for this CPU. Native methods are listed as not counted. */
#include "agent/jprof/probes/natives.h"

void (*const pi_native_thunk)(void) = NULL;

void pi_native_write_stub(uint8_t stub[PI_STUB_SIZE] __attribute__((unused)),
			  const struct pi_binding *binding __attribute__((unused)))
{
	__builtin_trap();
}

uint64_t pi_native_stack_words(unsigned integers __attribute__((unused)),
			       unsigned floats __attribute__((unused)))
{
	__builtin_trap();
}
