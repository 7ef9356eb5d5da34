/* Works with the CPU's alignment check on, as HotSpot does for a moment while it starts. A signal
 * handler inherits that flag. Exits with 1 if the flag was lost. */
#include <stdint.h>

#define ALIGNMENT_CHECK (UINT64_C(1) << 18)

int main(void)
{
#ifdef __x86_64__
	uint64_t before = __builtin_ia32_readeflags_u64();

	__builtin_ia32_writeeflags_u64(before | ALIGNMENT_CHECK);
	for (volatile uint64_t i = 0; i < 400000000; i++)
		continue;

	uint64_t after = __builtin_ia32_readeflags_u64();
	__builtin_ia32_writeeflags_u64(before);
	return !(after & ALIGNMENT_CHECK);
#else
	return 0;
#endif
}
