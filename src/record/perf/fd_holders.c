#include "record/perf/fd_holders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static _Noreturn void keep(const bool *kept, int end, int tether)
{
	char nothing;

	for (int fd = 0; fd < end; fd++)
		if (!kept[fd])
			close(fd);
	closefrom(end);
	prctl(PR_SET_NAME, "pinspect-keep", 0, 0, 0);
	while (read(tether, &nothing, 1) < 0 && errno == EINTR)
		;
	_exit(0);
}

int pi_fd_holders_add(struct pi_fd_holders *fd_holders, const pi_fd_list *fds)
{
	if (!fd_holders->tethered && pipe2(fd_holders->tether, O_CLOEXEC) < 0)
		return -errno;
	fd_holders->tethered = true;

	int tether = fd_holders->tether[0], end = tether + 1;
	for (size_t i = 0; i < fds->count; i++)
		end = PI_MAX(end, fds->items[i] + 1);
	PI_CLEANUP(free) bool *kept = calloc((size_t)end, sizeof(*kept));
	if (!kept || !pi_vector_reserve(&fd_holders->pids, fd_holders->pids.count + 1))
		return -ENOMEM;
	kept[tether] = true;
	for (size_t i = 0; i < fds->count; i++)
		kept[fds->items[i]] = true;

	pid_t pid = fork();
	if (pid == 0)
		keep(kept, end, tether);
	if (pid < 0)
		return -errno;
	fd_holders->pids.items[fd_holders->pids.count++] = pid;
	return 0;
}

bool pi_fd_holders_have(const struct pi_fd_holders *fd_holders, pid_t pid)
{
	for (size_t i = 0; i < fd_holders->pids.count; i++)
		if (fd_holders->pids.items[i] == pid)
			return true;
	return false;
}

void pi_fd_holders_dismiss(struct pi_fd_holders *fd_holders)
{
	for (size_t i = 0; fd_holders->tethered && i < PI_COUNT(fd_holders->tether); i++)
		close(fd_holders->tether[i]);
	for (size_t i = 0; i < fd_holders->pids.count; i++)
		waitpid(fd_holders->pids.items[i], NULL, 0);
	free(fd_holders->pids.items);
	*fd_holders = (struct pi_fd_holders){ 0 };
}
