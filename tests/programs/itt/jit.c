/* Runs one piece of generated code under two names, one after the other, for equally long. */
#include <jitprofiling.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"

/* Counts its argument down to 0. */
#if defined(__x86_64__)
static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const unsigned loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static void run(void *code)
{
	for (uint64_t start = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	     pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start < 20 * PI_MS;)
		((void (*)(long))code)(1000000);
}

int main(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	iJIT_Method_Load first = {
		iJIT_GetNewMethodID(), "first", code, 4096, 0, NULL, 0, NULL, NULL
	};
	iJIT_Method_Load_V2 second = {
		iJIT_GetNewMethodID(), "second", code, sizeof(loop), 0, NULL, NULL, NULL, NULL
	};

	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	/* Both fall into each round of the recorder. */
	for (int i = 0; i < 10; i++) {
		iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &first);
		run(code);
		iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, &second);
		run(code);
	}
	return iJIT_IsProfilingActive() != iJIT_SAMPLING_ON;
}
