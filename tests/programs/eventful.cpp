// Exceptions, threads, signals and children, with output that depends on all of them working.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <stdexcept>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define SEPARATE extern "C" __attribute__((noinline))

static volatile sig_atomic_t handled;
static sigjmp_buf way_out;

SEPARATE void on_signal(int number)
{
	handled = handled + 1;
	if (number == SIGUSR2)
		siglongjmp(way_out, 1);
}

SEPARATE int thrower(int depth)
{
	std::vector<int> to_destroy(4);
	if (depth == 0)
		throw std::runtime_error("thrown");
	return thrower(depth - 1) + to_destroy[0];
}

SEPARATE int after_catch(int value)
{
	__asm__ volatile("");
	return value + 1;
}

// The same instructions in every run.
SEPARATE int scenario()
{
	volatile int result = 0;
	try {
		result = thrower(2);
	} catch (const std::exception &error) {
		result = after_catch((int)strlen(error.what()));
	}
	if (raise(SIGUSR1) != 0 || (sigsetjmp(way_out, 1) == 0 && raise(SIGUSR2) == 0))
		abort();
	return after_catch(result) + handled;
}

SEPARATE double work(long rounds)
{
	double sum = 0;
	for (long i = 0; i < rounds; i++)
		sum += after_catch((int)(i % 7)) * 0.5;
	return sum;
}

static std::atomic<int> queued, out_of_order;

static void on_queued(int, siginfo_t *info, void *)
{
	out_of_order += info->si_value.sival_int != queued++;
}

// Signals land anywhere: timers on a signal stack, and queued ones that must keep their order.
static void storm(long rounds)
{
	static char room[1 << 17];
	const int count = 2000;
	stack_t stack = { room, 0, sizeof(room) };
	struct sigaction action = {};
	itimerval often = { { 0, 300 }, { 0, 300 } }, never = {};

	sigaltstack(&stack, nullptr);
	action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
	action.sa_sigaction = on_queued;
	sigaction(SIGRTMIN, &action, nullptr);
	action.sa_flags = SA_ONSTACK | SA_RESTART;
	action.sa_handler = on_signal;
	sigaction(SIGALRM, &action, nullptr);
	setitimer(ITIMER_REAL, &often, nullptr);
	std::thread sender([target = pthread_self()] {
		for (int i = 0; i < count; i++)
			while (pthread_sigqueue(target, SIGRTMIN, { i }) == EAGAIN)
				sched_yield();
	});
	double sum = work(rounds);
	while (queued < count)
		sum = std::max(sum, work(100));
	sender.join();
	setitimer(ITIMER_REAL, &never, nullptr);
	printf("%.1f, %d out of order\n", sum, out_of_order.load());
}

static int status_of(pid_t pid)
{
	int status = -1;
	waitpid(pid, &status, 0);
	return WEXITSTATUS(status);
}

static void children(long rounds)
{
	pid_t forked = fork(), spawned;
	if (forked == 0)
		_exit(work(rounds) > 0 ? 3 : 4);

	char shell[] = "sh", option[] = "-c", script[] = "exit 5";
	char *arguments[] = { shell, option, script, nullptr };
	posix_spawnp(&spawned, shell, nullptr, nullptr, arguments, environ);
	printf("%d\n", status_of(forked));
	printf("%d\n", status_of(spawned));
}

// Makes no system call until the file's first byte changes, and then one that EINTR can fail.
static int poll_when_told(const char *path)
{
	auto *flag = (volatile char *)mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED,
					   open(path, O_RDWR), 0);
	epoll_event event = { EPOLLIN, {} };
	int poller = epoll_create1(0);

	epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	for (*flag = 'w'; *flag == 'w';)
		continue;
	return epoll_wait(poller, &event, 1, -1) == 1 ? 0 : errno;
}

int main(int argc, char **argv)
{
	const char *part = argc > 1 ? argv[1] : "";
	long rounds = argc > 2 ? strtol(argv[2], nullptr, 10) : 100;

	if (signal(SIGUSR1, on_signal) == SIG_ERR || signal(SIGUSR2, on_signal) == SIG_ERR)
		return 1;
	if (strcmp(part, "poll") == 0)
		return poll_when_told(argv[2]);

	const rlimit none = {};
	if (strcmp(part, "no_files") == 0)
		setrlimit(RLIMIT_NOFILE, &none);
	if (strcmp(part, "storm") == 0) {
		storm(rounds);
	} else if (strcmp(part, "children") == 0) {
		children(rounds);
	} else {
		double sums[3];
		std::vector<std::thread> threads;
		for (double &sum : sums)
			threads.emplace_back([&sum, rounds] { sum = work(rounds); });
		for (std::thread &thread : threads)
			thread.join();
		printf("%.1f %d\n", sums[0] + sums[1] + sums[2], scenario());
	}
}
