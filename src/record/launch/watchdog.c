#include "record/launch/watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

static _Noreturn void watch(int line, void (*act)(void *), void *context)
{
	char goodbye;

	/* The watchdog must not keep the recording's lock, the perf events or the program's pipes
	 * alive. */
	dup2(line, STDIN_FILENO);
	close(STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	prctl(PR_SET_NAME, "pinspect-watch", 0, 0, 0);
	if (read(STDIN_FILENO, &goodbye, 1) == 0)
		act(context);
	_exit(0);
}

struct pi_watchdog pi_watchdog_start(void (*act)(void *), void *context)
{
	int line[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) < 0)
		return (struct pi_watchdog){ 0 };
	pid_t pid = fork();
	if (pid == 0)
		watch(line[1], act, context);
	close(line[1]);
	if (pid < 0)
		close(line[0]);
	return (struct pi_watchdog){ PI_MAX(pid, 0), line[0] };
}

void pi_watchdog_dismiss(struct pi_watchdog *watchdog)
{
	if (watchdog->pid == 0)
		return;
	send(watchdog->line, "", 1, MSG_NOSIGNAL);
	close(watchdog->line);
	waitpid(watchdog->pid, NULL, 0);
	watchdog->pid = 0;
}
