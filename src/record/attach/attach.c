#include "record/attach/attach.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "record/attach/jvm_agent.h"

/* A thread or process that begins while we attach to its creator is found by the next listing. */
#define LISTINGS 3

/* With thousands of threads, the first ones would fill the rings before we reach the last. */
#define DRAIN_NS (20 * PI_MS)

/* Each event takes over a kilobyte of the kernel's memory, and time to open. */
#define MANY_EVENTS (1 << 15)
#define TOO_MANY_EVENTS (1 << 18)

#define FIRST_PID_NAMESPACE 0xEFFFFFFC

static int find_tree(struct pi_attachment *attachment, struct pi_err *err)
{
	const pi_pid_list *pids = &attachment->targets->pids;

	if (!pi_vector_reserve(&attachment->ends, pids->count))
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 0; i < pids->count; i++) {
		pid_t pid = pids->items[i];
		attachment->ends.items[attachment->ends.count++] =
			(int)syscall(SYS_pidfd_open, pid, 0);
		int rc = pi_process_tree_add_named(&attachment->tree, pid, err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot record process %d", pid);
	}
	return pi_process_tree_add_descendants(&attachment->tree, err);
}

/* The plan is decided anew with each process, so that an error names the one at fault. */
static int decide(const struct pi_process_tree *tree, const struct pi_plan *asked, bool crowded,
		  struct pi_plan *plan, struct pi_err *err)
{
	struct pi_capabilities capabilities = { .readable = true, .jvm = true, .crowded = crowded };

	for (size_t i = 0; i < tree->members.count; i++) {
		const struct pi_tree_process *member = &tree->members.items[i];
		if (!member->named && (!member->is_jvm || member->readable))
			continue;
		capabilities.jvm &= member->has_jvm;
		capabilities.readable &= member->readable;
		*plan = *asked;
		int rc = pi_plan_decide_attached(plan, capabilities, err);
		if (rc < 0)
			return pi_wrap(err, rc, "cannot record process %d", member->pid);
	}
	return 0;
}

/* Opens the scope, if the tree has a cgroup to itself and we may open CPU events on that cgroup. */
static bool has_own_cgroup(struct pi_attachment *attachment)
{
	struct pi_scope *scope = &attachment->scope;
	pi_pid_list pids = { 0 };

	if (pi_scope_open_around(scope, attachment->targets->pids.items[0]) &&
	    pi_perf_may_watch_cpus(scope->cgroup))
		pi_scope_list(scope, &pids);

	bool alone = pi_process_tree_is(&attachment->tree, &pids);
	if (!alone)
		pi_scope_close(scope);
	free(pids.items);
	return alone;
}

static int open_processes(struct pi_attachment *attachment, struct pi_plan *plan,
			  struct pi_err *err)
{
	const struct pi_plan asked = *plan;
	int rc = find_tree(attachment, err) ?: decide(&attachment->tree, &asked, false, plan, err);

	if (rc < 0 || plan->engine != PI_ENGINE_OUTSIDE)
		return rc;

	size_t threads = pi_process_tree_threads(&attachment->tree);
	size_t events = threads * pi_event_set_events_a_thread(plan);
	attachment->by_cpu = events > PI_MIN(pi_event_set_descriptor_room(), MANY_EVENTS) &&
			     has_own_cgroup(attachment);
	if (attachment->by_cpu)
		return 0;
	attachment->threads = threads;
	return events > TOO_MANY_EVENTS ? decide(&attachment->tree, &asked, true, plan, err) : 0;
}

static int open_scope(struct pi_attachment *attachment, struct pi_plan *plan, struct pi_err *err)
{
	int rc = pi_scope_open(&attachment->scope, attachment->targets->cgroup, err);

	if (rc < 0)
		return rc;
	plan->engine = PI_ENGINE_OUTSIDE;
	rc = pi_plan_decide_attached(plan, (struct pi_capabilities){ .readable = true }, err);
	if (rc < 0)
		return pi_wrap(err, rc, "cannot record all processes");
	attachment->by_cpu = pi_perf_may_watch_cpus(attachment->scope.cgroup);
	return 0;
}

int pi_attachment_open(struct pi_attachment *attachment, const struct pi_attach_targets *targets,
		       struct pi_plan *plan, struct pi_err *err)
{
	*attachment = (struct pi_attachment){ .targets = targets, .scope.cgroup = -1 };
	return targets->pids.count ? open_processes(attachment, plan, err)
				   : open_scope(attachment, plan, err);
}

static int watch_new_threads(struct pi_recording *recording, pid_t pid, struct pi_map *watched,
			     struct pi_err *err)
{
	pi_pid_list tids = { 0 };
	int rc = 0;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count && rc == 0; i++) {
		struct pi_perf_target target = { .tid = tids.items[i], .cgroup = -1 };
		if (pi_map_find(watched, (uint64_t)target.tid))
			continue;
		rc = pi_recording_watch(recording, target, err);
		if (rc == 0 &&
		    !(pi_map_put(watched, (uint64_t)target.tid) && pi_target_of(recording, pid)))
			rc = pi_fail(err, ENOMEM, "out of memory");
		rc = rc == -ESRCH ? 0 : rc;
		if (pi_now() - recording->round_ns > DRAIN_NS)
			pi_recorder_drain(recording->recorder);
	}
	free(tids.items);
	return rc;
}

static int watch_process(struct pi_recording *recording, pid_t pid, struct pi_err *err)
{
	struct pi_map watched = { 0 };
	int rc = 0;

	for (size_t i = 0, before = SIZE_MAX; rc == 0 && i < LISTINGS && watched.count != before;
	     i++) {
		before = watched.count;
		rc = watch_new_threads(recording, pid, &watched, err);
	}
	pi_map_clear(&watched);
	return rc;
}

static int enter_jvm(struct pi_recording *recording, struct pi_target *target, bool readable,
		     struct pi_err *err)
{
	int rc = 0;

	for (size_t i = 0; i < recording->source_count && rc == 0; i++) {
		const struct pi_open_source *source = &recording->sources[i];
		rc = source->ops->attach ? source->ops->attach(source->state, target->pid, err) : 0;
	}
	return rc == 0 && pi_plan_uses_agent(&recording->plan)
		       ? pi_jvm_agent_start(recording, target, readable, err)
		       : rc;
}

static int watch_member(struct pi_attachment *attachment, struct pi_recording *recording,
			struct pi_tree_process *member, struct pi_err *err)
{
	int rc = recording->plan.engine == PI_ENGINE_OUTSIDE && !attachment->by_cpu
			 ? watch_process(recording, member->pid, err)
			 : 0;

	if (member->named || (rc != -EACCES && rc != -EPERM))
		return rc;
	pi_process_tree_leave_out(&attachment->tree, member, err->msg);
	return 0;
}

/* The results of entering the JVMs among the descendants. */
struct entries {
	size_t made;
	int rc; /* of the latest failure */
	struct pi_err why;
};

/* Fails only for a process that the user named. A descendant's failure becomes a note. */
static int start_process(struct pi_attachment *attachment, struct pi_recording *recording,
			 struct pi_tree_process *member, struct entries *entries,
			 struct pi_err *err)
{
	pid_t pid = member->pid;
	struct pi_target *target = pi_target_of(recording, pid);

	if (!target)
		return pi_fail(err, ENOMEM, "out of memory");
	pi_memory_find_other_task(&target->process->memory);

	/* A named process without a JVM is tried too, so that the refusal names the cause. */
	if (member->is_jvm || (member->named && !member->has_jvm)) {
		int rc = enter_jvm(recording, target, member->readable, err);
		if (rc < 0 && member->named)
			return rc;
		entries->made += rc == 0;
		if (rc < 0) {
			entries->why = *err;
			entries->rc = pi_wrap(&entries->why, rc, "cannot record process %d", pid);
			pi_recording_note(
				recording, pid,
				"Process %d lacks the events that need our library in it: %s.", pid,
				err->msg);
		}
	}

	int rc = watch_member(attachment, recording, member, err);
	/* The mappings are read now, since they are gone once the process has ended. */
	pi_target_process(recording, target);
	return rc;
}

/* Attaches to the descendants that began meanwhile and have not inherited events. */
static int start_latecomers(struct pi_attachment *attachment, struct pi_recording *recording,
			    struct pi_err *err)
{
	struct pi_process_tree *tree = &attachment->tree;
	int rc = 0;

	for (size_t listing = 1, found = 1; rc == 0 && listing < LISTINGS && found > 0; listing++) {
		size_t next = tree->members.count;
		rc = pi_process_tree_add_descendants(tree, err);
		if (next < tree->members.count)
			pi_recorder_drain(recording->recorder);
		for (found = 0; rc == 0 && next < tree->members.count; next++) {
			struct pi_tree_process *member = &tree->members.items[next];
			if (!member->recordable ||
			    pi_map_find(&recording->targets, (uint64_t)member->pid))
				continue;
			found++;
			rc = watch_member(attachment, recording, member, err);
		}
	}
	return rc;
}

static void tell_of_left_out(struct pi_process_tree *tree, struct pi_recording *recording)
{
	const struct pi_plan *plan = &recording->plan;
	bool only_jvms = plan->engine == PI_ENGINE_TIMER && pi_plan_users_of(plan, PI_CPU_TIME) > 0;

	for (size_t i = 0; only_jvms && i < tree->members.count; i++) {
		struct pi_tree_process *member = &tree->members.items[i];
		/* A wrapper only waits for its JVM. */
		if (member->recordable && !member->has_jvm)
			pi_process_tree_leave_out(
				tree, member,
				"it is not a JVM, so it can only be sampled from outside");
	}
	if (tree->left_out == 1)
		pi_recording_note(recording, 0, "A descendant was not sampled, %s.",
				  tree->why_left_out.msg);
	else if (tree->left_out > 1)
		pi_recording_note(recording, 0, "%zu descendants were not sampled, such as %s.",
				  tree->left_out, tree->why_left_out.msg);
}

static int start_tree(struct pi_attachment *attachment, struct pi_recording *recording,
		      struct pi_err *err)
{
	struct pi_process_tree *tree = &attachment->tree;
	struct pi_perf_target all = { .tid = -1, .cgroup = attachment->scope.cgroup };
	struct entries entries = { 0 };

	recording->perf.expected_threads = attachment->threads;
	int rc = attachment->by_cpu ? pi_recording_watch(recording, all, err) : 0;
	for (size_t i = 0; rc == 0 && i < tree->members.count; i++) {
		struct pi_tree_process *member = &tree->members.items[i];
		if (member->recordable &&
		    (rc = start_process(attachment, recording, member, &entries, err)) < 0)
			return pi_wrap(err, rc, "cannot record process %d", member->pid);
	}
	if (rc == 0 && entries.rc < 0 && entries.made == 0) {
		*err = entries.why;
		return entries.rc;
	}
	if (rc == 0 && recording->plan.engine == PI_ENGINE_OUTSIDE)
		rc = start_latecomers(attachment, recording, err);
	tell_of_left_out(tree, recording);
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

static int take_in_scope(struct pi_attachment *attachment, struct pi_recording *recording,
			 struct pi_err *err)
{
	pi_pid_list pids = { 0 };
	int rc = 0;

	pi_scope_list(&attachment->scope, &pids);
	for (size_t i = 0; i < pids.count && rc == 0; i++) {
		pid_t pid = pids.items[i];
		/* A child of a recorded process has inherited events; its fork record may still be
		 * in a ring. */
		if (!attachment->by_cpu && !pi_map_find(&recording->targets, (uint64_t)pid) &&
		    pi_map_find(&recording->targets, (uint64_t)pi_task_parent(pid)))
			pi_recorder_drain(recording->recorder);
		if (pi_map_find(&recording->targets, (uint64_t)pid))
			continue;
		if (attachment->by_cpu)
			pi_target_of(recording, pid);
		else if (pid != recording->own_pid &&
			 !pi_fd_holders_have(&recording->perf.fd_holders, pid))
			rc = watch_process(recording, pid, err);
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

static int start_scope(struct pi_attachment *attachment, struct pi_recording *recording,
		       struct pi_err *err)
{
	struct pi_perf_target all = { .tid = -1, .cgroup = attachment->scope.cgroup };

	attachment->first_busy_ns = machine_busy_ns();
	int rc = attachment->by_cpu ? pi_recording_watch(recording, all, err) : 0;
	if (!attachment->by_cpu && pi_perf_may_watch_cpus(-1))
		pi_recording_note(recording, 0,
				  "The cgroup is " PI_SCOPE_LACKS_PERF_EVENT
				  ", so each of its processes was "
				  "attached to, and one that joined it was recorded from up to a "
				  "second late.");
	else if (!attachment->by_cpu)
		pi_recording_note(
			recording, 0,
			"Whole CPUs may not be watched, so only this user's processes were "
			"recorded, "
			"and those that others started for it from up to a second late; `pinspect "
			"doctor` shows what is permitted.");
	else if (attachment->scope.cgroup < 0 && !sees_whole_machine())
		pi_recording_note(recording, 0,
				  "A PID namespace has no count of its CPU time, so the kernel's "
				  "lacks the last "
				  "second of each process that ended, and the gap can be negative; "
				  "--cgroup has all.");
	return rc < 0 ? rc : take_in_scope(attachment, recording, err);
}

int pi_attachment_start(struct pi_attachment *attachment, struct pi_recording *recording,
			struct pi_err *err)
{
	return attachment->targets->pids.count ? start_tree(attachment, recording, err)
					       : start_scope(attachment, recording, err);
}

void pi_attachment_refresh(struct pi_attachment *attachment, struct pi_recording *recording)
{
	struct pi_err err;

	/* With events on the CPUs, a process shows up when it runs. Only off-CPU events need idle
	 * ones. */
	if (attachment->targets->pids.count ||
	    (attachment->by_cpu && !pi_plan_needs(&recording->plan, PI_NEEDS_ALL_THREADS)))
		return;
	if (take_in_scope(attachment, recording, &err) < 0)
		pi_recording_note(recording, PI_NOT_REPEATED, "A new process was not recorded: %s.",
				  err.msg);
}

bool pi_attachment_has_ended(const struct pi_attachment *attachment)
{
	for (size_t i = 0; i < attachment->ends.count; i++) {
		struct pollfd end = { attachment->ends.items[i], POLLIN, 0 };
		if (end.fd >= 0 ? poll(&end, 1, 0) <= 0
				: pi_live_thread(attachment->targets->pids.items[i]) != 0)
			return false;
	}
	return attachment->ends.count > 0;
}

uint64_t pi_attachment_cpu_ns(const struct pi_attachment *attachment,
			      const struct pi_recording *recording)
{
	const struct pi_plan *plan = &recording->plan;

	/* Events on whole CPUs count idle time too. */
	if (attachment->by_cpu && attachment->scope.cgroup < 0)
		return sees_whole_machine() ? machine_busy_ns() - attachment->first_busy_ns : 0;
	for (size_t i = 0; i < plan->count && recording->perf.samples; i++)
		if (plan->events[i].by_kernel && plan->events[i].event == PI_CPU_TIME)
			return pi_perf_rings_total(recording->perf.samples, (uint16_t)i);
	return 0;
}

void pi_attachment_close(struct pi_attachment *attachment)
{
	if (!attachment->targets)
		return;
	for (size_t i = 0; i < attachment->ends.count; i++)
		pi_close(attachment->ends.items[i]);
	free(attachment->ends.items);
	pi_process_tree_clear(&attachment->tree);
	pi_scope_close(&attachment->scope);
}
