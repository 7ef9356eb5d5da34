/*
 * Spends its time on lines and in an instruction that the tests know by the comments. Prints the
 * CPU time of each marked line of two_lines().
 */
#include "work.h"

FRAME void two_lines(void)
{
	double longer = 0, shorter = 0;

	for (int round = 0; round < 4; round++) {
		longer += burn(75);  /* longer */
		shorter += burn(25); /* shorter */
	}
	print_truth("longer", longer);
	print_truth("shorter", shorter);
}

/* Each division waits for the one before, and takes far longer than the rest of the loop. */
FRAME uint64_t divisions(uint64_t x)
{
	for (int i = 0; i < 100000; i++)
		x = UINT64_MAX / (x | 3);
	return x;
}

int main(int argc, char **argv)
{
	volatile uint64_t x = (uintptr_t)argv[argc - 1];

	two_lines();
	for (double end = cpu_ms() + 200; cpu_ms() < end;)
		x = divisions(x);
	return 0;
}
