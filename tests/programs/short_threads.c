/* Spends its time in 4000 threads of 0.5 ms each, one after the other. */
#include <pthread.h>

#include "work.h"

FRAME void *brief(void *total)
{
	*(double *)total += burn(0.5);
	return NULL;
}

int main(void)
{
	double total = 0;
	for (int i = 0; i < 4000; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, brief, &total) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
	print_truth("brief", total);
	return 0;
}
