/* malloc_cost THREADS: prints the nanoseconds of CPU time that a small block's malloc and free
 * take. */
#include <pthread.h>

#include "../tests/programs/work.h"

#define PAIRS 20000000
#define HELD 1024
#define MOST_THREADS 1024

static void *churn(void *result)
{
	void *volatile held[HELD] = { 0 };
	double start = cpu_ms();

	for (unsigned i = 0; i < PAIRS; i++) {
		free(held[i % HELD]);
		held[i % HELD] = malloc(16 + i * 2654435761u % 200);
	}
	*(double *)result = (cpu_ms() - start) * 1e6 / PAIRS;
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MOST_THREADS];
	static double results[MOST_THREADS];
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	double sum = 0;

	CHECK(count > 0 && count <= MOST_THREADS);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, &results[i]) == 0);
	for (long i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		sum += results[i];
	}
	printf("%f\n", sum / (double)count);
	return 0;
}
