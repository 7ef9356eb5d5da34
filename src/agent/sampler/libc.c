#include "agent/sampler/libc.h"

#include <stdatomic.h>

static _Atomic bool found;

const struct pi_libc *pi_libc(void)
{
	static struct pi_libc libc;

	/* Another library's constructor may call a wrapper before ours has run. */
	if (!pi_libc_is_found()) {
#define X(name) libc.name = (__typeof__(libc.name))dlsym(RTLD_NEXT, #name);
		PI_WRAPPED_FUNCTIONS(X)
#undef X
		atomic_store_explicit(&found, true, memory_order_release);
	}
	return &libc;
}

bool pi_libc_is_found(void)
{
	return atomic_load_explicit(&found, memory_order_acquire);
}
