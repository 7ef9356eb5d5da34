/* Calls a library whose functions have names that libpinspect.so has too. */
#include <stdio.h>

int Initialize(void), TraceOn(void), NotifyEvent(void);

int main(void)
{
	int first = Initialize(), second = TraceOn();
	printf("%d %d %d\n", first, second, NotifyEvent());
	return 0;
}
