/* Spends its time reading the clock, which the vDSO does without entering the kernel. */
#include "work.h"

FRAME void read_clock(void)
{
	struct timespec now;
	for (int i = 0; i < 10000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* vdso [MS] */
int main(int argc, char **argv)
{
	while (cpu_ms() < (argc > 1 ? strtod(argv[1], NULL) : 400))
		read_clock();
	return 0;
}
