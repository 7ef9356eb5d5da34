/*
 * Works in early(), then for over a second in late(), prints "ready PID" and waits for the end of
 * its input. Then it works in last() and prints "done".
 */
#include <unistd.h>

#include "work.h"

FRAME void early(void)
{
	print_truth("early", burn(300));
}

FRAME void late(void)
{
	print_truth("late", burn(1100));
}

FRAME void last(void)
{
	burn(300);
}

int main(void)
{
	early();
	late();
	printf("ready %d\n", getpid());
	fflush(stdout);
	CHECK(getchar() == EOF && !ferror(stdin));
	last();
	puts("done");
	return 0;
}
