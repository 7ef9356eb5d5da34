#include "record/core/targets.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/sources/jvm/jvm_samples.h"
#include "sys/command_line.h"
#include "sys/procfs.h"

/* A thread that is silent for this long is forgotten; it may have ended. */
#define THREAD_MEMORY_NS (20 * PI_SECOND)

/* The mappings are read again after this long, for a library that was unmapped without
 * dlclose(). */
#define MAPS_LIFETIME_NS (2 * PI_SECOND)

/* The kernel's id of a process's CPU clock: clock_getcpuclockid() would cost another call. */
#define CPU_CLOCK_OF(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

static void copy_name(char to[PI_TASK_NAME_SIZE], const char *name)
{
	snprintf(to, PI_TASK_NAME_SIZE, "%s", name);
}

static void read_name(char to[PI_TASK_NAME_SIZE], pid_t pid, uint32_t tid)
{
	char text[PI_TASK_NAME_SIZE + 1];
	ssize_t length = pi_procfs_read(text, sizeof(text), "/proc/%d/task/%u/comm", pid, tid);

	if (length > 0) {
		text[length - 1] = '\0';
		memcpy(to, text, (size_t)length);
	}
}

static void forget_threads(struct pi_target *target)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->threads, slot));)
		free(slot->pointer);
	pi_map_clear(&target->threads);
	pi_map_clear(&target->outer_tids);
	pi_map_clear(&target->own_threads.cpu_ns);
	target->own_threads = (struct pi_own_threads){ 0 };
}

static void free_target(struct pi_target *target)
{
	forget_threads(target);
	pi_journals_free(target);
	pi_jvm_samples_forget(target);
	pi_link_free(target->link);
	pi_process_free(target->process);
	free(target);
}

void pi_targets_free(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));)
		free_target(slot->pointer);
	pi_map_clear(&recorder->targets);
}

struct pi_target *pi_target_of(struct pi_recorder *recorder, pid_t pid)
{
	struct pi_target *target = pi_map_get(&recorder->targets, (uint64_t)pid);

	if (target || !(target = calloc(1, sizeof(*target))))
		return target;
	target->pid = pid;
	target->process = pi_process_new(pid, &recorder->modules);
	struct pi_map_slot *slot =
		target->process ? pi_map_put(&recorder->targets, (uint64_t)pid) : NULL;
	if (!slot) {
		free_target(target);
		return NULL;
	}
	slot->pointer = target;
	pi_session_locks_add_process(&recorder->locks, &recorder->plan, pid);

	/* If the process is new after all, its fork record follows. */
	struct timespec used;
	target->found_running = recorder->plan.attached;
	if (target->found_running && clock_gettime(CPU_CLOCK_OF(pid), &used) == 0)
		target->cpu_ns = target->written_cpu_ns = target->first_cpu_ns =
			pi_timespec_ns(used);
	return target;
}

struct pi_process *pi_target_process(struct pi_recorder *recorder, struct pi_target *target)
{
	struct pi_process *process = target->process;

	if (process->now_ns == recorder->round_ns)
		return process;
	process->is_seen_at_calls = pi_plan_users_of(&recorder->plan, NULL) == recorder->plan.count;
	process->may_set_flags = pi_jvm_help_sets_flags(recorder->jvm_help);
	pi_process_begin_round(process, recorder->round_ns);
	if (target->found_running) {
		target->found_running = false;
		pi_traced_list_mappings(recorder, target);
		pi_process_read_maps(process, false);
		target->maps_read_ns = recorder->round_ns;
	}
	process->may_read_maps = !recorder->takes_sideband;
	if (recorder->takes_sideband)
		return process;

	/* A dlclose() waits for the samples before it, so all that are left came after it. */
	uint32_t unloads = target->link ? target->link->pool->unloads : 0;
	if (target->link && unloads != target->link->seen.unloads) {
		target->link->seen.unloads = unloads;
		pi_process_read_maps(process, true);
		target->maps_read_ns = recorder->round_ns;
	} else if (recorder->round_ns - target->maps_read_ns > MAPS_LIFETIME_NS) {
		pi_process_read_maps(process, false);
		target->maps_read_ns = recorder->round_ns;
	}
	return process;
}

uint32_t pi_target_outer_tid(struct pi_target *target, uint32_t tid)
{
	pi_pid_list tids = { 0 };

	if (!pi_map_find(&target->outer_tids, tid))
		pi_procfs_list(target->pid, &tids);
	/* A new thread is at the end of the list. */
	for (size_t i = tids.count; i-- > 0 && !pi_map_find(&target->outer_tids, tid);) {
		struct pi_map_slot *slot =
			pi_map_put(&target->outer_tids,
				   (uint64_t)pi_task_inner_id(target->pid, tids.items[i]));
		if (slot)
			slot->number = (uint64_t)tids.items[i];
	}
	free(tids.items);

	/* A thread that has ended keeps the only id that we know. */
	struct pi_map_slot *slot = pi_map_put(&target->outer_tids, tid);
	if (slot && !slot->number)
		slot->number = tid;
	return slot ? (uint32_t)slot->number : tid;
}

static void pass_on_notes(struct pi_recorder *recorder, struct pi_target *target)
{
	struct pi_process *process = target->process;

	if (process->note[0] && !target->name[0])
		read_name(target->name, target->pid, (uint32_t)target->pid);
	if (process->note[0])
		pi_recorder_note(recorder, target->pid, "Process %d (%s): %s", target->pid,
				 target->name, process->note);
	process->note[0] = '\0';
	if (process->memory.error == EPERM && target->sampled && !target->told_unreadable) {
		target->told_unreadable = true;
		pi_recorder_note(
			recorder, target->pid,
			"Process %d (%s) may not be read, so its Java frames and its "
			"libraries may lack names; `pinspect doctor` shows what is permitted.",
			target->pid, target->name);
	}
}

void pi_target_exec(struct pi_recorder *recorder, struct pi_target *target, const char *name)
{
	struct pi_process *process = pi_process_new(target->pid, &recorder->modules);

	if (!process)
		return;
	pass_on_notes(recorder, target);
	pi_process_free(target->process);
	target->process = process;
	target->jvm_counted = false;
	target->announced = target->found_running = target->tells_pauses = false;
	copy_name(target->name, name);
	forget_threads(target);
	pi_journals_free(target);
	pi_target_thread(target, (uint32_t)target->pid, name);
}

struct pi_thread *pi_target_thread(struct pi_target *target, uint32_t tid, const char *name)
{
	struct pi_thread *thread = pi_map_get(&target->threads, tid);

	if (!thread) {
		thread = calloc(1, sizeof(*thread));
		struct pi_map_slot *slot = thread ? pi_map_put(&target->threads, tid) : NULL;
		if (!slot) {
			free(thread);
			return NULL;
		}
		slot->pointer = thread;
		thread->seen_ns = pi_now();
		if (!name)
			read_name(thread->name, target->pid, tid);
	}
	if (name && strcmp(name, thread->name) != 0) {
		copy_name(thread->name, name);
		thread->announced = false;
	}
	return thread;
}

static void announce_process(struct pi_recorder *recorder, struct pi_target *target,
			     uint64_t time_ns)
{
	char command[PI_COMMAND_LINE_SIZE];
	bool has_command = pi_command_line_of(target->pid, recorder->plan.commands, command);

	if (!target->name[0])
		read_name(target->name, target->pid, (uint32_t)target->pid);
	if (!target->parent && recorder->plan.attached)
		target->parent = pi_task_parent(target->pid);
	pi_writer_add(recorder->writer, &(struct pi_record){
						.type = PI_RECORD_PROCESS,
						.time_ns = time_ns,
						.pid = (uint32_t)target->pid,
						.process = { (uint32_t)target->parent, target->name,
							     has_command ? command : target->name },
					});
	target->announced = target->sampled = true;
}

void pi_target_announce(struct pi_recorder *recorder, struct pi_target *target, uint32_t tid,
			const char *thread_name, uint64_t time_ns)
{
	struct pi_thread *thread = pi_target_thread(target, tid, thread_name);

	if (!target->announced)
		announce_process(recorder, target, time_ns);
	if (!thread)
		return;
	thread->seen_ns = time_ns;
	if (thread->announced)
		return;
	thread->announced = true;

	const char *given = pi_map_get(&target->given_names, tid);
	pi_writer_add(recorder->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_THREAD,
			      .time_ns = time_ns,
			      .pid = (uint32_t)target->pid,
			      .tid = tid,
			      .thread = { given
						  ?: thread->name[0] ? thread->name
								     : target->name },
		      });
}

/* How much a total has grown. A pool that was overwritten may show any number. */
static uint64_t growth(uint64_t *seen, uint64_t total)
{
	uint64_t before = *seen;

	*seen = PI_MAX(before, total);
	return *seen - before;
}

static void report_errors(struct pi_recorder *recorder, struct pi_target *target, uint32_t fresh)
{
	static const char *const explanations[] = {
		"some threads were not sampled, since its limits left no room for their timers or "
		"signal stacks",
		"sampling ended when it installed a seccomp filter that forbids our system calls",
		("it blocks and uses the sampling signal, which ended sampling in some threads; "
		 "choose another with --signal"),
		"sampling ended when it set a handler for our signal; choose another with --signal",
		("its allocations were not sampled; " PI_ALLOCATIONS_NEED),
		"its waits for locks were not all sampled, since the JVM refused what that needs",
		"live is too low, since only a million sampled objects are followed; choose a "
		"longer interval",
		"live is not exact, since updates on some objects were lost",
	};

	for (size_t i = 0; i < PI_COUNT(explanations); i++)
		if (fresh >> i & 1)
			pi_recorder_note(recorder, target->pid, "Process %d (%s): %s.", target->pid,
					 target->name, explanations[i]);
}

static void account_link(struct pi_recorder *recorder, struct pi_target *target)
{
	struct pi_pool *pool = target->link->pool;
	struct pi_pool_totals *seen = &target->link->seen;
	uint32_t error_flags = pool->error_flags;

	recorder->cost.captures += growth(&seen->captures, pool->captures);
	recorder->cost.capture_ns += growth(&seen->capture_ns, pool->capture_ns);
	for (size_t i = 0; i < recorder->settings.source_count; i++)
		pi_recorder_lose(recorder, target->pid,
				 (uint32_t)recorder->settings.sources[i].event,
				 growth(&seen->lost[i], pool->lost[i]));
	for (size_t i = 0, at = PI_MAX_SOURCES; i < PI_JVM_SOURCES; i++, at++)
		pi_recorder_lose(recorder, target->pid,
				 (uint32_t)recorder->settings.jvm_sources[i].event,
				 growth(&seen->lost[at], pool->lost[at]));
	report_errors(recorder, target, error_flags & ~seen->error_flags);
	seen->error_flags |= error_flags;
	recorder->totals.lacks_allocations |= (error_flags & PI_AGENT_ERROR_NO_ALLOCATIONS) != 0;
	growth(&target->cpu_ns, growth(&seen->final_cpu_ns, pool->final_cpu_ns));
}

void pi_target_set_link(struct pi_recorder *recorder, struct pi_target *target,
			struct pi_link *link)
{
	if (target->link)
		account_link(recorder, target);
	pi_link_free(target->link);
	target->link = link;
}

static void write_usage(struct pi_recorder *recorder, struct pi_target *target)
{
	uint64_t used = growth(&target->written_cpu_ns, target->cpu_ns);

	if (!target->sampled)
		recorder->unnamed_cpu_ns += used;
	else if (used > 0)
		pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_USAGE,
								     .time_ns = recorder->round_ns,
								     .pid = (uint32_t)target->pid,
								     .usage = { used } });
}

void pi_target_restart(struct pi_recorder *recorder, struct pi_target *target)
{
	pi_session_locks_add_process(&recorder->locks, &recorder->plan, target->pid);
	if (target->link)
		account_link(recorder, target);
	pi_jvm_samples_finish(recorder, target);
	if (target->listed)
		pi_thread_table_end_process(recorder, (uint32_t)target->pid);
	pass_on_notes(recorder, target);
	pi_unsampled_close(recorder, target);
	write_usage(recorder, target);
	recorder->ended_cpu_ns += target->written_cpu_ns - target->first_cpu_ns;
	pi_writer_forget(recorder->writer, (uint32_t)target->pid, 0);
	target->cpu_ns = target->written_cpu_ns = target->first_cpu_ns = 0;
	target->listed = target->sampled = target->ended = target->told_unreadable = false;
}

static void retire(struct pi_recorder *recorder, struct pi_target *target)
{
	recorder->any_ended = true;
	pi_target_restart(recorder, target);
	pi_session_locks_remove_process(&recorder->locks, target->pid);
	pi_map_remove(&recorder->targets, (uint64_t)target->pid);
	free_target(target);
}

void pi_target_forget_thread(struct pi_recorder *recorder, struct pi_target *target, uint32_t tid)
{
	pi_writer_forget(recorder->writer, (uint32_t)target->pid, tid);
	free(pi_map_get(&target->threads, tid));
	pi_map_remove(&target->threads, tid);
}

static void forget_silent_threads(struct pi_recorder *recorder, struct pi_target *target)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->threads, slot));) {
		/* Removing moves a later entry into this slot, so the slot is checked again. */
		while (slot->key &&
		       ((struct pi_thread *)slot->pointer)->seen_ns + THREAD_MEMORY_NS <
			       recorder->round_ns)
			pi_target_forget_thread(recorder, target, (uint32_t)slot->key);
	}
}

void pi_targets_read_clocks(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));) {
		struct pi_target *target = slot->pointer;
		struct timespec used;
		target->ended = clock_gettime(CPU_CLOCK_OF(target->pid), &used) < 0;
		if (!target->ended)
			growth(&target->cpu_ns, pi_timespec_ns(used));
	}
}

uint64_t pi_targets_cpu_ns(const struct pi_recorder *recorder)
{
	uint64_t total = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));) {
		const struct pi_target *target = slot->pointer;
		total += target->written_cpu_ns - target->first_cpu_ns;
	}
	return total;
}

uint64_t pi_targets_children_cpu_ns(const struct pi_recorder *recorder)
{
	struct pi_procfs_stat stat;
	uint64_t ticks = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));)
		if (pi_procfs_stat((pid_t)slot->key, 0, &stat))
			ticks += (uint64_t)(stat.fields[PI_STAT_CHILDREN_USER] +
					    stat.fields[PI_STAT_CHILDREN_SYSTEM]);
	return ticks * (PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void pi_targets_account(struct pi_recorder *recorder, enum pi_flush_reason reason)
{
	struct pi_map *targets = &recorder->targets;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(targets, slot));)
		while (slot->key && ((struct pi_target *)slot->pointer)->ended)
			retire(recorder, slot->pointer);

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(targets, slot));) {
		struct pi_target *target = slot->pointer;
		if (target->link)
			account_link(recorder, target);
		pi_own_threads_count(recorder, target);
		pass_on_notes(recorder, target);
		if (reason == PI_LAST_TIME)
			pi_jvm_samples_finish(recorder, target);
		if (target->sampled || reason != PI_FLUSH)
			write_usage(recorder, target);
		forget_silent_threads(recorder, target);
		/* Thread ids are reused. */
		pi_map_clear(&target->outer_tids);
	}
}
