#include "record/core/targets.h"

#include <stdio.h>

#include "base/clock.h"
#include "record/core/command_line.h"
#include "record/sources/jvm/jvm_samples.h"
#include "sys/procfs.h"

/* A thread that is silent for this long is forgotten; it may have ended. */
#define THREAD_MEMORY_NS (20 * PI_SECOND)

/* Catches a library that went without our dlclose() seeing it. */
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

static void forget_threads(struct pi_subject *subject)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&subject->threads, slot));)
		free(slot->pointer);
	pi_map_clear(&subject->threads);
	pi_map_clear(&subject->outer_tids);
	pi_map_clear(&subject->own_threads.cpu_ns);
	subject->own_threads = (struct pi_own_threads){ 0 };
}

static void free_subject(struct pi_subject *subject)
{
	forget_threads(subject);
	pi_journals_free(subject);
	pi_jvm_samples_forget(subject);
	pi_link_free(subject->link);
	pi_process_free(subject->process);
	free(subject);
}

void pi_subjects_free(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));)
		free_subject(slot->pointer);
	pi_map_clear(&recorder->subjects);
}

struct pi_subject *pi_subject_of(struct pi_recorder *recorder, pid_t pid)
{
	struct pi_subject *subject = pi_map_get(&recorder->subjects, (uint64_t)pid);

	if (subject || !(subject = calloc(1, sizeof(*subject))))
		return subject;
	subject->pid = pid;
	subject->process = pi_process_new(pid, &recorder->modules);
	struct pi_map_slot *slot =
		subject->process ? pi_map_put(&recorder->subjects, (uint64_t)pid) : NULL;
	if (!slot) {
		free_subject(subject);
		return NULL;
	}
	slot->pointer = subject;
	pi_presence_add_process(&recorder->presence, &recorder->plan, pid);

	/* If it is new, we are about to hear so. */
	struct timespec used;
	subject->found_running = recorder->plan.attached;
	if (subject->found_running && clock_gettime(CPU_CLOCK_OF(pid), &used) == 0)
		subject->cpu_ns = subject->written_cpu_ns = subject->first_cpu_ns =
			pi_timespec_ns(used);
	return subject;
}

struct pi_process *pi_subject_process(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_process *process = subject->process;

	if (process->now_ns == recorder->round_ns)
		return process;
	process->is_seen_at_calls = pi_plan_users_of(&recorder->plan, NULL) == recorder->plan.count;
	process->may_set_flags = pi_jvm_help_sets_flags(recorder->jvm_help);
	pi_process_begin_round(process, recorder->round_ns);
	if (subject->found_running) {
		subject->found_running = false;
		pi_traced_list_mappings(recorder, subject);
		pi_process_read_maps(process, false);
		subject->maps_read_ns = recorder->round_ns;
	}
	process->may_read_maps = !recorder->hears_news;
	if (recorder->hears_news)
		return process;

	/* A dlclose() waits for the samples before it, so all that are left came after it. */
	uint32_t unloads = subject->link ? subject->link->pool->unloads : 0;
	if (subject->link && unloads != subject->link->seen.unloads) {
		subject->link->seen.unloads = unloads;
		pi_process_read_maps(process, true);
		subject->maps_read_ns = recorder->round_ns;
	} else if (recorder->round_ns - subject->maps_read_ns > MAPS_LIFETIME_NS) {
		pi_process_read_maps(process, false);
		subject->maps_read_ns = recorder->round_ns;
	}
	return process;
}

uint32_t pi_subject_outer_tid(struct pi_subject *subject, uint32_t tid)
{
	pi_pid_list tids = { 0 };

	if (!pi_map_find(&subject->outer_tids, tid))
		pi_procfs_list(subject->pid, &tids);
	/* A new thread is at the end of the list. */
	for (size_t i = tids.count; i-- > 0 && !pi_map_find(&subject->outer_tids, tid);) {
		struct pi_map_slot *slot =
			pi_map_put(&subject->outer_tids,
				   (uint64_t)pi_task_inner_id(subject->pid, tids.items[i]));
		if (slot)
			slot->number = (uint64_t)tids.items[i];
	}
	free(tids.items);

	/* One that has ended keeps the only id that we know. */
	struct pi_map_slot *slot = pi_map_put(&subject->outer_tids, tid);
	if (slot && !slot->number)
		slot->number = tid;
	return slot ? (uint32_t)slot->number : tid;
}

static void pass_on_notes(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_process *process = subject->process;

	if (process->note[0] && !subject->name[0])
		read_name(subject->name, subject->pid, (uint32_t)subject->pid);
	if (process->note[0])
		pi_recorder_note(recorder, subject->pid, "Process %d (%s): %s", subject->pid,
				 subject->name, process->note);
	process->note[0] = '\0';
	if (process->memory.error == EPERM && subject->sampled && !subject->told_unreadable) {
		subject->told_unreadable = true;
		pi_recorder_note(
			recorder, subject->pid,
			"Process %d (%s) may not be read, so its Java frames and its "
			"libraries may lack names; `pinspect doctor` shows what is permitted.",
			subject->pid, subject->name);
	}
}

void pi_subject_exec(struct pi_recorder *recorder, struct pi_subject *subject, const char *name)
{
	struct pi_process *process = pi_process_new(subject->pid, &recorder->modules);

	if (!process)
		return;
	pass_on_notes(recorder, subject);
	pi_process_free(subject->process);
	subject->process = process;
	subject->jvm_counted = false;
	subject->announced = subject->found_running = subject->tells_pauses = false;
	copy_name(subject->name, name);
	forget_threads(subject);
	pi_journals_free(subject);
	pi_subject_thread(subject, (uint32_t)subject->pid, name);
}

struct pi_thread *pi_subject_thread(struct pi_subject *subject, uint32_t tid, const char *name)
{
	struct pi_thread *thread = pi_map_get(&subject->threads, tid);

	if (!thread) {
		thread = calloc(1, sizeof(*thread));
		struct pi_map_slot *slot = thread ? pi_map_put(&subject->threads, tid) : NULL;
		if (!slot) {
			free(thread);
			return NULL;
		}
		slot->pointer = thread;
		thread->seen_ns = pi_now();
		if (!name)
			read_name(thread->name, subject->pid, tid);
	}
	if (name && strcmp(name, thread->name) != 0) {
		copy_name(thread->name, name);
		thread->announced = false;
	}
	return thread;
}

static void announce_process(struct pi_recorder *recorder, struct pi_subject *subject,
			     uint64_t time_ns)
{
	char command[PI_COMMAND_LINE_SIZE];
	bool has_command = pi_command_line_read(&recorder->plan, subject->pid, command);

	if (!subject->name[0])
		read_name(subject->name, subject->pid, (uint32_t)subject->pid);
	if (!subject->parent && recorder->plan.attached)
		subject->parent = pi_task_parent(subject->pid);
	pi_writer_add(recorder->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_PROCESS,
			      .time_ns = time_ns,
			      .pid = (uint32_t)subject->pid,
			      .process = { (uint32_t)subject->parent, subject->name,
					   has_command ? command : subject->name },
		      });
	subject->announced = subject->sampled = true;
}

void pi_subject_announce(struct pi_recorder *recorder, struct pi_subject *subject, uint32_t tid,
			 const char *thread_name, uint64_t time_ns)
{
	struct pi_thread *thread = pi_subject_thread(subject, tid, thread_name);

	if (!subject->announced)
		announce_process(recorder, subject, time_ns);
	if (!thread)
		return;
	thread->seen_ns = time_ns;
	if (thread->announced)
		return;
	thread->announced = true;

	const char *given = pi_map_get(&subject->given_names, tid);
	pi_writer_add(recorder->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_THREAD,
			      .time_ns = time_ns,
			      .pid = (uint32_t)subject->pid,
			      .tid = tid,
			      .thread = { given
						  ?: thread->name[0] ? thread->name
								     : subject->name },
		      });
}

/* How much a total has grown. A pool that was overwritten may show any number. */
static uint64_t growth(uint64_t *seen, uint64_t total)
{
	uint64_t before = *seen;

	*seen = PI_MAX(before, total);
	return *seen - before;
}

static void report_trouble(struct pi_recorder *recorder, struct pi_subject *subject, uint32_t fresh)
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
		"live is not exact, since news of some objects was lost",
	};

	for (size_t i = 0; i < PI_COUNT(explanations); i++)
		if (fresh >> i & 1)
			pi_recorder_note(recorder, subject->pid, "Process %d (%s): %s.",
					 subject->pid, subject->name, explanations[i]);
}

static void account_link(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_pool *pool = subject->link->pool;
	struct pi_pool_totals *seen = &subject->link->seen;
	uint32_t trouble = pool->trouble;

	recorder->cost.captures += growth(&seen->captures, pool->captures);
	recorder->cost.capture_ns += growth(&seen->capture_ns, pool->capture_ns);
	for (size_t i = 0; i < recorder->settings.source_count; i++)
		pi_recorder_lose(recorder, subject->pid,
				 (uint32_t)recorder->settings.sources[i].event,
				 growth(&seen->lost[i], pool->lost[i]));
	for (size_t i = 0, at = PI_MAX_SOURCES; i < PI_JVM_SOURCES; i++, at++)
		pi_recorder_lose(recorder, subject->pid,
				 (uint32_t)recorder->settings.jvm_sources[i].event,
				 growth(&seen->lost[at], pool->lost[at]));
	report_trouble(recorder, subject, trouble & ~seen->trouble);
	seen->trouble |= trouble;
	recorder->totals.lacks_allocations |= (trouble & PI_TROUBLE_NO_ALLOCATIONS) != 0;
	growth(&subject->cpu_ns, growth(&seen->final_cpu_ns, pool->final_cpu_ns));
}

void pi_subject_set_link(struct pi_recorder *recorder, struct pi_subject *subject,
			 struct pi_link *link)
{
	if (subject->link)
		account_link(recorder, subject);
	pi_link_free(subject->link);
	subject->link = link;
}

static void write_usage(struct pi_recorder *recorder, struct pi_subject *subject)
{
	uint64_t used = growth(&subject->written_cpu_ns, subject->cpu_ns);

	if (!subject->sampled)
		recorder->nameless_cpu_ns += used;
	else if (used > 0)
		pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_USAGE,
								     .time_ns = recorder->round_ns,
								     .pid = (uint32_t)subject->pid,
								     .usage = { used } });
}

void pi_subject_restart(struct pi_recorder *recorder, struct pi_subject *subject)
{
	pi_presence_add_process(&recorder->presence, &recorder->plan, subject->pid);
	if (subject->link)
		account_link(recorder, subject);
	pi_jvm_samples_finish(recorder, subject);
	if (subject->listed)
		pi_roster_end_process(recorder, (uint32_t)subject->pid);
	pass_on_notes(recorder, subject);
	pi_unseen_close(recorder, subject);
	write_usage(recorder, subject);
	recorder->ended_cpu_ns += subject->written_cpu_ns - subject->first_cpu_ns;
	pi_writer_forget(recorder->writer, (uint32_t)subject->pid, 0);
	subject->cpu_ns = subject->written_cpu_ns = subject->first_cpu_ns = 0;
	subject->listed = subject->sampled = subject->ended = subject->told_unreadable = false;
}

static void retire(struct pi_recorder *recorder, struct pi_subject *subject)
{
	recorder->any_ended = true;
	pi_subject_restart(recorder, subject);
	pi_presence_remove_process(&recorder->presence, subject->pid);
	pi_map_remove(&recorder->subjects, (uint64_t)subject->pid);
	free_subject(subject);
}

void pi_subject_forget_thread(struct pi_recorder *recorder, struct pi_subject *subject,
			      uint32_t tid)
{
	pi_writer_forget(recorder->writer, (uint32_t)subject->pid, tid);
	free(pi_map_get(&subject->threads, tid));
	pi_map_remove(&subject->threads, tid);
}

static void forget_silent_threads(struct pi_recorder *recorder, struct pi_subject *subject)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&subject->threads, slot));) {
		/* Removing moves a later entry into this slot, so it is looked at again. */
		while (slot->key &&
		       ((struct pi_thread *)slot->pointer)->seen_ns + THREAD_MEMORY_NS <
			       recorder->round_ns)
			pi_subject_forget_thread(recorder, subject, (uint32_t)slot->key);
	}
}

void pi_subjects_read_clocks(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));) {
		struct pi_subject *subject = slot->pointer;
		struct timespec used;
		subject->ended = clock_gettime(CPU_CLOCK_OF(subject->pid), &used) < 0;
		if (!subject->ended)
			growth(&subject->cpu_ns, pi_timespec_ns(used));
	}
}

uint64_t pi_subjects_cpu_ns(const struct pi_recorder *recorder)
{
	uint64_t total = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));) {
		const struct pi_subject *subject = slot->pointer;
		total += subject->written_cpu_ns - subject->first_cpu_ns;
	}
	return total;
}

uint64_t pi_subjects_children_cpu_ns(const struct pi_recorder *recorder)
{
	struct pi_procfs_stat stat;
	uint64_t ticks = 0;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));)
		if (pi_procfs_stat((pid_t)slot->key, 0, &stat))
			ticks += (uint64_t)(stat.fields[PI_STAT_CHILDREN_USER] +
					    stat.fields[PI_STAT_CHILDREN_SYSTEM]);
	return ticks * (PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void pi_subjects_account(struct pi_recorder *recorder, enum pi_occasion occasion)
{
	struct pi_map *subjects = &recorder->subjects;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(subjects, slot));)
		while (slot->key && ((struct pi_subject *)slot->pointer)->ended)
			retire(recorder, slot->pointer);

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(subjects, slot));) {
		struct pi_subject *subject = slot->pointer;
		if (subject->link)
			account_link(recorder, subject);
		pi_own_threads_count(recorder, subject);
		pass_on_notes(recorder, subject);
		if (occasion == PI_LAST_TIME)
			pi_jvm_samples_finish(recorder, subject);
		if (subject->sampled || occasion != PI_FLUSH)
			write_usage(recorder, subject);
		forget_silent_threads(recorder, subject);
		/* Ids are used again. */
		pi_map_clear(&subject->outer_tids);
	}
}
