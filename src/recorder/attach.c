#include "recorder/attach.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "recorder/jvm_agent.h"

/* A thread that begins while we attach to its creator is found by the next listing. */
#define LISTINGS 3

/* With thousands of threads, the first ones would fill the rings before we reach the last. */
#define DRAIN_NS (20 * PI_MS)

#define FIRST_PID_NAMESPACE 0xEFFFFFFC

static bool is_readable(pid_t pid)
{
	char byte;
	struct iovec ours = { &byte, 1 }, nowhere = { NULL, 1 };

	return process_vm_readv(pid, &ours, 1, &nowhere, 1, 0) >= 0 || errno != EPERM;
}

/* Once the first thread has ended, the process can be read only through another. */
static pid_t live_thread(pid_t pid)
{
	pi_pid_list tids = { 0 };
	struct pi_task_status status;
	pid_t tid = pid;

	for (size_t i = 0; tid && (!pi_task_status(pid, tid, &status) || status.state == 'Z');
	     i++) {
		if (i == 0)
			pi_procfs_list(pid, &tids);
		tid = i < tids.count ? tids.items[i] : 0;
	}
	free(tids.items);
	return tid;
}

static int check_process(pid_t pid, struct pi_reach *reach, struct pi_err *err)
{
	char status[4096], path[32];
	PI_CLEANUP(free) char *line = NULL;
	size_t size = 0;
	bool jvm = false;

	if (pi_procfs_read(status, sizeof(status), "/proc/%d/status", pid) <= 0)
		return pi_fail(err, ESRCH, "there is no such process");
	long group = pi_procfs_innermost(status, "Tgid");
	if (group != pid)
		return pi_fail(err, ESRCH, "it is a thread of process %ld; name that instead",
			       group);
	if (pid == getpid())
		return pi_fail(err, ESRCH, "it is pinspect itself");
	pid_t tid = live_thread(pid);
	if (!tid)
		return pi_fail(err, ESRCH, "it has ended, and waits for its parent");

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	FILE *maps = fopen(path, "re");
	if (!maps)
		return pi_fail(
			err, EPERM,
			"it is another user's, or has privileges that we lack; run pinspect as "
			"its user or as root");
	while (!jvm && getline(&line, &size, maps) > 0)
		jvm = strstr(line, "/libjvm.so") != NULL;
	fclose(maps);
	reach->jvm &= jvm;
	reach->readable &= is_readable(tid);
	return 0;
}

static int open_processes(struct pi_attachment *attachment, struct pi_plan *plan,
			  struct pi_err *err)
{
	const pi_pid_list *pids = &attachment->targets->pids;
	struct pi_reach reach = { .readable = true, .jvm = true };
	struct pi_plan decided = *plan;

	if (!pi_vector_reserve(&attachment->ends, pids->count))
		return pi_fail(err, ENOMEM, "out of memory");
	/* The plan is decided anew with each, so that an error names the one that is at fault. */
	for (size_t i = 0; i < pids->count; i++) {
		pid_t pid = pids->items[i];
		attachment->ends.items[attachment->ends.count++] =
			(int)syscall(SYS_pidfd_open, pid, 0);
		decided = *plan;
		int rc = check_process(pid, &reach, err);
		if (rc == 0)
			rc = pi_plan_decide_attached(&decided, reach, err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot record process %d", pid);
	}
	*plan = decided;
	return 0;
}

static int open_scope(struct pi_attachment *attachment, struct pi_plan *plan, struct pi_err *err)
{
	int rc = pi_scope_open(&attachment->scope, attachment->targets->cgroup, err);

	if (rc < 0)
		return rc;
	plan->engine = PI_ENGINE_OUTSIDE;
	rc = pi_plan_decide_attached(plan, (struct pi_reach){ .readable = true }, err);
	if (rc < 0)
		return pi_wrap(err, rc, "cannot record all processes");
	attachment->by_cpu = pi_perf_may_watch_cpus(attachment->scope.cgroup);
	return 0;
}

int pi_attachment_open(struct pi_attachment *attachment, const struct pi_targets *targets,
		       struct pi_plan *plan, struct pi_err *err)
{
	*attachment = (struct pi_attachment){ .targets = targets, .scope.cgroup = -1 };
	return targets->pids.count ? open_processes(attachment, plan, err)
				   : open_scope(attachment, plan, err);
}

static int watch_new_threads(struct pi_recorder *recorder, pid_t pid, struct pi_map *watched,
			     struct pi_err *err)
{
	pi_pid_list tids = { 0 };
	int rc = 0;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count && rc == 0; i++) {
		struct pi_perf_target target = { .tid = tids.items[i], .cgroup = -1 };
		if (pi_map_find(watched, (uint64_t)target.tid))
			continue;
		rc = pi_recorder_watch(recorder, target, err);
		if (rc == 0 &&
		    !(pi_map_put(watched, (uint64_t)target.tid) && pi_subject_of(recorder, pid)))
			rc = pi_fail(err, ENOMEM, "out of memory");
		rc = rc == -ESRCH ? 0 : rc;
		if (pi_now() - recorder->round_ns > DRAIN_NS)
			pi_recorder_drain(recorder);
	}
	free(tids.items);
	return rc;
}

static int watch_process(struct pi_recorder *recorder, pid_t pid, struct pi_err *err)
{
	struct pi_map watched = { 0 };
	int rc = 0;

	for (size_t i = 0, before = SIZE_MAX; rc == 0 && i < LISTINGS && watched.count != before;
	     i++) {
		before = watched.count;
		rc = watch_new_threads(recorder, pid, &watched, err);
	}
	pi_map_clear(&watched);
	return rc;
}

static int start_process(struct pi_recorder *recorder, pid_t pid, struct pi_err *err)
{
	struct pi_subject *subject = pi_subject_of(recorder, pid);

	if (!subject)
		return pi_fail(err, ENOMEM, "out of memory");
	subject->process->memory.pid = live_thread(pid) ?: pid;

	int rc = 0;
	if (pi_plan_uses_agent(&recorder->plan))
		rc = pi_jvm_agent_start(recorder, subject, is_readable(pid), err);
	if (rc == 0 && recorder->plan.engine == PI_ENGINE_OUTSIDE)
		rc = watch_process(recorder, pid, err);
	/* Now, since nothing can be read once it has ended. */
	pi_subject_process(recorder, subject);
	return rc;
}

/* The time that all CPUs have worked since the machine started. */
static uint64_t machine_busy_ns(void)
{
	static const bool is_work[] = { true, true, true, false, false, true, true };
	char text[256], *at = text + strlen("cpu");
	uint64_t ticks = 0;

	if (pi_procfs_read(text, sizeof(text), "/proc/stat") < at - text)
		return 0;
	for (size_t i = 0; i < PI_COUNT(is_work); i++)
		ticks += strtoull(at, &at, 10) * is_work[i];
	return ticks * (PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static int take_in_scope(struct pi_attachment *attachment, struct pi_recorder *recorder,
			 struct pi_err *err)
{
	pi_pid_list pids = { 0 };
	int rc = 0;

	pi_scope_list(&attachment->scope, &pids);
	for (size_t i = 0; i < pids.count && rc == 0; i++) {
		pid_t pid = pids.items[i];
		/* A child of a watched process has events already, of which we may not have heard.
		 */
		if (!attachment->by_cpu && !pi_map_find(&recorder->subjects, (uint64_t)pid) &&
		    pi_map_find(&recorder->subjects, (uint64_t)pi_task_parent(pid)))
			pi_recorder_drain(recorder);
		if (pi_map_find(&recorder->subjects, (uint64_t)pid))
			continue;
		if (attachment->by_cpu)
			pi_subject_of(recorder, pid);
		else if (pid != recorder->own_pid)
			rc = watch_process(recorder, pid, err);
		rc = rc == -EACCES || rc == -EPERM ? 0 : rc;
	}
	free(pids.items);
	return rc;
}

static bool sees_whole_machine(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) == 0 &&
	       namespace.st_ino == FIRST_PID_NAMESPACE;
}

static int start_scope(struct pi_attachment *attachment, struct pi_recorder *recorder,
		       struct pi_err *err)
{
	struct pi_perf_target all = { .tid = -1, .cgroup = attachment->scope.cgroup };

	attachment->first_busy_ns = machine_busy_ns();
	int rc = attachment->by_cpu ? pi_recorder_watch(recorder, all, err) : 0;
	if (!attachment->by_cpu)
		pi_recorder_note(
			recorder, 0,
			"Whole CPUs may not be watched, so only this user's processes were "
			"recorded, "
			"and those that others started for it from up to a second late; `pinspect "
			"doctor` shows what is permitted.");
	else if (attachment->scope.cgroup < 0 && !sees_whole_machine())
		pi_recorder_note(recorder, 0,
				 "A PID namespace has no count of its CPU time, so the kernel's "
				 "lacks the last "
				 "second of each process that ended, and the gap can be negative; "
				 "--cgroup has all.");
	return rc < 0 ? rc : take_in_scope(attachment, recorder, err);
}

static size_t count_threads(const pi_pid_list *pids)
{
	pi_pid_list tids = { 0 };

	for (size_t i = 0; i < pids->count; i++)
		pi_procfs_list(pids->items[i], &tids);
	free(tids.items);
	return tids.count;
}

int pi_attachment_start(struct pi_attachment *attachment, struct pi_recorder *recorder,
			struct pi_err *err)
{
	const pi_pid_list *pids = &attachment->targets->pids;

	recorder->watch.expected_threads = count_threads(pids);
	for (size_t i = 0; i < pids->count; i++) {
		int rc = pi_calls_attach(&recorder->calls, pids->items[i], err)
				 ?: start_process(recorder, pids->items[i], err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot record process %d", pids->items[i]);
	}
	return pids->count ? 0 : start_scope(attachment, recorder, err);
}

void pi_attachment_refresh(struct pi_attachment *attachment, struct pi_recorder *recorder)
{
	struct pi_err err;

	/* On the CPUs, a process shows up when it runs. Only the roster wants one that does not. */
	if (attachment->targets->pids.count ||
	    (attachment->by_cpu && !pi_roster_is_kept(&recorder->roster)))
		return;
	if (take_in_scope(attachment, recorder, &err) < 0)
		pi_recorder_note(recorder, PI_PASSING, "A new process was not recorded: %s.",
				 err.msg);
}

bool pi_attachment_has_ended(const struct pi_attachment *attachment)
{
	for (size_t i = 0; i < attachment->ends.count; i++) {
		struct pollfd end = { attachment->ends.items[i], POLLIN, 0 };
		if (end.fd >= 0 ? poll(&end, 1, 0) <= 0
				: live_thread(attachment->targets->pids.items[i]) != 0)
			return false;
	}
	return attachment->ends.count > 0;
}

uint64_t pi_attachment_cpu_ns(const struct pi_attachment *attachment,
			      const struct pi_recorder *recorder)
{
	const struct pi_plan *plan = &recorder->plan;

	/* There, the events count idle time too. */
	if (attachment->by_cpu && attachment->scope.cgroup < 0)
		return sees_whole_machine() ? machine_busy_ns() - attachment->first_busy_ns : 0;
	for (size_t i = 0; i < plan->count && recorder->watch.samples; i++)
		if (plan->events[i].by_kernel && plan->events[i].event == PI_CPU_TIME)
			return pi_perf_rings_total(recorder->watch.samples, (uint16_t)i);
	return 0;
}

void pi_attachment_close(struct pi_attachment *attachment)
{
	if (!attachment->targets)
		return;
	for (size_t i = 0; i < attachment->ends.count; i++)
		pi_close(attachment->ends.items[i]);
	free(attachment->ends.items);
	pi_scope_close(&attachment->scope);
}
