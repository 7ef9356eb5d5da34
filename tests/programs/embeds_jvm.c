/*
 * embeds_jvm LIBJVM OPTION...: creates a JVM on a second thread and prints "ready PID". Until its
 * input ends, the first thread works and waits by turns, and fails if a wait is cut short or its
 * own SIGURG goes astray. On SIGUSR1 it sets its handler for SIGURG again.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "work.h"

/* As in jni.h. */
struct option {
	char *text;
	void *extra;
};

struct arguments {
	int version, count;
	struct option *options;
	unsigned char ignore_unknown;
};

static volatile sig_atomic_t own_signals;

static void count_signal(int number __attribute__((unused)), siginfo_t *info,
			 void *context __attribute__((unused)))
{
	own_signals += info->si_code == SI_TKILL;
}

static void handle_urgent(void)
{
	struct sigaction action = { .sa_sigaction = count_signal, .sa_flags = SA_SIGINFO };

	CHECK(sigaction(SIGURG, &action, NULL) == 0);
}

static void *host_jvm(void *words)
{
	char **argv = words;
	struct option options[8] = { 0 };
	struct arguments arguments = { 0x10008, 0, options, 0 };
	void *libjvm = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), *vm, *environment;

	CHECK(libjvm);
	for (; argv[2 + arguments.count] && arguments.count < 8; arguments.count++)
		options[arguments.count].text = argv[2 + arguments.count];
	int (*create)(void **, void **, void *) = dlsym(libjvm, "JNI_CreateJavaVM");
	CHECK(create && create(&vm, &environment, &arguments) == 0);
	printf("ready %d\n", getpid());
	fflush(stdout);
	for (;;)
		pause();
}

static FRAME void keep_busy(void)
{
	burn(1);
}

static int listen_in_vain(void)
{
	struct sockaddr unnamed = { .sa_family = AF_UNIX };
	struct timeval timeout = { .tv_usec = 1000 };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	CHECK(bind(fd, &unnamed, sizeof(sa_family_t)) == 0 && listen(fd, 1) == 0);
	CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
	return fd;
}

int main(int argc, char **argv)
{
	int listener = listen_in_vain(), readable;
	pthread_t host;
	sigset_t request;

	sigemptyset(&request);
	sigaddset(&request, SIGUSR1);
	sigprocmask(SIG_BLOCK, &request, NULL);
	handle_urgent();
	CHECK(argc > 1 && pthread_create(&host, NULL, host_jvm, argv) == 0);
	do {
		keep_busy();
		CHECK(nanosleep(&(struct timespec){ .tv_nsec = 300000 }, NULL) == 0);
		keep_busy();
		CHECK(accept(listener, NULL, NULL) < 0 && errno == EAGAIN);
		keep_busy();
		CHECK((readable = poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 1)) >= 0);

		own_signals = 0;
		CHECK(raise(SIGURG) == 0 && own_signals == 1);
		if (sigtimedwait(&request, NULL, &(struct timespec){ 0 }) == SIGUSR1)
			handle_urgent();
	} while (!readable);
	puts("done");
}
