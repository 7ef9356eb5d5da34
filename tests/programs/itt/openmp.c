/* Ten dynamic loops of 100 iterations on two threads, with a critical section. */
int main(void)
{
	int sum = 0;

	for (int round = 0; round < 10; round++) {
#pragma omp parallel for schedule(dynamic) num_threads(2)
		for (int i = 0; i < 100; i++) {
#pragma omp critical
			sum++;
		}
	}
	return sum != 1000;
}
