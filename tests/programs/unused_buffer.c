/* Works below a buffer that it never touches, where the kernel's copy of a stack would stop. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define BUFFER_SIZE (48 << 10)
#define PATIENCE_MS 10000

static int is_mapped(char *buffer)
{
	unsigned char resident = 1;

	for (char *at = buffer; at < buffer + BUFFER_SIZE && resident & 1; at += getpagesize())
		CHECK(mincore(at - (uintptr_t)at % getpagesize(), 1, &resident) == 0);
	return resident & 1;
}

FRAME void work(void)
{
	burn(100);
}

FRAME void with_buffer(void)
{
	char buffer[BUFFER_SIZE];

	/* However late the recorder sees the first sample. */
	while (!is_mapped(buffer) && cpu_ms() < PATIENCE_MS)
		burn(1);
	work();
	KEEP_FRAME();
}

/* A new thread's stack is untouched, unlike the one that the loader has used. */
static void *run(void *argument)
{
	with_buffer();
	return argument;
}

int main(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
	return pthread_join(thread, NULL);
}
