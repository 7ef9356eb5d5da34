#include "record/launch/descendants.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "record/core/targets.h"
#include "record/sources/cpu/unsampled.h"
#include "record/sources/jvm/jvm_help.h"

/* A thread that begins while we attach to its creator is found by the next listing. */
#define LISTINGS 3

#define LIBJVM "/libjvm.so"

bool pi_descendants_want_cgroup(const struct pi_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_kernel && pi_planned_is_on_cpu(&plan->events[i]))
			return true;
	return false;
}

static int watch_cgroup(struct pi_descendants *descendants, struct pi_recording *recording,
			struct pi_err *err)
{
	struct pi_perf_target target = { .tid = -1, .cgroup = descendants->cgroup.scope.cgroup };

	return pi_recording_watch(recording, target, err);
}

int pi_descendants_watch(struct pi_descendants *descendants, struct pi_recording *recording,
			 pid_t command, struct pi_err *err)
{
	struct pi_perf_target inherited = { .tid = command, .cgroup = -1, .from_exec = true };

	descendants->by_cgroup = pi_command_cgroup_exists(&descendants->cgroup);
	if (!descendants->by_cgroup)
		return pi_recording_watch(recording, inherited, err);
	pi_recorder_await_exec(recording->recorder, command);
	return watch_cgroup(descendants, recording, err);
}

static void list_children(pid_t pid, pid_t except, pi_pid_list *children)
{
	PI_CLEANUP(free) char *word = NULL;
	pi_pid_list tids = { 0 };
	size_t size = 0;
	char path[64];

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count; i++) {
		snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tids.items[i]);
		FILE *file = fopen(path, "re");
		if (!file)
			continue;
		while (getdelim(&word, &size, ' ', file) > 0) {
			pid_t child = (pid_t)strtol(word, NULL, 10);
			if (child > 0 && child != except)
				(void)pi_vector_push(children, child);
		}
		fclose(file);
	}
	free(tids.items);
}

/* Lists all descendants, which includes orphans since they come to us. The caller frees the
 * items. */
static pi_pid_list list_all(const struct pi_descendants *descendants)
{
	pi_pid_list pids = { 0 };

	list_children(getpid(), descendants->watchdog, &pids);
	for (size_t i = 0; i < pids.count; i++)
		list_children(pids.items[i], 0, &pids);
	return pids;
}

static void list_missing(const struct pi_command_cgroup *cgroup, struct pi_recording *recording,
			 pi_pid_list *missing)
{
	struct pi_map members = { 0 };

	pi_scope_list(&cgroup->scope, missing);
	while (missing->count > 0)
		pi_map_put(&members, (uint64_t)missing->items[--missing->count]);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		if (!pi_map_find(&members, slot->key) &&
		    !pi_unsampled_saw_exit(recording->unsampled, (pid_t)slot->key))
			(void)pi_vector_push(missing, (pid_t)slot->key);
	pi_map_clear(&members);
}

/* The kernel does not report a move to another cgroup. The process is just missing, with no
 * exit. */
static void find_moves(struct pi_descendants *descendants, struct pi_recording *recording)
{
	pi_pid_list *missing = &descendants->gone;
	size_t gone = 0;

	missing->count = 0;
	list_missing(&descendants->cgroup, recording, missing);
	for (size_t i = 0; i < missing->count; i++) {
		pid_t pid = missing->items[i];
		if (kill(pid, 0) < 0 && errno == ESRCH)
			missing->items[gone++] = pid;
		else if (pi_command_cgroup_was_left_by(&descendants->cgroup, pid))
			descendants->any_has_left = true;
	}
	missing->count = gone;
}

/* Makes up for the side-band records of a process that ran without events for a moment. */
static void catch_up_with(struct pi_recording *recording, pid_t pid)
{
	struct pi_target *target = pi_target_of(recording, pid);
	struct pi_task_status status;

	if (!target || !pi_task_status(pid, pid, &status))
		return;

	const struct pi_thread *main_thread = pi_map_get(&target->threads, (uint64_t)pid);
	if (strcmp(status.name, main_thread ? main_thread->name : target->name) != 0)
		pi_target_exec(recording, target, status.name);
	target->parent = target->parent ?: pi_task_parent(pid);

	bool had_jvm = pi_process_find_module(target->process, LIBJVM) != NULL;
	target->found_running = true;
	target->process->now_ns = 0;

	/* A JVM may have started while the process had no events. */
	struct pi_pump_listener listener = pi_jvm_help_listener(recording->jvm_help);
	if (pi_process_find_module(pi_target_process(recording, target), LIBJVM) && !had_jvm &&
	    listener.on_record)
		listener.on_record(listener.context,
				   &(struct pi_perf_record){ .type = PI_PERF_MAPPING,
							     .pid = (uint32_t)pid,
							     .time_ns = pi_now(),
							     .mapping.path = LIBJVM });
}

static int watch_threads(struct pi_recording *recording, pid_t pid, struct pi_map *watched,
			 struct pi_err *err)
{
	pi_pid_list tids = { 0 };
	size_t before = watched->count;
	int rc = 0;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count && rc == 0; i++) {
		struct pi_perf_target target = { .tid = tids.items[i], .cgroup = -1 };
		if (!pi_map_find(watched, (uint64_t)target.tid) &&
		    pi_map_put(watched, (uint64_t)target.tid))
			rc = pi_recording_watch(recording, target, err);
		/* The thread has ended, or has become another user's. */
		rc = rc == -ESRCH || rc == -EACCES ? 0 : rc;
	}
	free(tids.items);
	if (watched->count > before)
		catch_up_with(recording, pid);
	return rc;
}

static int watch_each_thread(const struct pi_descendants *descendants,
			     struct pi_recording *recording, struct pi_err *err)
{
	struct pi_map watched = { 0 };
	int rc = 0;

	for (size_t i = 0, before = SIZE_MAX; rc == 0 && i < LISTINGS && watched.count != before;
	     i++) {
		pi_pid_list pids = list_all(descendants);
		before = watched.count;
		for (size_t j = 0; j < pids.count && rc == 0; j++)
			rc = watch_threads(recording, pids.items[j], &watched, err);
		free(pids.items);
	}
	pi_map_clear(&watched);
	return rc;
}

/* A command that has moved one process will move others, which may be gone before the next poll. So
 * all of them get inherited events, which follow a thread wherever it goes. */
static void switch_to_inherited(struct pi_descendants *descendants, struct pi_recording *recording)
{
	struct pi_err err, second;

	descendants->by_cgroup = false;
	pi_event_set_close(&recording->perf);
	if (watch_each_thread(descendants, recording, &err) == 0)
		return;
	pi_recording_note(recording, 0,
			  "Processes that moved to other cgroups were not sampled: %s.", err.msg);
	pi_event_set_close(&recording->perf);
	if (watch_cgroup(descendants, recording, &second) < 0)
		pi_recording_note(recording, 0, "Nor were the others from then on: %s.",
				  second.msg);
}

/* Processes without our library never announce themselves, but their CPU clocks can be read. */
static void take_in_all(const struct pi_descendants *descendants, struct pi_recording *recording)
{
	pi_pid_list pids = list_all(descendants);

	pi_recorder_accept(recording->recorder);
	for (size_t i = 0; i < pids.count; i++)
		pi_target_of(recording, pids.items[i]);
	free(pids.items);
}

void pi_descendants_poll(struct pi_descendants *descendants, struct pi_recording *recording)
{
	if (descendants->by_cgroup)
		find_moves(descendants, recording);
	else if (recording->plan.engine == PI_ENGINE_TIMER)
		take_in_all(descendants, recording);
}

void pi_descendants_follow(struct pi_descendants *descendants, struct pi_recording *recording)
{
	if (!descendants->by_cgroup)
		return;
	for (size_t i = 0; i < descendants->gone.count && recording->takes_sideband; i++)
		if (pi_unsampled_awaits_exit(recording->unsampled, descendants->gone.items[i]))
			descendants->any_has_left = true;
	if (descendants->any_has_left)
		switch_to_inherited(descendants, recording);
}

/* The clocks are read last, so a process that is reaped meanwhile does not count twice. */
static uint64_t living_cpu_ns(struct pi_recording *recording)
{
	uint64_t tick_ns = PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK), total = 0;
	struct pi_map children = { 0 };
	struct pi_procfs_stat stat;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_map_slot *known = pi_procfs_stat((pid_t)slot->key, 0, &stat)
						    ? pi_map_put(&children, slot->key)
						    : NULL;
		if (known)
			known->number = tick_ns * (uint64_t)(stat.fields[PI_STAT_CHILDREN_USER] +
							     stat.fields[PI_STAT_CHILDREN_SYSTEM]);
	}
	pi_targets_read_clocks(recording);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&children, slot));) {
		const struct pi_target *target = pi_map_get(&recording->targets, slot->key);
		if (!target->ended)
			total += target->cpu_ns + slot->number;
	}
	pi_map_clear(&children);
	return total;
}

void pi_descendants_count(const struct pi_descendants *descendants, struct pi_recording *recording,
			  uint64_t reaped_ns)
{
	uint64_t exact_ns =
		descendants->by_cgroup ? pi_cgroup_cpu_ns(descendants->cgroup.scope.path) : 0;

	if (recording->unsampled->event >= 0)
		pi_unsampled_set_total(recording->unsampled,
				       exact_ns ? PI_MAX(exact_ns, reaped_ns)
						: reaped_ns + living_cpu_ns(recording),
				       exact_ns > 0);
}

void pi_descendants_release(struct pi_descendants *descendants)
{
	pi_command_cgroup_remove(&descendants->cgroup);
	free(descendants->gone.items);
}
