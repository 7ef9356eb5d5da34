/* Writes hooks with -lperfutil, and does known things between them. */
#include <fcntl.h>
#include <perfutil.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

#define MAJOR 200

#define PAGES 300
#define SLEEPS 20
#define CALLS 500
#define BURST 15000

enum minor {
	BEFORE_FIRST = 1,
	BEFORE_SECOND,
	BEFORE_FAULTS,
	BEFORE_SLEEPS,
	BEFORE_CALLS,
	DONE,
};

static void hook(enum minor minor)
{
	CHECK(TraceHook(MAJOR, (int)minor, 0) == PERFUTIL_SUCCESS);
}

FRAME void first(void)
{
	print_truth("first", burn(100));
}

FRAME void second(void)
{
	print_truth("second", burn(200));
}

FRAME void touch_pages(void)
{
	size_t page = (size_t)getpagesize();
	volatile char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE | PROT_EXEC,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
	printf("pages %lu %zu %d\n", (unsigned long)memory, page, getpid());
}

static void work(void)
{
	hook(BEFORE_FIRST);
	first();
	hook(BEFORE_SECOND);
	second();
	hook(BEFORE_FAULTS);
	touch_pages();
	hook(BEFORE_SLEEPS);
	for (int i = 0; i < SLEEPS; i++)
		usleep(1000);
	hook(BEFORE_CALLS);
	for (int i = 0; i < CALLS; i++)
		CHECK(syscall(SYS_getsid, 0) >= 0 && syscall(SYS_fchdir, -1) < 0);
	hook(DONE);
}

static void *write_named(void *name)
{
	pthread_setname_np(pthread_self(), name);
	CHECK(TraceHookBuf(MAJOR + 1, 7, 4, "\0\1\xfe\xff") == PERFUTIL_SUCCESS);
	return NULL;
}

static void few(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		CHECK(TraceHook(MAJOR, -1, i) == PERFUTIL_SUCCESS);
	CHECK(pthread_create(&thread, NULL, write_named, "a\033[2Jb") == 0);
	pthread_join(thread, NULL);
}

static void try_hook(void)
{
	puts(PerfUtilErrorText(TraceHook(MAJOR, 1, 1)));
}

static void in_control(void)
{
	CHECK(TraceInit(0) == 0 && TraceEnable(MAJOR) == 0 && TraceHook(MAJOR, 1, 0) == 0);
	CHECK(TraceOn() == 0 && TraceHook(MAJOR, 2, 0) == 0 && TraceHook(MAJOR + 1, 3, 0) == 0);
	CHECK(TraceOff() == 0 && TraceTerminate() == 0);
}

static void spin(void)
{
	burn(30);
}

/* These three go on until the input ends. */
static void idle(void)
{
	printf("ready %d\n", getpid());
	CHECK(fflush(stdout) == 0 && getchar() == EOF);
}

static void repeat(void)
{
	printf("ready %d\n", getpid());
	CHECK(fflush(stdout) == 0);
	for (int i = 0; poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 1) == 0; i++)
		TraceHook(MAJOR, 1, i);
}

static void calls(void)
{
	char byte;

	printf("ready %d\n", getpid());
	CHECK(fflush(stdout) == 0 && fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
	while (read(STDIN_FILENO, &byte, 1) != 0)
		compute(1000 + rand() % 1000);
}

/* Their results do not compress. */
static void burst(void)
{
	int fd = memfd_create("burst", 0);

	for (int i = 0; i < BURST; i++)
		CHECK(lseek(fd, (off_t)rand() * rand(), SEEK_SET) >= 0);
	printf("%d\n", BURST);
}

static void replace(void)
{
	CHECK(TraceHook(200, 0, 0) == PERFUTIL_SUCCESS);
	execl("/proc/self/exe", "successor", "few", NULL);
	CHECK(!"exec");
}

int main(int argc, char **argv)
{
	static const struct scenario list[] = {
		{ "work", work },
		{ "few", few },
		{ "try", try_hook },
		{ "control", in_control },
		{ "spin", spin },
		{ "idle", idle },
		{ "repeat", repeat },
		{ "calls", calls },
		{ "replace", replace },
		{ "burst", burst },
		{ 0 },
	};

	return run_scenario(list, argc, argv);
}
