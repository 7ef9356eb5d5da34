/* work.h: what the programs under test share: using CPU time, measuring it, and checking. */
#ifndef WORK_H
#define WORK_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A function that keeps its own frame and name. */
#define FRAME __attribute__((noinline))

#define CHECK(condition)                                                                     \
	do {                                                                                 \
		if (!(condition)) {                                                          \
			fprintf(stderr, "%s:%d: %s (%m)\n", __FILE__, __LINE__, #condition); \
			exit(1);                                                             \
		}                                                                            \
	} while (0)

static inline double cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline double wall_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* About 2 ns a step, in the caller's frame. */
__attribute__((always_inline)) static inline void compute(int steps)
{
	uint64_t x = 1;
	for (int i = 0; i < steps; i++) {
		x = (x ^ x >> 29) * 0x9E3779B97F4A7C15u;
		__asm__ volatile("" : "+r"(x));
	}
}

/* What burn() has left out since the last truth. A timer on the thread's clock does count it. */
static double stalled_ms;

/*
 * Uses at least `ms` of CPU time in the caller's frame, and says for how much of it the thread ran.
 * A hypervisor can stop a CPU without telling the kernel. The thread's clock then jumps over time
 * in which no instruction ran and no timer could fire.
 */
__attribute__((always_inline)) static inline double burn(double ms)
{
	double start = cpu_ms(), used = 0, stalled = 0, shortest = 1e9;
	do {
		compute(50000);
		double step = cpu_ms() - start - used;
		if (step > 5 && step > 20 * shortest)
			stalled += step - shortest;
		shortest = step > 0 && step < shortest ? step : shortest;
		used += step;
	} while (used < ms);
	stalled_ms += stalled;
	return used - stalled;
}

/* After a call, keeps it from becoming a jump that leaves no frame. */
#define KEEP_FRAME() __asm__ volatile("")

static inline void print_truth(const char *frame, double ms)
{
	printf("truth cpu_ms:%s %.0f+%.0f\n", frame, ms, stalled_ms);
	stalled_ms = 0;
}

struct scenario {
	const char *name;
	void (*run)(void);
};

/* Runs the scenario that argv[1] names. The list ends with an empty entry. */
static inline int run_scenario(const struct scenario *list, int argc, char **argv)
{
	while (list->name && (argc < 2 || strcmp(list->name, argv[1]) != 0))
		list++;
	CHECK(list->name);
	list->run();
	return 0;
}

#endif
