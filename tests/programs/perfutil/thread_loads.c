/*
 * thread_loads [wait]: named threads, a child and 200 brief threads that print their own CPU time.
 * With "wait" it has a past, begins when its input ends, and its threads linger for a look.
 */
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

static bool lingers;

static void *work(void *name)
{
	bool is_large = strcmp(name, "large") == 0;
	size_t size = (is_large ? 100 : 3000) * (size_t)getpagesize();
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_NAME, name);
	madvise(memory, size, MADV_NOHUGEPAGE);
	memset(memory, 1, size);
	burn(is_large ? 200 : 60);
	print_truth(name, cpu_ms());
	fflush(stdout);
	if (lingers)
		usleep(300000);
	return NULL;
}

static void *be_brief(void *unused)
{
	prctl(PR_SET_NAME, "brief");
	burn(0.1);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t large, small, brief;

	lingers = argc > 1 && strcmp(argv[1], "wait") == 0;
	if (lingers) {
		burn(150);
		printf("ready %d\n", getpid());
		fflush(stdout);
		while (getchar() != EOF)
			;
	}
	if (fork() == 0) {
		work("child");
		_exit(0);
	}
	CHECK(pthread_create(&large, NULL, work, "large") == 0);
	CHECK(pthread_create(&small, NULL, work, "sm) \033[1mall") == 0);
	for (int i = 0; i < 200; i++)
		CHECK(pthread_create(&brief, NULL, be_brief, NULL) == 0 &&
		      pthread_join(brief, NULL) == 0);
	pthread_join(large, NULL);
	pthread_join(small, NULL);
	wait(NULL);
}
