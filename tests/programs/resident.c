/* Has 30 MB in blocks, 20 MB in free ones, 16 MB on a thread's stack and 10 MB in a mapping. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MB 1000000
#define BLOCK 2000

static void *volatile blocks[2][20 * MB / BLOCK], *volatile large;
static pthread_barrier_t ready;

static void *touched(void *block, size_t size)
{
	memset(block, 1, size);
	__asm__ volatile("" : : "r"(block) : "memory");
	return block;
}

static void fragment(void *volatile *list)
{
	for (size_t i = 0; i < 20 * MB / BLOCK; i++)
		list[i] = touched(malloc(BLOCK), BLOCK);
	for (size_t i = 0; i < 20 * MB / BLOCK; i += 2)
		free(list[i]);
}

static void *work(void *unused)
{
	char deep[16 * MB];

	touched(deep, sizeof(deep));
	fragment(blocks[1]);
	pthread_barrier_wait(&ready);
	pause();
	return unused;
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_barrier_init(&ready, NULL, 2);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32 << 20);
	pthread_create(&thread, &attributes, work, NULL);
	fragment(blocks[0]);
	large = touched(malloc(10 * MB), 10 * MB);
	touched(mmap(NULL, 10 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		10 * MB);
	pthread_barrier_wait(&ready);
	printf("ready %d\n", getpid());
	fflush(stdout);
	return getchar() != EOF;
}
