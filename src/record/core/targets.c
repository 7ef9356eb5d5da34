#include "record/core/targets.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/attach/hotspot/caller.h"
#include "record/sources/cpu/unsampled.h"
#include "record/sources/itt/journals.h"
#include "record/sources/jvm/jvm_help.h"
#include "record/sources/jvm/jvm_samples.h"
#include "record/sources/jvm/thread_names.h"
#include "record/sources/tasks/tasks.h"
#include "sys/command_line.h"
#include "sys/procfs.h"
#include "unwind/hotspot/flags.h"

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

static void free_thread(struct pi_thread *thread)
{
	if (thread)
		free(thread->java_name);
	free(thread);
}

static void forget_threads(struct pi_target *target)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->threads, slot));)
		free_thread(slot->pointer);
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

void pi_targets_free(struct pi_recording *recording)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		free_target(slot->pointer);
	pi_map_clear(&recording->targets);
}

struct pi_target *pi_target_of(struct pi_recording *recording, pid_t pid)
{
	struct pi_target *target = pi_map_get(&recording->targets, (uint64_t)pid);

	if (target || !(target = calloc(1, sizeof(*target))))
		return target;
	target->pid = pid;
	target->process = pi_process_new(pid, &recording->modules);
	struct pi_map_slot *slot =
		target->process ? pi_map_put(&recording->targets, (uint64_t)pid) : NULL;
	if (!slot) {
		free_target(target);
		return NULL;
	}
	slot->pointer = target;
	pi_session_locks_add_process(&recording->locks, &recording->plan, pid);

	/* If the process is new after all, its fork record follows. */
	struct timespec used;
	target->found_running = recording->plan.attached;
	if (target->found_running && clock_gettime(CPU_CLOCK_OF(pid), &used) == 0)
		target->cpu_ns = target->written_cpu_ns = target->first_cpu_ns =
			pi_timespec_ns(used);
	return target;
}

struct pi_process *pi_target_process(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_process *process = target->process;

	if (process->now_ns == recording->round_ns)
		return process;
	process->is_seen_at_calls =
		pi_plan_users_of(&recording->plan, NULL) == recording->plan.count;
	process->may_set_flags =
		pi_jvm_help_sets_flags(recording->jvm_help) || target->pid == pi_caller_pid();
	pi_process_begin_round(process, recording->round_ns);
	if (target->found_running) {
		target->found_running = false;
		PI_EACH_SOURCE(recording, on_found, target);
		pi_process_read_maps(process, false);
		target->maps_read_ns = recording->round_ns;
	}
	process->may_read_maps = !recording->takes_sideband;
	if (recording->takes_sideband)
		return process;

	/* A dlclose() waits for the samples before it, so all that are left came after it. */
	uint32_t unloads = target->link ? target->link->pool->unloads : 0;
	if (target->link && unloads != target->link->seen.unloads) {
		target->link->seen.unloads = unloads;
		pi_process_read_maps(process, true);
		target->maps_read_ns = recording->round_ns;
	} else if (recording->round_ns - target->maps_read_ns > MAPS_LIFETIME_NS) {
		pi_process_read_maps(process, false);
		target->maps_read_ns = recording->round_ns;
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

/* The timer engine's library sets the flag with a JVM's first thread, and we may look sooner. */
static bool awaits_flag(const struct pi_recording *recording, struct pi_process *process)
{
	enum {
		MOST_CHECKS = 10
	};
	struct pi_hotspot *jvm = pi_hotspot_of(process);

	if (!process->lacks_flag || !jvm || recording->plan.engine != PI_ENGINE_TIMER ||
	    recording->plan.attached)
		return false;
	if (pi_hotspot_flag(jvm, "DebugNonSafepoints", true))
		process->note[0] = '\0';
	process->lacks_flag = process->note[0] && ++process->flag_checks < MOST_CHECKS;
	return process->lacks_flag;
}

static void pass_on_notes(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_process *process = target->process;

	if (!target->ended && awaits_flag(recording, process))
		return;
	if (process->note[0] && !target->name[0])
		read_name(target->name, target->pid, (uint32_t)target->pid);
	if (process->note[0])
		pi_recording_note(recording, target->pid, "Process %d (%s): %s", target->pid,
				  target->name, process->note);
	process->note[0] = '\0';
	if (process->memory.error == EPERM && target->sampled && !target->told_unreadable) {
		target->told_unreadable = true;
		pi_recording_note(
			recording, target->pid,
			"Process %d (%s) may not be read, so its Java frames and its "
			"libraries may lack names; `pinspect doctor` shows what is permitted.",
			target->pid, target->name);
	}
}

void pi_target_exec(struct pi_recording *recording, struct pi_target *target, const char *name)
{
	struct pi_process *process = pi_process_new(target->pid, &recording->modules);

	if (!process)
		return;
	pass_on_notes(recording, target);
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
		free(pi_take(thread->java_name));
		thread->tries = 0;
		thread->tried_ns = 0;
		thread->announced = false;
	}
	return thread;
}

static void announce_process(struct pi_recording *recording, struct pi_target *target,
			     uint64_t time_ns)
{
	char command[PI_COMMAND_LINE_SIZE];
	bool has_command = pi_command_line_of(target->pid, recording->plan.commands, command);

	if (!target->name[0])
		read_name(target->name, target->pid, (uint32_t)target->pid);
	if (!target->parent && recording->plan.attached)
		target->parent = pi_task_parent(target->pid);
	pi_writer_add(recording->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_PROCESS,
			      .time_ns = time_ns,
			      .pid = (uint32_t)target->pid,
			      .process = { (uint32_t)target->parent, target->name,
					   has_command ? command : target->name },
		      });
	target->announced = target->sampled = true;
}

void pi_target_announce(struct pi_recording *recording, struct pi_target *target, uint32_t tid,
			const char *thread_name, uint64_t time_ns)
{
	struct pi_thread *thread = pi_target_thread(target, tid, thread_name);

	if (!target->announced)
		announce_process(recording, target, time_ns);
	if (!thread)
		return;
	thread->seen_ns = time_ns;
	pi_thread_names_update(recording, target, tid, thread);
	if (thread->announced)
		return;
	thread->announced = true;

	const char *given = pi_map_get(&target->given_names, tid) ?: thread->java_name;
	pi_writer_add(recording->writer,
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

void pi_target_add_traced(struct pi_recording *recording, struct pi_target *target,
			  const struct pi_record *record)
{
	/* Tracing the recorder itself would make ever more work for it. */
	if (target->pid == recording->own_pid)
		return;
	pi_target_announce(recording, target, record->tid, NULL, record->time_ns);
	pi_writer_add(recording->writer, record);
	recording->totals.traced++;
}

/* How much a total has grown. A pool that was overwritten may show any number. */
static uint64_t growth(uint64_t *seen, uint64_t total)
{
	uint64_t before = *seen;

	*seen = PI_MAX(before, total);
	return *seen - before;
}

static void report_errors(struct pi_recording *recording, struct pi_target *target, uint32_t fresh)
{
	static const struct {
		enum pi_agent_error error;
		const char *text;
	} explanations[] = {
		{ PI_AGENT_ERROR_UNSAMPLED, "some threads were not sampled, since its limits left "
					    "no room for their timers or signal stacks" },
		{ PI_AGENT_ERROR_SECCOMP, "sampling ended when it installed a seccomp filter that "
					  "forbids our system calls" },
		{ PI_AGENT_ERROR_SIGNAL_TAKEN,
		  "it blocks and uses the sampling signal, which ended sampling in some threads; "
		  "choose another with --signal" },
		{ PI_AGENT_ERROR_HANDLER_REPLACED, "sampling ended when it set a handler for our "
						   "signal; choose another with --signal" },
		{ PI_AGENT_ERROR_NO_ALLOCATIONS,
		  "its allocations were not sampled; " PI_ALLOCATIONS_NEED },
		{ PI_AGENT_ERROR_NO_LOCKS, "its waits for locks were not all sampled, since the "
					   "JVM refused what that needs" },
		{ PI_AGENT_ERROR_TOO_MANY_OBJECTS,
		  "live is too low, since only a million sampled objects are followed; choose a "
		  "longer interval" },
		{ PI_AGENT_ERROR_LIVENESS_UPDATES_LOST,
		  "live is not exact, since updates on some objects were lost" },
		{ PI_AGENT_ERROR_BLOCKS_LOST, "leaks is not exact, since some sampled blocks could "
					      "not be followed; choose a longer interval" },
		{ PI_AGENT_ERROR_NO_PROBES,
		  "some exceptions or tasks are missing, since the JVM refused our probes" },
		{ PI_AGENT_ERROR_PROBES_TOO_COSTLY,
		  "its exceptions and requests were left out, since a running JVM before JDK 23 "
		  "compiles all its code again when it gets its first probe; name them after -e to "
		  "have them anyway" },
	};

	for (size_t i = 0; i < PI_COUNT(explanations); i++)
		if (fresh & explanations[i].error)
			pi_recording_note(recording, target->pid, "Process %d (%s): %s.",
					  target->pid, target->name, explanations[i].text);
}

static void account_link(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_pool *pool = target->link->pool;
	struct pi_pool_totals *seen = &target->link->seen;
	uint32_t error_flags = pool->error_flags;

	recording->cost.captures += growth(&seen->captures, pool->captures);
	recording->cost.capture_ns += growth(&seen->capture_ns, pool->capture_ns);
	for (size_t i = 0; i < recording->settings.source_count; i++)
		pi_recording_lose(recording, target->pid,
				  (uint32_t)recording->settings.sources[i].event,
				  growth(&seen->lost[i], pool->lost[i]));
	for (size_t i = 0, at = PI_MAX_SOURCES; i < PI_JVM_SOURCES; i++, at++)
		pi_recording_lose(recording, target->pid,
				  (uint32_t)recording->settings.jvm_sources[i].event,
				  growth(&seen->lost[at], pool->lost[at]));
	report_errors(recording, target, error_flags & ~seen->error_flags);
	seen->error_flags |= error_flags;
	recording->totals.lacks_allocations |= (error_flags & PI_AGENT_ERROR_NO_ALLOCATIONS) != 0;
	growth(&target->cpu_ns, growth(&seen->final_cpu_ns, pool->final_cpu_ns));
}

void pi_target_set_link(struct pi_recording *recording, struct pi_target *target,
			struct pi_link *link)
{
	if (target->link)
		account_link(recording, target);
	pi_link_free(target->link);
	target->link = link;
	if (link)
		PI_EACH_SOURCE(recording, on_link, target);
	if (link && recording->settings.jvm_sources[PI_SOURCE_TASKS].interval) {
		pi_write_points(&recording->plan, link->pool->points, sizeof(link->pool->points));
		link->pool->has_points = true;
	}
}

static void write_usage(struct pi_recording *recording, struct pi_target *target)
{
	uint64_t used = growth(&target->written_cpu_ns, target->cpu_ns);

	if (!target->sampled)
		recording->unnamed_cpu_ns += used;
	else if (used > 0)
		pi_writer_add(recording->writer,
			      &(struct pi_record){ .type = PI_RECORD_USAGE,
						   .time_ns = recording->round_ns,
						   .pid = (uint32_t)target->pid,
						   .usage = { used } });
}

void pi_target_restart(struct pi_recording *recording, struct pi_target *target)
{
	pi_session_locks_add_process(&recording->locks, &recording->plan, target->pid);
	if (target->link)
		account_link(recording, target);
	PI_EACH_SOURCE(recording, on_exit, target);
	pass_on_notes(recording, target);
	pi_unsampled_close(recording->unsampled, target);
	write_usage(recording, target);
	recording->ended_cpu_ns += target->written_cpu_ns - target->first_cpu_ns;
	pi_writer_forget(recording->writer, (uint32_t)target->pid, 0);
	target->cpu_ns = target->written_cpu_ns = target->first_cpu_ns = 0;
	target->listed = target->sampled = target->ended = target->told_unreadable = false;
}

static void retire(struct pi_recording *recording, struct pi_target *target)
{
	recording->any_ended = true;
	pi_target_restart(recording, target);
	pi_session_locks_remove_process(&recording->locks, target->pid);
	pi_map_remove(&recording->targets, (uint64_t)target->pid);
	free_target(target);
}

void pi_target_forget_thread(struct pi_recording *recording, struct pi_target *target, uint32_t tid)
{
	pi_writer_forget(recording->writer, (uint32_t)target->pid, tid);
	free_thread(pi_map_get(&target->threads, tid));
	pi_map_remove(&target->threads, tid);
}

static void forget_silent_threads(struct pi_recording *recording, struct pi_target *target)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->threads, slot));) {
		/* Removing moves a later entry into this slot, so the slot is checked again. */
		while (slot->key &&
		       ((struct pi_thread *)slot->pointer)->seen_ns + THREAD_MEMORY_NS <
			       recording->round_ns)
			pi_target_forget_thread(recording, target, (uint32_t)slot->key);
	}
}

void pi_targets_read_clocks(struct pi_recording *recording)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_target *target = slot->pointer;
		struct timespec used;
		target->ended = clock_gettime(CPU_CLOCK_OF(target->pid), &used) < 0;
		if (!target->ended)
			growth(&target->cpu_ns, pi_timespec_ns(used));
	}
}

uint64_t pi_targets_cpu_ns(const struct pi_recording *recording)
{
	uint64_t total = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		const struct pi_target *target = slot->pointer;
		total += target->written_cpu_ns - target->first_cpu_ns;
	}
	return total;
}

uint64_t pi_targets_children_cpu_ns(const struct pi_recording *recording)
{
	struct pi_procfs_stat stat;
	uint64_t ticks = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		if (pi_procfs_stat((pid_t)slot->key, 0, &stat))
			ticks += (uint64_t)(stat.fields[PI_STAT_CHILDREN_USER] +
					    stat.fields[PI_STAT_CHILDREN_SYSTEM]);
	return ticks * (PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void pi_targets_account(struct pi_recording *recording, enum pi_flush_reason reason)
{
	struct pi_map *targets = &recording->targets;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(targets, slot));)
		while (slot->key && ((struct pi_target *)slot->pointer)->ended)
			retire(recording, slot->pointer);

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(targets, slot));) {
		struct pi_target *target = slot->pointer;
		if (target->link)
			account_link(recording, target);
		pi_own_threads_count(recording, target);
		pass_on_notes(recording, target);
		if (target->sampled || reason != PI_FLUSH)
			write_usage(recording, target);
		forget_silent_threads(recording, target);
		/* Thread ids are reused. */
		pi_map_clear(&target->outer_tids);
	}
}
