#include "record/sources/offcpu/thread_table.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/random.h"
#include "record/core/targets.h"
#include "sys/procfs.h"

/* Without wall, only totals are wanted, and schedstat keeps those between polls. */
#define SCHED_TICK_NS (50 * PI_MS)

/* With many busy threads, ticks thin out so that they take at most this part of a CPU. */
#define BUSY_FRACTION 4

/* Waits that are shorter than a tick get DETAIL times as many ticks, in a smaller part of a CPU. A
 * recording that has had DETAILED_TICKS of those has enough polls at the usual rate. */
#define DETAIL 10
#define DETAIL_BUSY_FRACTION 8
#define SHORTEST_TICK_NS PI_MS
#define DETAIL_NS (100 * PI_MS)
#define DETAILED_TICKS 15000

/* The kernel updates a running thread's schedstat at least this often. */
#define LONGEST_LAG_NS PI_SECOND

struct poll_policy {
	uint16_t idle_polls; /* after which an idle thread is left alone */
	size_t idle_a_tick;  /* how many idle threads are polled all the same */
};

static struct poll_policy poll_policy_of(const struct pi_recorder *recorder)
{
	return recorder->perf.switch_rings ? (struct poll_policy){ 1, 4 }
					   : (struct poll_policy){ 20, 64 };
}

void pi_thread_table_init(struct pi_thread_table *thread_table, const struct pi_plan *plan)
{
	*thread_table = (struct pi_thread_table){
		.wall_event = pi_plan_find(plan, PI_EVENT_WALL),
		.sched_event = pi_plan_find(plan, PI_EVENT_SCHED),
		.began_ns = pi_now(),
		.seed = pi_now(),
	};
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].event == PI_CPU_TIME &&
		    (plan->events[i].by_kernel || plan->events[i].by_timer))
			thread_table->cpu_period_ns = pi_planned_period(&plan->events[i]);
	if (!pi_thread_table_is_kept(thread_table))
		thread_table->next_tick_ns = UINT64_MAX;
}

static void release_entry(struct pi_thread_entry *entry)
{
	pi_close(entry->times_fd);
	entry->times_fd = -1;
	entry->ended = true;
	pi_wall_release(&entry->wall);
}

void pi_thread_table_release(struct pi_thread_table *thread_table)
{
	for (size_t i = 0; i < thread_table->entries.count; i++)
		release_entry(&thread_table->entries.items[i]);
	free(thread_table->entries.items);
	pi_wall_stacks_clear(&thread_table->stacks);
	free(thread_table->stack_copy.items);
	free(thread_table->cpus.items);
	pi_map_clear(&thread_table->by_tid);
}

struct pi_thread_entry *pi_thread_table_find(struct pi_thread_table *thread_table, uint32_t tid)
{
	const struct pi_map_slot *slot = pi_map_find(&thread_table->by_tid, tid);

	return slot ? &thread_table->entries.items[slot->number] : NULL;
}

/* Holding schedstat open makes a poll cheaper, but must leave descriptors for other uses. */
static int open_schedstat(uint32_t pid, uint32_t tid)
{
	int fd = pi_task_open_times((pid_t)pid, (pid_t)tid);
	struct rlimit limit;

	if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd < limit.rlim_cur / 4)
		return fd;
	close(fd);
	return -EMFILE;
}

bool pi_thread_entry_times(const struct pi_thread_entry *entry, struct pi_task_times *times)
{
	if (entry->times_fd != -EMFILE)
		return pi_task_times(entry->times_fd, times);

	PI_CLEANUP(pi_close) int fd = pi_task_open_times((pid_t)entry->pid, (pid_t)entry->tid);
	return pi_task_times(fd, times);
}

/* With `born_ns` 0, the thread's time counts from now on. */
static void add_entry(struct pi_recorder *recorder, uint32_t pid, uint32_t tid, uint64_t born_ns)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;
	struct pi_thread_entry entry = {
		.pid = pid,
		.tid = tid,
		.times_fd = open_schedstat(pid, tid),
		.polled_ns = born_ns ?: pi_now(),
	};

	/* A new thread that has ended already still has context switches to account for. */
	struct pi_map_slot *slot = NULL;
	if ((born_ns || pi_thread_entry_times(&entry, &entry.times)) &&
	    pi_vector_reserve(&thread_table->entries, thread_table->entries.count + 1))
		slot = pi_map_put(&thread_table->by_tid, tid);
	if (!slot) {
		pi_close(entry.times_fd);
		return;
	}
	pi_wall_begin(recorder, &entry, born_ns != 0);
	pi_sched_begin(&entry.sched, born_ns != 0);
	slot->number = thread_table->entries.count++;
	thread_table->entries.items[slot->number] = entry;
}

static struct pi_thread_delta delta_until(const struct pi_recorder *recorder,
					  const struct pi_thread_entry *entry, uint64_t time_ns)
{
	uint64_t ticked_ns = PI_MIN(recorder->thread_table.ticked_ns, time_ns);
	struct pi_thread_delta delta = { .time_ns = PI_MAX(time_ns, entry->polled_ns) };

	delta.gap_ns = delta.time_ns - entry->polled_ns;
	delta.idle_ns = ticked_ns > entry->polled_ns ? ticked_ns - entry->polled_ns : 0;
	return delta;
}

static void apply_delta(struct pi_recorder *recorder, struct pi_thread_entry *entry,
			const struct pi_thread_delta *delta)
{
	entry->polled_ns = delta->time_ns;
	entry->sched.by_switches = (struct pi_task_times){ 0 };
	if (recorder->thread_table.wall_event >= 0)
		pi_wall_on_delta(recorder, entry, delta);
	if (recorder->thread_table.sched_event >= 0)
		pi_sched_on_delta(recorder, entry, delta);
}

static void write_times(struct pi_recorder *recorder, struct pi_thread_entry *entry, bool last_time)
{
	if (recorder->thread_table.wall_event >= 0)
		pi_wall_write(recorder, entry, last_time);
	if (recorder->thread_table.sched_event >= 0)
		pi_sched_write(recorder, entry, last_time);
}

/* A thread that calls exec() takes over the first one's id, whose schedstat then jumps. */
static bool is_other_threads(const struct pi_thread_entry *entry, const struct pi_task_times *times,
			     uint64_t gap_ns)
{
	const struct pi_task_times *before = &entry->times;

	return times->running_ns < before->running_ns || times->runnable_ns < before->runnable_ns ||
	       times->timeslices < before->timeslices ||
	       (entry->tid == entry->pid &&
		times->running_ns - before->running_ns > gap_ns + LONGEST_LAG_NS);
}

static bool poll_thread(struct pi_recorder *recorder, struct pi_thread_entry *entry,
			uint64_t time_ns, uint64_t tick_ns)
{
	struct pi_thread_delta delta = delta_until(recorder, entry, time_ns);
	struct pi_task_times times;

	if (!pi_thread_entry_times(entry, &times))
		return false;
	delta.tick_ns = tick_ns;
	delta.may_take_stack = true;
	delta.changed = !pi_task_times_equal(&times, &entry->times);
	if (is_other_threads(entry, &times, delta.gap_ns))
		entry->times = times;
	delta.grown = (struct pi_task_times){ times.running_ns - entry->times.running_ns,
					      times.runnable_ns - entry->times.runnable_ns,
					      times.timeslices - entry->times.timeslices };
	entry->times = times;
	apply_delta(recorder, entry, &delta);
	if (delta.changed || (recorder->thread_table.wall_event >= 0 && !entry->wall.is_idle))
		entry->idle_polls = 0;
	else if (entry->idle_polls < UINT16_MAX)
		entry->idle_polls++;
	return true;
}

/* An ended thread has no schedstat, so its context switches stand in for it. */
static void end_entry(struct pi_recorder *recorder, struct pi_thread_entry *entry, uint64_t time_ns)
{
	struct pi_thread_delta delta = delta_until(recorder, entry, time_ns);

	if (recorder->perf.switch_rings) {
		delta.grown = pi_sched_times_by_switches(entry, delta.time_ns);
	} else {
		/* All we know is that the thread ended since the last poll. */
		delta.gap_ns /= 2;
		delta.idle_ns /= 2;
		delta.time_ns = entry->polled_ns + delta.gap_ns;
	}
	delta.changed = true;
	apply_delta(recorder, entry, &delta);
	write_times(recorder, entry, true);
	pi_map_remove(&recorder->thread_table.by_tid, entry->tid);
	release_entry(entry);
}

static void remove_ended(struct pi_thread_table *thread_table)
{
	struct pi_thread_entry *entries = thread_table->entries.items;

	for (size_t i = 0; i < thread_table->entries.count;) {
		if (!entries[i].ended) {
			i++;
			continue;
		}
		entries[i] = entries[--thread_table->entries.count];
		if (!entries[i].ended)
			pi_map_find(&thread_table->by_tid, entries[i].tid)->number = i;
	}
}

/* Returns false if the process had no entries. */
static bool end_entries_of(struct pi_recorder *recorder, uint32_t pid, uint64_t time_ns)
{
	size_t before = recorder->thread_table.by_tid.count;

	for (size_t i = 0; i < recorder->thread_table.entries.count; i++) {
		struct pi_thread_entry *entry = &recorder->thread_table.entries.items[i];
		if (entry->pid == pid && !entry->ended)
			end_entry(recorder, entry, time_ns);
	}
	return recorder->thread_table.by_tid.count < before;
}

void pi_thread_table_end_process(struct pi_recorder *recorder, uint32_t pid)
{
	end_entries_of(recorder, pid, recorder->round_ns);
}

static void mark_all_active(struct pi_thread_table *thread_table)
{
	for (size_t i = 0; i < thread_table->entries.count; i++)
		thread_table->entries.items[i].idle_polls = 0;
}

void pi_thread_table_miss(struct pi_recorder *recorder, uint64_t count)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;

	mark_all_active(thread_table);
	for (size_t i = 0; i < thread_table->entries.count; i++) {
		thread_table->entries.items[i].sched.slept = true;
		thread_table->entries.items[i].wall.switches.may_have_missed = true;
	}
	if (thread_table->sched_event >= 0)
		pi_recorder_lose(recorder, 0, (uint32_t)thread_table->sched_event, count);
}

/* If another thread called exec(), the first has ended, and the caller goes on under its id. */
static void on_exec(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	if (!pi_map_find(&recorder->thread_table.by_tid, record->tid) &&
	    end_entries_of(recorder, record->pid, record->time_ns))
		add_entry(recorder, record->pid, record->tid, 0);
}

void pi_thread_table_on_record(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	struct pi_thread_entry *entry = pi_thread_table_find(&recorder->thread_table, record->tid);

	if (record->type == PI_PERF_FORK || record->type == PI_PERF_EXIT) {
		/* A listing may have found the thread before its fork record came. */
		if (entry && (record->type == PI_PERF_EXIT || entry->pid != record->pid))
			end_entry(recorder, entry, record->time_ns);
		if (record->type == PI_PERF_FORK &&
		    !pi_thread_table_find(&recorder->thread_table, record->tid))
			add_entry(recorder, record->pid, record->tid, record->time_ns);
	} else if (record->type == PI_PERF_EXEC) {
		on_exec(recorder, record);
	} else if (record->pid == (uint32_t)recorder->own_pid) {
		/* Each of our own switches would make work, and so more of them. */
	} else if (record->type == PI_PERF_HIT) {
		pi_sched_on_interrupt(recorder, record);
	} else if (record->type == PI_PERF_SWITCH_IN || record->type == PI_PERF_SWITCH_OUT) {
		if (entry)
			entry->idle_polls = 0;
		recorder->perf.switches += record->type == PI_PERF_SWITCH_OUT;
		if (entry && recorder->thread_table.wall_event >= 0)
			pi_wall_on_switch(recorder, entry, record);
		pi_sched_on_switch(recorder, entry, record);
	} else if (record->type == PI_PERF_SAMPLE && record->tag == PI_SWITCH_STACKS_TAG && entry) {
		pi_wall_on_stack(recorder, entry, record);
	}
}

/* The folder has a link for each thread, which is far cheaper to ask for than its listing. */
static uint64_t count_threads(pid_t pid)
{
	char path[32];
	struct stat folder;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return stat(path, &folder) == 0 ? folder.st_nlink : 0;
}

static uint64_t birth_of(const struct pi_recorder *recorder, const struct pi_target *target,
			 pid_t tid)
{
	uint64_t born_ns = pi_task_birth(target->pid, tid);

	return born_ns ? PI_MAX(born_ns, recorder->thread_table.began_ns) : 0;
}

static void list_threads(struct pi_recorder *recorder, struct pi_target *target)
{
	bool was_there = !target->listed && recorder->plan.attached;
	pi_pid_list tids = { 0 };

	target->listed = true;
	pi_procfs_list(target->pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (!pi_thread_table_find(&recorder->thread_table, (uint32_t)tids.items[i]))
			add_entry(recorder, (uint32_t)target->pid, (uint32_t)tids.items[i],
				  was_there ? 0 : birth_of(recorder, target, tids.items[i]));
	free(tids.items);
}

static void find_new_threads(struct pi_recorder *recorder, bool list_anyway)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));) {
		struct pi_target *target = slot->pointer;
		if (target->pid == recorder->own_pid ||
		    (target->listed && recorder->takes_sideband))
			continue;
		uint64_t count = count_threads(target->pid);
		if (!target->listed || count != target->thread_links || list_anyway)
			list_threads(recorder, target);
		target->thread_links = count;
	}
}

static uint64_t usual_tick_ns(const struct pi_recorder *recorder)
{
	int wall = recorder->thread_table.wall_event;

	return wall >= 0 ? recorder->plan.events[wall].interval : SCHED_TICK_NS;
}

void pi_thread_table_want_detail(struct pi_thread_table *thread_table, uint64_t length_ns)
{
	if (length_ns < 2 * PI_WALL_INTERVAL && thread_table->detailed_ticks < DETAILED_TICKS)
		thread_table->detail_until_ns = thread_table->ticked_ns + DETAIL_NS;
}

static void plan_next_tick(struct pi_recorder *recorder, uint64_t start_ns, uint64_t cpu_ns)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;
	uint64_t usual = usual_tick_ns(recorder), interval = usual;

	if (start_ns < thread_table->detail_until_ns) {
		interval = PI_MAX(PI_MAX(usual / DETAIL, SHORTEST_TICK_NS),
				  cpu_ns * DETAIL_BUSY_FRACTION);
		interval = PI_MIN(interval, usual);
		thread_table->detailed_ticks++;
	}
	/* Ticks at a fixed interval would keep step with periodic work. */
	uint64_t wait = interval / 2 + pi_random(&thread_table->seed) % interval;

	thread_table->ticked_ns = start_ns;
	thread_table->next_tick_ns = start_ns + PI_MAX(wait, cpu_ns * BUSY_FRACTION);
}

static void tick(struct pi_recorder *recorder, size_t blocked)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;
	uint64_t start_ns = pi_now(), cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t tick_ns = thread_table->ticked_ns ? start_ns - thread_table->ticked_ns : 0;
	uint16_t idle_polls = poll_policy_of(recorder).idle_polls;
	bool any_ended = false;

	find_new_threads(recorder, false);
	size_t count = thread_table->entries.count,
	       first = count ? thread_table->next_idle % count : 0;
	for (size_t i = 0; i < count; i++) {
		struct pi_thread_entry *entry = &thread_table->entries.items[i];
		bool is_due = (i >= first ? i - first : i + count - first) < blocked;
		if ((entry->idle_polls >= idle_polls && !is_due) || entry->ended)
			continue;
		/* The thread's exit record is on the way, with the context switches before it. */
		if (poll_thread(recorder, entry, pi_now(), tick_ns) ||
		    (recorder->takes_sideband && entry->polled_ns + PI_SECOND > start_ns))
			continue;
		end_entry(recorder, entry, start_ns);
		any_ended = true;
	}
	/* The number of threads does not show a thread that took another's place. */
	if (any_ended)
		find_new_threads(recorder, true);
	thread_table->next_idle = first + blocked;
	if (thread_table->by_tid.count < thread_table->entries.count)
		remove_ended(thread_table);
	/* The first tick takes every thread's stack, which later ones need not. */
	plan_next_tick(recorder, start_ns,
		       tick_ns ? pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns : 0);
}

void pi_thread_table_tick(struct pi_recorder *recorder)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;
	uint64_t now = pi_now();

	if (now < thread_table->next_tick_ns)
		return;

	pi_event_set_pace_switches(&recorder->perf, &recorder->plan, now);

	bool is_usual = now - thread_table->all_polled_ns >= usual_tick_ns(recorder) / 2;
	if (is_usual)
		thread_table->all_polled_ns = now;
	tick(recorder, is_usual ? poll_policy_of(recorder).idle_a_tick : 0);
}

void pi_thread_table_flush(struct pi_recorder *recorder, enum pi_flush_reason reason)
{
	struct pi_thread_table *thread_table = &recorder->thread_table;

	if (!pi_thread_table_is_kept(thread_table))
		return;
	if (reason != PI_FLUSH)
		tick(recorder, thread_table->entries.count);
	else
		find_new_threads(recorder, true);
	for (size_t i = 0; i < thread_table->entries.count; i++) {
		struct pi_thread_entry *entry = &thread_table->entries.items[i];
		if (entry->ended)
			continue;
		/* A thread with no context switch has not changed, so it needs no poll. */
		if (recorder->perf.switch_rings && entry->idle_polls > 0 &&
		    entry->sched.state == PI_STATE_SLEEPING) {
			struct pi_thread_delta delta =
				delta_until(recorder, entry, thread_table->ticked_ns);
			apply_delta(recorder, entry, &delta);
		}
		write_times(recorder, entry, reason == PI_LAST_TIME);
	}
	if (pi_wall_stacks_are_too_many(&thread_table->stacks))
		pi_thread_table_forget_stacks(thread_table);
}

void pi_thread_table_forget_stacks(struct pi_thread_table *thread_table)
{
	for (size_t i = 0; i < thread_table->entries.count; i++)
		pi_wall_forget_stacks(&thread_table->entries.items[i].wall);
	pi_wall_stacks_clear(&thread_table->stacks);
	mark_all_active(thread_table);
}
