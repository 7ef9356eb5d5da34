/* Uses CPU time in the main thread, in another, and in a function that libc calls back. */
#include <pthread.h>

#include "work.h"

FRAME void in_main(void)
{
	compute(60000000);
}

FRAME void *in_thread(void *unused)
{
	compute(60000000);
	return unused;
}

FRAME int compare(const void *left, const void *right)
{
	compute(100000);
	return *(const char *)left - *(const char *)right;
}

FRAME void sort(void)
{
	char letters[] = "the quick brown fox jumps over the lazy dog";
	qsort(letters, strlen(letters), 1, compare);
	CHECK(letters[0] == ' ');
}

int main(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
	in_main();
	sort();
	CHECK(pthread_join(thread, NULL) == 0);
	return 0;
}
