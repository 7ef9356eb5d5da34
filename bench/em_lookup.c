/* Prints the CPU nanoseconds of a look-up at a random address among 100,000 chunks. */
#include <em_vm.h>

#include "base/clock.h"

#define CHUNKS 100000
#define LOOKUPS 2000000
#define BASE UINT64_C(0x7f0000000000)

static void describe(void *context __attribute__((unused)),
		     Method_Handle method __attribute__((unused)), EM_MethodInfo *info)
{
	info->name = "method";
}

static JIT_Result refuse(JIT_Handle jit __attribute__((unused)),
			 Method_Handle method __attribute__((unused)))
{
	return JIT_FAILURE;
}

static uint64_t scramble(uint64_t bits)
{
	return bits * UINT64_C(6364136223846793005) + 1442695040888963407;
}

int main(void)
{
	const EM_Jit jit = { .size = sizeof(jit), .file = "none", .compile_method = refuse };
	EM_Options options = { .size = sizeof(options),
			       .describe = describe,
			       .jits = (const EM_Jit *[]){ &jit, NULL },
			       .config = "chains=c\nc.jits=j\nj.file=none" };
	EM_Handle em = em_new(&options, NULL, 0);
	uint64_t bits = 1, span = 0;

	for (uintptr_t i = 1; em && i <= CHUNKS; i++) {
		size_t size = 32 + ((bits = scramble(bits)) >> 54);
		em_register_code_chunk(em, (void *)i, (void *)(BASE + span), size, NULL);
		span += size;
	}

	/* Each address depends on the answer before, so that cache misses cannot overlap. */
	uint64_t start = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < LOOKUPS; i++) {
		void *ip = (void *)(BASE + ((bits >> 32) * span >> 32));
		Method_Handle method =
			em ? em_lookup_code_chunk(em, ip, false, NULL, NULL, NULL) : NULL;
		if (!method)
			return 1;
		bits = scramble(bits + (uintptr_t)method);
	}
	printf("%f\n", (double)(pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / LOOKUPS);
	em_free(em);
	return 0;
}
