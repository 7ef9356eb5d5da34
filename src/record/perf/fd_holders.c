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

int pi_keepers_add(struct pi_keepers *keepers, const pi_fd_list *fds)
{
	if (!keepers->tethered && pipe2(keepers->tether, O_CLOEXEC) < 0)
		return -errno;
	keepers->tethered = true;

	int tether = keepers->tether[0], end = tether + 1;
	for (size_t i = 0; i < fds->count; i++)
		end = PI_MAX(end, fds->items[i] + 1);
	PI_CLEANUP(free) bool *kept = calloc((size_t)end, sizeof(*kept));
	if (!kept || !pi_vector_reserve(&keepers->pids, keepers->pids.count + 1))
		return -ENOMEM;
	kept[tether] = true;
	for (size_t i = 0; i < fds->count; i++)
		kept[fds->items[i]] = true;

	pid_t pid = fork();
	if (pid == 0)
		keep(kept, end, tether);
	if (pid < 0)
		return -errno;
	keepers->pids.items[keepers->pids.count++] = pid;
	return 0;
}

bool pi_keepers_have(const struct pi_keepers *keepers, pid_t pid)
{
	for (size_t i = 0; i < keepers->pids.count; i++)
		if (keepers->pids.items[i] == pid)
			return true;
	return false;
}

void pi_keepers_dismiss(struct pi_keepers *keepers)
{
	for (size_t i = 0; keepers->tethered && i < PI_COUNT(keepers->tether); i++)
		close(keepers->tether[i]);
	for (size_t i = 0; i < keepers->pids.count; i++)
		waitpid(keepers->pids.items[i], NULL, 0);
	free(keepers->pids.items);
	*keepers = (struct pi_keepers){ 0 };
}
