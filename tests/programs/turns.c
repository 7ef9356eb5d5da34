/*
 * turns SECONDS: threads that run and wait in known ways. Each prints "NAME WALL CPU QUEUED TURNS",
 * in milliseconds by its own clocks and the kernel's books, and the times that it got a CPU.
 */
#include <alloca.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

static double seconds;

struct books {
	double wall_ms, cpu_ms, queued_ms;
	long turns;
};

static struct books read_books(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	char line[100], *at = line;

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	strtod(at, &at);
	double queued_ms = strtod(at, &at) / 1e6;
	return (struct books){ wall_ms(), cpu_ms(), queued_ms, strtol(at, NULL, 10) };
}

FRAME void work(double ms)
{
	burn(ms);
}

FRAME void nap(double ms)
{
	long ns = (long)(ms * 1e6);

	CHECK(nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL) == 0);
}

FRAME void alternate(void)
{
	for (double end = wall_ms() + seconds * 1e3; wall_ms() < end; nap(7))
		work(3);
}

FRAME void rest(void)
{
	nap(seconds * 1e3);
	KEEP_FRAME();
}

FRAME void litter(int depth)
{
	if (depth > 0)
		litter(depth - 1);
	KEEP_FRAME();
}

/* It is found only by its frame pointer, and its locals are full of old return addresses. */
FRAME void with_frame_pointer(size_t size)
{
	char unwritten[2000];
	char *room = memset(alloca(size), 0, size);
	char byte;

	__asm__ volatile("" : : "r"(unwritten), "r"(room) : "memory");
	CHECK(read((int)size, &byte, 1) == 0);
}

static int line[2];

FRAME void block(void)
{
	litter(200);
	with_frame_pointer((size_t)line[0]);
	KEEP_FRAME();
}

static void *run_thread(void *argument)
{
	const struct scenario *thread = argument;

	prctl(PR_SET_NAME, thread->name, 0, 0, 0);
	struct books before = read_books();
	thread->run();
	struct books after = read_books();
	printf("%s %.1f %.1f %.1f %ld\n", thread->name, after.wall_ms - before.wall_ms,
	       after.cpu_ms - before.cpu_ms, after.queued_ms - before.queued_ms,
	       after.turns - before.turns);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct scenario threads[] = { { "alternate", alternate },
					     { "rest", rest },
					     { "block", block } };
	pthread_t ids[3];

	CHECK(argc == 2 && pipe(line) == 0);
	seconds = atof(argv[1]);
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&ids[i], NULL, run_thread, &threads[i]) == 0);
	for (int i = 0; i < 3; i++) {
		if (i == 2)
			close(line[1]);
		CHECK(pthread_join(ids[i], NULL) == 0);
	}
	return 0;
}
