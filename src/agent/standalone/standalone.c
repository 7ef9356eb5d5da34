/* The recording thread has a descriptor table of its own, so the program can neither close our
 * files nor inherit them. A second thread, which shares the program's table, only waits for it: it
 * can print a failure, and if the program's threads all end, exit() runs with their descriptors. */
#include "agent/standalone/standalone.h"
#include "sys/private_file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/libc.h"
#include "record/core/loop.h"
#include "record/core/targets.h"
#include "record/sources/itt/journals.h"
#include "sys/command_line.h"
#include "sys/procfs.h"

#define NAP_NS (100 * PI_MS)
#define FLUSH_NS (700 * PI_MS)
#define TIMEOUT_NS (10 * PI_SECOND)
#define MAX_FILES_A_PID 1000
#define UNSHARE_RANGE 2 /* CLOSE_RANGE_UNSHARE */

static struct {
	struct pi_journal *journal;
	char folder[PATH_MAX];
	_Atomic uint32_t wakeups, finishing, finished; /* the first and the last are futexes */
	_Atomic int wait_status;
	struct pi_err failure;
} own;

struct pi_journal *pi_itt_standalone_new(void)
{
	void *journal = mmap(NULL, sizeof(struct pi_journal), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (journal == MAP_FAILED)
		return NULL;
	madvise(journal, sizeof(struct pi_journal), MADV_DONTDUMP);
	madvise(journal, sizeof(struct pi_journal), MADV_WIPEONFORK);
	return journal;
}

static int take_own_descriptors(struct pi_err *err)
{
	struct rlimit limit = { 0 };

	if (pi_syscall(SYS_close_range, 0, UINT_MAX, UNSHARE_RANGE) == 0)
		return 0;
	if (unshare(CLONE_FILES) < 0)
		return pi_fail(err, errno, "unshare: %m; use `pinspect record -e itt`");
	getrlimit(RLIMIT_NOFILE, &limit);
	for (rlim_t fd = 0; fd < PI_MIN(limit.rlim_cur, 1u << 20); fd++)
		close((int)fd);
	return 0;
}

/* The name may be taken by an earlier process with our pid, or by this one before an exec. */
static int create_file(char path[PATH_MAX + 64], struct pi_err *err)
{
	for (int attempt = 1;; attempt++) {
		int length = sprintf(path, "%s/pinspect.%d", own.folder, getpid());
		sprintf(path + length, attempt > 1 ? ".%d.data" : ".data", attempt);
		int fd = pi_private_create(AT_FDCWD, path);
		if (fd >= 0)
			return fd;
		if (errno != EEXIST || attempt == MAX_FILES_A_PID)
			return pi_fail(err, errno, "%s: %m", path);
	}
}

/* After pthread_exit() in main, our threads alone would keep the process alive. */
static bool program_has_ended(void)
{
	char status[4096];

	if (pi_procfs_read(status, sizeof(status), "/proc/self/status") <= 0)
		return false;

	const char *state = pi_procfs_field(status, "State");
	const char *threads = pi_procfs_field(status, "Threads");
	return state && threads && state[strspn(state, " \t")] == 'Z' &&
	       strtol(threads, NULL, 10) <= 3;
}

static int step(void *recorder, bool is_readable PI_UNUSED, bool flushes, struct pi_err *err)
{
	if (own.finishing)
		return 1;
	return flushes ? pi_recorder_flush(recorder, err) ?: program_has_ended() : 0;
}

static int run_rounds(struct pi_recorder *recorder, struct pi_err *err)
{
	struct pi_loop loop = { FLUSH_NS, { -1, UINT64_MAX }, &own.wakeups, step, recorder };

	return pi_recorder_run(recorder, &loop, err)
		       ?: pi_recorder_finish(recorder, own.wait_status, 0, err);
}

static int record(int fd, struct pi_err *err)
{
	/* The outside engine listens for no agents. */
	struct pi_plan plan = { .count = 1, .engine = PI_ENGINE_OUTSIDE, .inside = true };
	struct pi_recorder *recorder;
	char command[PI_COMMAND_LINE_SIZE];

	pi_planned_event_named("itt", plan.events);
	int rc = pi_recorder_new(&plan, fd, &recorder, err);
	if (rc < 0)
		return rc;
	pi_command_line_of(0, PI_COMMANDS_MASKED, command);
	pi_recorder_begin(recorder, command, own.journal->opened.ns);

	struct pi_target *target = pi_target_of(pi_recorder_recording(recorder), getpid());
	rc = target && pi_journals_add(target, own.journal, PI_JOURNAL_OWN)
		     ? run_rounds(recorder, err)
		     : pi_fail(err, ENOMEM, "out of memory");
	pi_recorder_free(recorder);
	return rc;
}

static void *run_recorder(void *unused)
{
	char path[PATH_MAX + 64];

	pi_syscall(SYS_prctl, PR_SET_NAME, "pinspect-itt");
	int fd = take_own_descriptors(&own.failure) < 0 ? -1 : create_file(path, &own.failure);
	int rc = fd < 0 ? 0 : record(fd, &own.failure);
	if (rc < 0)
		pi_err_prefix(&own.failure, "%s", path);
	else if (fd >= 0)
		own.failure.msg[0] = '\0';
	pi_close(fd);
	return unused;
}

static void *supervise_recorder(void *unused)
{
	pthread_t thread;

	pi_syscall(SYS_prctl, PR_SET_NAME, "pinspect-wait");
	if (pi_libc()->pthread_create(&thread, NULL, run_recorder, NULL) == 0)
		pthread_join(thread, NULL);
	else
		pi_err_set(&own.failure, "cannot start a thread");
	own.journal->stopped = 1;
	if (own.failure.msg[0])
		dprintf(STDERR_FILENO, "pinspect: ITT recording stopped: %s\n", own.failure.msg);
	own.finished = 1;
	pi_syscall(SYS_futex, &own.finished, FUTEX_WAKE_PRIVATE, INT_MAX);
	return unused;
}

bool pi_itt_standalone_start(struct pi_journal *journal)
{
	const char *folder = secure_getenv("PINSPECT_ITT_DIR");
	sigset_t all, old;
	pthread_t thread;

	/* The folder is resolved now, since the program may chdir. Its children write there too. */
	folder = folder && *folder ? folder : ".";
	if (!own.folder[0] && !realpath(folder, own.folder))
		snprintf(own.folder, sizeof(own.folder), "%s", folder);
	own.journal = journal;
	own.wait_status = -1;
	sigfillset(&all);
	pi_libc()->pthread_sigmask(SIG_SETMASK, &all, &old);
	bool started = pi_libc()->pthread_create(&thread, NULL, supervise_recorder, NULL) == 0;
	pi_libc()->pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (started)
		pthread_detach(thread);
	else
		own.finished = 1;
	return started;
}

void pi_itt_standalone_wake(void)
{
	own.wakeups++;
	pi_syscall(SYS_futex, &own.wakeups, FUTEX_WAKE_PRIVATE, 1);
}

void pi_itt_standalone_finish(int exit_status)
{
	uint64_t deadline = pi_now() + TIMEOUT_NS;
	struct timespec nap = pi_timespec(NAP_NS);

	own.wait_status = exit_status << 8;
	own.finishing = 1;
	pi_itt_standalone_wake();
	while (!own.finished && pi_now() < deadline)
		pi_syscall(SYS_futex, &own.finished, FUTEX_WAIT_PRIVATE, 0, &nap);
}

void pi_itt_standalone_forget(void)
{
	own.finishing = own.finished = 0;
	own.failure.msg[0] = '\0';
}
