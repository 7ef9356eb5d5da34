/* Prints "ok" if PerfUtil's thread time runs. */
#include <perfutil.h>
#include <stdio.h>

int main(void)
{
	if (PttInit(0, NULL, PERFUTIL_MODE_PERMITTED) != PERFUTIL_SUCCESS ||
	    PttGetThreadTime() == 0)
		return 1;
	puts("ok");
	return 0;
}
