/* Works in before(), starts or becomes another process, and works in child() or after(). */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static char *child_command[] = { "/proc/self/exe", "child", NULL };

FRAME void before(void)
{
	print_truth("before", burn(200));
	fflush(stdout);
}

FRAME void child(void)
{
	print_truth("child", burn(201));
}

FRAME void after(void)
{
	print_truth("after", burn(202));
}

static void await(pid_t pid)
{
	int status;
	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static void by_fork(void)
{
	before();
	pid_t pid = fork();
	if (pid == 0) {
		child();
		exit(0);
	}
	await(pid);
	after();
}

static void by_vfork(void)
{
	before();
	pid_t pid = vfork();
	if (pid == 0) {
		execv(child_command[0], child_command);
		_exit(1);
	}
	await(pid);
	after();
}

static void by_posix_spawn(void)
{
	before();
	pid_t pid;
	CHECK(posix_spawn(&pid, child_command[0], NULL, NULL, child_command, environ) == 0);
	await(pid);
	after();
}

static void by_exec(void)
{
	before();
	CHECK(execv(child_command[0], child_command) == 0);
}

static void by_failed_exec(void)
{
	before();
	CHECK(execv("/no/such/program", child_command) < 0 && errno == ENOENT);
	after();
}

/* A signal restarts fork(), so one that takes longer than the interval might never end. */
static void by_slow_fork(void)
{
	size_t size = 256 << 20;
	volatile char *memory = malloc(size);
	CHECK(memory);
	for (size_t i = 0; i < size; i += 4096)
		memory[i] = 1;
	by_fork();
}

/* As daemons do. Nobody else may write to the file that takes over the numbers. */
static void closing_descriptors(void)
{
	before();
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	FILE *file = tmpfile();
	CHECK(file && fileno(file) == 3);
	for (int fd = 4; fd < 256; fd++)
		CHECK(dup(3) == fd);
	after();
	CHECK(lseek(3, 0, SEEK_END) == 0);
	for (int fd = 4; fd < 256; fd++)
		CHECK(close(fd) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "child", child },
		{ "fork", by_fork },
		{ "vfork", by_vfork },
		{ "posix_spawn", by_posix_spawn },
		{ "exec", by_exec },
		{ "failed-exec", by_failed_exec },
		{ "slow-fork", by_slow_fork },
		{ "close-all", closing_descriptors },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
