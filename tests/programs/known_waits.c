/*
 * known_waits SECONDS STEP...: repeats the steps, and prints the time of each by the program's
 * clock. A step is KIND:MICROSECONDS:TIMES, and each has a function of its own: step_0, step_1 and
 * so on.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

struct step {
	char kind[16];
	long microseconds, times;
	double ms;
};

static int file, requests[2], answers[2];

static void *answer(void *unused)
{
	prctl(PR_SET_NAME, "partner", 0, 0, 0);
	for (long microseconds; read(requests[0], &microseconds, sizeof(microseconds)) > 0;) {
		compute((int)microseconds * 500);
		CHECK(write(answers[1], "", 1) == 1);
	}
	return unused;
}

__attribute__((always_inline)) static inline void take(const struct step *step)
{
	struct timespec time = { step->microseconds / 1000000,
				 step->microseconds % 1000000 * 1000 };
	char byte = 0;
	int word = 0;

	if (strcmp(step->kind, "sleep") == 0) {
		CHECK(nanosleep(&time, NULL) == 0);
	} else if (strcmp(step->kind, "futex") == 0) {
		CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &time) < 0 &&
		      errno == ETIMEDOUT);
	} else if (strcmp(step->kind, "pipe") == 0) {
		CHECK(write(requests[1], &step->microseconds, sizeof(long)) == sizeof(long));
		CHECK(read(answers[0], &byte, 1) == 1);
	} else if (strcmp(step->kind, "fsync") == 0) {
		CHECK(pwrite(file, &byte, 1, 0) == 1 && fsync(file) == 0);
	} else {
		CHECK(strcmp(step->kind, "compute") == 0);
		compute((int)step->microseconds * 500);
	}
}

#define DEFINE_STEP(number)                               \
	FRAME void step_##number(const struct step *step) \
	{                                                 \
		for (long i = 0; i < step->times; i++)    \
			take(step);                       \
		__asm__ volatile("" : : "i"(number));     \
	}

DEFINE_STEP(0)
DEFINE_STEP(1)
DEFINE_STEP(2)
DEFINE_STEP(3)

int main(int argc, char **argv)
{
	static void (*const functions[])(const struct step *) = { step_0, step_1, step_2, step_3 };
	struct step steps[4] = { 0 };
	int count = argc - 2;
	pthread_t partner;

	CHECK(count > 0 && count <= 4 && pipe(requests) == 0 && pipe(answers) == 0);
	for (int i = 0; i < count; i++) {
		char *rest = argv[2 + i];
		snprintf(steps[i].kind, sizeof(steps[i].kind), "%s", strsep(&rest, ":"));
		CHECK(rest);
		steps[i].microseconds = strtol(rest, &rest, 10);
		steps[i].times = *rest ? strtol(rest + 1, NULL, 10) : 1;
	}
	CHECK((file = open(".", O_TMPFILE | O_WRONLY, 0600)) >= 0);
	CHECK(pthread_create(&partner, NULL, answer, NULL) == 0);
	for (double now = wall_ms(), end = now + 1e3 * strtod(argv[1], NULL); now < end;) {
		for (int i = 0; i < count; i++) {
			functions[i](&steps[i]);
			double then = now;
			now = wall_ms();
			steps[i].ms += now - then;
		}
	}
	for (int i = 0; i < count; i++)
		printf("truth wall_ms:step_%d %.0f\n", i, steps[i].ms);
	return 0;
}
